"""The command's side of the mirror. MLflow itself is loaded by a writer process, while the command works."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from pathlib import Path
from select import select
from types import TracebackType
from typing import Any, Self

from runner.config.schema.tracking import TrackingSettings
from runner.storage.home import Home
from runner.storage.runs import RunFolder
from runner.tracking.backlog import Backlog, Request, backlog_folder
from runner.tracking.destination import Destination

SECONDS_AFTER_CTRL_C = 2
BUSY_CPU_SECONDS = 0.03  # less than this is a writer that only waits


class MlflowLogger:
    """Once it is made, nothing here raises or blocks: trouble ends up in `warnings` and is made good later."""

    def __init__(self, settings: TrackingSettings, home: Home) -> None:
        self.warnings: list[str] = []
        self._settings = settings
        self._destination = Destination.of(settings, home) if settings.enabled else None
        self._writer: subprocess.Popen[bytes] | None = None
        self._claimed = False
        self._cleanup = ExitStack()

    def __enter__(self) -> Self:
        if self._destination:
            try:
                self._start(self._destination)
            except OSError as error:
                self.warnings.append(f"Nothing was logged to MLflow: {error}.")
        return self

    def follow(self, folder: RunFolder) -> None:
        """Log each trial as it lands in the journal."""
        self._ask(folder, action="follow", project_run=os.environ.get("MLFLOW_RUN_ID"))

    def finish(self, folder: RunFolder) -> None:
        """Make MLflow equal to the folder."""
        self._ask(folder, action="finish")

    def log_files(self, folder: RunFolder, paths: Iterable[Path]) -> None:
        """Attach files from outside the folder, such as a sweep's report, under `sweep/`."""
        self._ask(folder, action="files", files=[path.absolute() for path in paths])

    def __exit__(self, kind: object, error: BaseException | None, traceback: TracebackType | None) -> None:
        with self._cleanup:
            if self._writer and self._destination:
                if not self._claimed and (error or not any(self._backlog.path.parent.glob("*.jsonl"))):
                    return
                limit = SECONDS_AFTER_CTRL_C if isinstance(error, KeyboardInterrupt) else float("inf")
                self.warnings += [
                    f"MLflow at {self._destination.name} is behind: {problem}. "
                    "Nothing is lost: the next run, or `ui`, catches it up."
                    for problem in self._wait(self._writer, time.monotonic() + limit)
                ]

    def _start(self, destination: Destination) -> None:
        self._backlog = Backlog(backlog_folder(destination) / f"{time.time_ns()}-{os.getpid()}.jsonl")
        # The URI may hold a password, so it is not an argument. Ctrl-C is ours to handle, hence the new session.
        writer = subprocess.Popen(
            [sys.executable, "-P", "-m", "runner.tracking.writer", destination.home.path, self._backlog.path],
            env={**os.environ, "MLFLOW_TRACKING_URI": destination.uri or ""},
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        self._writer = self._cleanup.enter_context(writer)
        self._cleanup.callback(_stop, writer)

    def _ask(self, folder: RunFolder, **fields: Any) -> None:
        if self._writer:
            try:
                if not self._claimed:
                    self._cleanup.enter_context(self._backlog.claim())
                    self._claimed = True
                self._backlog.add(
                    Request(
                        folder=folder.path.absolute(),
                        run=folder.info().id,
                        experiment=self._settings.experiment,
                        **fields,
                    )
                )
            except OSError as error:
                self.warnings.append(f"{folder.path} was not logged to MLflow: {error}. Resume the run to log it.")

    def _wait(self, writer: subprocess.Popen[bytes], deadline: float) -> list[str]:
        """Wait for as long as the writer works, however long that is, but not for a store that has stalled."""
        assert writer.stdin
        assert writer.stdout
        with suppress(BrokenPipeError):
            writer.stdin.write(b"\n")
        patience = self._settings.patience_seconds
        worked, busy_at = 0.0, time.monotonic()
        while not select([writer.stdout], [], [], min(1, patience))[0]:
            if time.monotonic() > deadline:
                return ["the command was interrupted"]
            if (total := _cpu_seconds(writer.pid)) > worked + BUSY_CPU_SECONDS:
                worked, busy_at = total, time.monotonic()
            elif time.monotonic() > busy_at + patience:
                return [f"no answer in {patience:g} s"]
        with os.fdopen(writer.stdout.fileno(), "rb", closefd=False) as reply:
            line = reply.readline()
        return json.loads(line) if line.endswith(b"\n") else [f"its writer ended with status {writer.wait()}"]


def _stop(writer: subprocess.Popen[bytes]) -> None:
    try:
        writer.communicate(timeout=1)  # the end of its input is its cue to tidy up and leave
    except subprocess.TimeoutExpired:
        writer.kill()


def _cpu_seconds(pid: int) -> float:
    import psutil

    with suppress(psutil.Error):
        return sum(psutil.Process(pid).cpu_times()[:2])
    return 0
