"""The process that writes to MLflow for one command.

Requests arrive in the command's backlog. A line on stdin means that no more will come, and is answered with a JSON list
of problems. The end of stdin means that the command has died.
"""

import gc
import json
import os
import shutil
import sys
import tempfile
import threading
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from runner.storage.home import Home
from runner.storage.runs import RunFolder
from runner.tracking.backlog import Backlog, Request, abandoned
from runner.tracking.destination import Destination
from runner.tracking.lean import trim_mlflow

if TYPE_CHECKING:
    from runner.tracking.run_log import RunLog
    from runner.tracking.store import TrackingStore

POLL_SECONDS = 0.25
RETRY_SECONDS = 15


class Writer:
    def __init__(self, destination: Destination) -> None:
        self._destination = destination
        self._store: TrackingStore | None = None
        self._open: dict[Path, RunLog] = {}
        self._done: set[tuple[Backlog, int]] = set()

    def serve(self, backlog: Backlog, closing: threading.Event) -> list[str]:
        problems = self.catch_up()
        while not closing.wait(RETRY_SECONDS if problems else POLL_SECONDS):
            problems = self._work_through(backlog, ended=False)
        return list(dict.fromkeys(self.catch_up() + self._work_through(backlog, ended=True)))

    def catch_up(self) -> list[str]:
        return [problem for old in abandoned(self._destination) for problem in self._work_through(old, ended=True)]

    def _work_through(self, backlog: Backlog, ended: bool) -> list[str]:
        problems = []
        try:
            store = self._connected()
            requests = backlog.requests()
        except Exception as error:
            return [self._destination.explain(error)]
        for number, request in enumerate(requests):
            try:
                if (backlog, number) not in self._done and self._act(store, request, requests[number + 1 :], ended):
                    self._done.add((backlog, number))
            except Exception as error:
                self._open.pop(request.folder, None)  # how far it got is read back from the store
                problems.append(self._destination.explain(error))
        if ended and not problems:
            backlog.discard()
        return problems

    def _act(self, store: "TrackingStore", request: Request, later: Sequence[Request], ended: bool) -> bool:
        """Whether the request is now done with."""
        from runner.tracking.run_log import RunLog

        folder = RunFolder(request.folder)
        if not folder.exists() or folder.info().id != request.run:
            return True
        if request.folder not in self._open:
            self._open[request.folder] = RunLog(store, folder, request.experiment, request.project_run)
        log = self._open[request.folder]
        if request.action == "files":
            log.attach(request.files)
        elif request.action == "follow" and any(r.action == "finish" and r.folder == request.folder for r in later):
            return True
        elif request.action == "follow" and not ended:
            log.follow()
            return False
        else:
            log.finish()
            del self._open[request.folder]
        return True

    def _connected(self) -> "TrackingStore":
        if not self._store:
            gc.disable()  # loading makes a million lasting objects, and collecting among them takes a fifth of its time
            try:
                self._store = self._destination.connect()
            finally:
                gc.freeze()
                gc.enable()
        return self._store

    def warm_up(self) -> None:
        with suppress(Exception):  # it is tried again, and reported, when there is something to log
            self._connected()


def _watch_command(closing: threading.Event, scratch: str) -> None:
    while os.read(0, 1):
        closing.set()
    _leave(scratch, 1)


def _leave(scratch: str, status: int) -> None:
    """At once: unloading MLflow would take a good part of a second."""
    shutil.rmtree(scratch, ignore_errors=True)
    os._exit(status)


def main() -> None:
    closing = threading.Event()
    scratch = tempfile.tempdir = tempfile.mkdtemp(prefix="ownbench-mlflow-")
    threading.Thread(target=_watch_command, args=(closing, scratch), daemon=True).start()
    reply = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # MLflow prints links
    destination = Destination(Home(Path(sys.argv[1])), os.environ["MLFLOW_TRACKING_URI"] or None)
    if not destination.uri:
        trim_mlflow()
    writer = Writer(destination)
    writer.warm_up()
    print(json.dumps(writer.serve(Backlog(Path(sys.argv[2])), closing)), file=reply, flush=True)
    _leave(scratch, 0)


if __name__ == "__main__":
    main()
