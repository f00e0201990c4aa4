"""Where this home's runs are, wherever `out` put them."""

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


def new_folder(home: Home, kind: str) -> Path:
    return home.folder("runs") / f"{datetime.now():%Y-%m-%d_%H%M%S}-{kind}-{secrets.token_hex(2)}"


class Listing(Stored):
    path: str
    id: str
    repository: str


@dataclass(frozen=True)
class RunCatalogue:
    home: Home

    @property
    def _file(self) -> Path:
        return self.home.path / "runs" / "catalogue.jsonl"

    def add(self, folder: RunFolder) -> None:
        info = folder.info()
        self.home.folder("runs")
        listing = Listing(path=os.path.abspath(folder.path), id=info.id, repository=info.repository)
        append_line(self._file, listing.model_dump_json().encode())

    def finished(self, repository: str | None = None) -> Iterator[RunFolder]:
        """Runs that came to their summary, newest first."""
        seen = set()
        for listing in map(Listing.model_validate_json, reversed(list(whole_lines(self._file)))):
            path = Path(listing.path)
            if path not in seen and repository in (None, listing.repository) and (path / "summary.json").exists():
                yield RunFolder(path)
            seen.add(path)
