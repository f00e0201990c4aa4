"""The process that writes to MLflow for one command.

Requests arrive in the command's backlog. A line on stdin means that no more will come, and the end of stdin that the
command has gone. Each line on stdout is JSON: a log record, `{"level", "text"}`, or, last, `{"problems"}`.
"""

import gc
import json
import logging
import os
import shutil
import sys
import tempfile
import threading
from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from runner.log import phase
from runner.storage.home import Home
from runner.storage.runs import RunFolder
from runner.tracking.backlog import UploadBacklog, UploadRequest, abandoned_backlogs
from runner.tracking.connecting import open_store
from runner.tracking.location import TrackingLocation

if TYPE_CHECKING:
    from runner.tracking.store import TrackingStore
    from runner.tracking.uploader import RunUploader

logger = logging.getLogger("runner.tracking.writer")  # `__name__` is `__main__`

POLL_SECONDS = 0.25
RETRY_SECONDS = 15


class MlflowWriter:
    """Carries out the requests in backlogs. What fails is tried again, and reported as a problem."""

    def __init__(self, location: TrackingLocation) -> None:
        self._location = location
        self._uploaders: dict[Path, RunUploader] = {}
        self._done: set[tuple[UploadBacklog, int]] = set()
        self._failures: Counter[str] = Counter()

    def serve(self, backlog: UploadBacklog, closing: threading.Event) -> list[str]:
        """Returns the problems that remain once the command is closing."""
        problems = self._catch_up() + self._work_through(backlog, command_ended=False)
        while not closing.wait(RETRY_SECONDS if problems else POLL_SECONDS):
            problems = self._work_through(backlog, command_ended=False)
        problems = self._catch_up() + self._work_through(backlog, command_ended=True)
        return list(dict.fromkeys(problems))

    def _catch_up(self) -> list[str]:
        problems = []
        for backlog in abandoned_backlogs(self._location):
            logger.info("Catching up with %s", backlog.path)
            problems += self._work_through(backlog, command_ended=True)
        return problems

    def _work_through(self, backlog: UploadBacklog, command_ended: bool) -> list[str]:
        try:
            store = self._store
            requests = backlog.requests()
        except Exception as error:
            return [self._note_failure(error)]
        problems = []
        for index, request in enumerate(requests):
            if (backlog, index) in self._done:
                continue
            try:
                if self._carry_out(store, request, requests[index + 1 :], command_ended):
                    self._done.add((backlog, index))
            except Exception as error:
                self._uploaders.pop(request.folder, None)  # how far it got is read back from the store
                problems.append(self._note_failure(error))
        if command_ended and not problems:
            backlog.discard()
        return problems

    def _carry_out(
        self, store: "TrackingStore", request: UploadRequest, later: Sequence[UploadRequest], command_ended: bool
    ) -> bool:
        """Returns whether the request is done with."""
        from runner.tracking.uploader import RunUploader

        folder = RunFolder(request.folder)
        if not folder.exists() or folder.info().id != request.run:
            logger.info("Run %s is not logged: it is gone from %s", request.run, folder.path)
            return True
        if folder.path not in self._uploaders:
            self._uploaders[folder.path] = RunUploader(store, folder, request.experiment, request.project_run)
        uploader = self._uploaders[folder.path]
        if request.action == "files":
            uploader.attach(request.files)
            return True
        if request.action == "follow":
            if any(other.action == "finish" and other.folder == folder.path for other in later):
                return True
            if not command_ended:
                uploader.follow()
                return False
        uploader.finish()
        del self._uploaders[folder.path]
        return True

    @cached_property
    def _store(self) -> "TrackingStore":
        gc.disable()  # loading makes a million lasting objects, and collecting among them takes a fifth of its time
        try:
            with phase(f"opening MLflow at {self._location.name}"):
                return open_store(self._location)
        finally:
            gc.freeze()
            gc.enable()

    def _note_failure(self, error: Exception) -> str:
        problem = self._location.explain(error)
        self._failures[problem] += 1
        tries = self._failures[problem]
        logger.warning("Writing to MLflow failed (try %d): %s", tries, problem, exc_info=tries == 1)
        return problem


class _JsonLineFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return json.dumps({"level": record.levelno, "text": super().format(record)})


def _send_log_to_command() -> None:
    handler = logging.StreamHandler(sys.stdout)
    handler.setFormatter(_JsonLineFormatter("%(name)s: %(message)s"))
    logging.basicConfig(handlers=[handler])
    logging.captureWarnings(True)
    logging.getLogger("runner").setLevel(logging.DEBUG)


def _watch_command(closing: threading.Event, scratch: str) -> None:
    while os.read(sys.stdin.fileno(), 1):
        closing.set()
    _exit_at_once(1, scratch)


def _exit_at_once(status: int, scratch: str) -> None:
    """Unloading MLflow would take a good part of a second."""
    shutil.rmtree(scratch, ignore_errors=True)
    os._exit(status)


def main(home: str, backlog: str) -> None:
    _send_log_to_command()
    closing = threading.Event()
    scratch = tempfile.tempdir = tempfile.mkdtemp(prefix="ownbench-mlflow-")
    threading.Thread(target=_watch_command, args=(closing, scratch), daemon=True).start()
    location = TrackingLocation(Home(Path(home)), os.environ["MLFLOW_TRACKING_URI"])
    problems = MlflowWriter(location).serve(UploadBacklog(Path(backlog)), closing)
    print(json.dumps({"problems": problems}), flush=True)
    _exit_at_once(0, scratch)


if __name__ == "__main__":
    main(*sys.argv[1:])
