"""The list of a home's runs, which may lie anywhere that `out` named."""

import os
import secrets
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from runner.records import Stored
from runner.storage.home import Home
from runner.storage.journal import append_line, whole_lines
from runner.storage.runs import RunFolder

CATALOGUE = "catalogue.jsonl"


def new_folder(home: Home, kind: str) -> Path:
    return home.folder("runs") / f"{datetime.now():%Y-%m-%d_%H%M%S}-{kind}-{secrets.token_hex(2)}"


class Listing(Stored):
    """One line of the catalogue: where a run is, and of which repository."""

    path: str
    id: str
    repository: str


@dataclass(frozen=True)
class RunCatalogue:
    """Finds earlier runs, such as a baseline to compare with."""

    home: Home

    def add(self, folder: RunFolder) -> None:
        info = folder.info()
        listing = Listing(path=os.path.abspath(folder.path), id=info.id, repository=info.repository)
        append_line(self.home.folder("runs") / CATALOGUE, listing.model_dump_json().encode())

    def finished(self, repository: str | None = None) -> Iterator[RunFolder]:
        """Runs that have a summary, newest first."""
        newest: dict[Path, Listing] = {}  # a folder may have held several runs in turn
        for line in reversed(list(whole_lines(self.home.path / "runs" / CATALOGUE))):
            listing = Listing.model_validate_json(line)
            newest.setdefault(Path(listing.path), listing)
        for path, listing in newest.items():
            if repository in (None, listing.repository) and (path / "summary.json").exists():
                yield RunFolder(path)
