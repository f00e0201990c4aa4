"""How a command logs its runs to MLflow. A writer process loads MLflow and does the work, while the command goes on."""

import math
import os
import time
from collections.abc import Iterable
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Self

from runner.config.schema.tracking import TrackingSettings
from runner.log import phase
from runner.storage.home import Home
from runner.storage.runs import RunFolder
from runner.tracking.backlog import UploadAction, UploadBacklog, UploadRequest, backlog_folder
from runner.tracking.location import TrackingLocation
from runner.tracking.writer_process import WriterProcess

SECONDS_AFTER_CTRL_C = 2


class MlflowLogger:
    """Logs run folders to MLflow. Once made, it never raises: trouble ends up in `warnings` and is made good later."""

    def __init__(self, settings: TrackingSettings, home: Home) -> None:
        self.warnings: list[str] = []
        self._settings = settings
        self._location = TrackingLocation.of(settings, home) if settings.enabled else None
        self._writer: WriterProcess | None = None
        self._claimed = False
        self._cleanup = ExitStack()

    def __enter__(self) -> Self:
        if not self._location:
            return self
        try:
            self._backlog = UploadBacklog(backlog_folder(self._location) / f"{time.time_ns()}-{os.getpid()}.jsonl")
            self._writer = WriterProcess(self._location, self._backlog.path)
        except OSError as error:
            self.warnings.append(f"Nothing was logged to MLflow: {error}.")
        return self

    def follow(self, folder: RunFolder) -> None:
        """Log each trial as it lands in the journal."""
        self._request("follow", folder)

    def finish(self, folder: RunFolder) -> None:
        """Make MLflow equal to the folder."""
        self._request("finish", folder)

    def log_files(self, folder: RunFolder, paths: Iterable[Path]) -> None:
        """Attach files from outside the folder, such as a sweep's report, under `sweep/`."""
        self._request("files", folder, paths)

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if not self._writer:
            return
        with self._cleanup, closing(self._writer):
            can_catch_up = error is None and any(self._backlog.path.parent.glob("*.jsonl"))
            if not (self._claimed or can_catch_up):
                return
            time_limit = SECONDS_AFTER_CTRL_C if isinstance(error, KeyboardInterrupt) else math.inf
            with phase("waiting for MLflow"):
                problems = self._writer.finish(self._settings.patience_seconds, time_limit)
        for problem in problems:
            self.warnings.append(
                f"MLflow at {self._writer.location.name} is behind: {problem}. "
                "Nothing is lost: the next run, or `ui`, catches it up."
            )

    def _request(self, action: UploadAction, folder: RunFolder, files: Iterable[Path] = ()) -> None:
        if not self._writer:
            return
        try:
            if not self._claimed:
                self._cleanup.enter_context(self._backlog.claim())
                self._claimed = True
            request = UploadRequest(
                action=action,
                folder=folder.path.absolute(),
                run=folder.info().id,
                files=tuple(path.absolute() for path in files),
                experiment=self._settings.experiment,
                project_run=os.environ.get("MLFLOW_RUN_ID") if action == "follow" else None,
            )
            self._backlog.add(request)
        except OSError as error:
            self.warnings.append(f"{folder.path} was not logged to MLflow: {error}. Resume the run to log it.")
