"""What commands have asked to have logged to MLflow. A file stays until all of it is done, so nothing is forgotten."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from runner.errors import SetupError
from runner.records import Stored
from runner.storage.files import locked
from runner.storage.journal import whole_lines
from runner.tracking.location import TrackingLocation

UploadAction = Literal["follow", "finish", "files"]


class UploadRequest(Stored):
    """One call to an MlflowLogger, as its backlog keeps it."""

    action: UploadAction
    folder: Path
    run: str  # the run's id: the folder may hold another by the time this is read
    files: tuple[Path, ...] = ()
    experiment: str | None = None
    project_run: str | None = None  # the run that `mlflow run` made for the command


@dataclass(frozen=True)
class UploadBacklog:
    """The file of one command's requests."""

    path: Path

    def claim(self) -> AbstractContextManager[None]:
        """Held by the command, then by whoever catches up for it."""
        return locked(self.path.with_suffix(".lock"), busy=f"{self.path} is claimed.")

    def add(self, request: UploadRequest) -> None:
        with self.path.open("ab") as file:
            file.write(request.model_dump_json().encode() + b"\n")

    def requests(self) -> list[UploadRequest]:
        return [UploadRequest.model_validate_json(line) for line in whole_lines(self.path)]

    def discard(self) -> None:
        self.path.unlink(missing_ok=True)
        self.path.with_suffix(".lock").unlink(missing_ok=True)


def backlog_folder(location: TrackingLocation) -> Path:
    """One for each store: what was meant for one is never sent to another."""
    return location.home.folder("mlflow", "backlog", location.key)


def abandoned_backlogs(location: TrackingLocation) -> Iterator[UploadBacklog]:
    """Those of commands that have ended, oldest first, each claimed until the next is asked for."""
    for path in sorted(backlog_folder(location).glob("*.jsonl")):
        backlog = UploadBacklog(path)
        with suppress(SetupError), backlog.claim():
            yield backlog
