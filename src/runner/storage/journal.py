"""An append-only file of entries, each written as its step ends."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Annotated

from pydantic import Field, TypeAdapter, ValidationError

from runner.records import Attempt, Call, Review, Trial
from runner.storage.files import locked, unreadable

JournalEntry = Call | Attempt | Trial | Review


@cache
def _reader() -> TypeAdapter[JournalEntry]:
    return TypeAdapter(Annotated[JournalEntry, Field(discriminator="entry")])


def append_line(path: Path, line: bytes) -> None:
    """Append one whole line, first cutting off any that a crash or a full disk left unfinished."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with locked(path), path.open("a+b") as file:
        size = file.tell()
        if size and os.pread(file.fileno(), 1, size - 1) != b"\n":
            file.truncate(path.read_bytes().rfind(b"\n") + 1)
        file.write(line + b"\n")


def whole_lines(path: Path, offset: int = 0) -> Iterator[bytes]:
    if path.exists():
        with path.open("rb") as file:
            file.seek(offset)
            yield from (line for line in file if line.endswith(b"\n"))


@dataclass(frozen=True)
class Journal:
    """The calls, attempts, trials and reviews of one run, in the order in which they ended."""

    path: Path

    def append(self, entry: JournalEntry) -> None:
        append_line(self.path, entry.model_dump_json().encode())

    def read(self, offset: int = 0) -> Iterator[tuple[JournalEntry, int]]:
        """Entries from a byte offset on, each with the offset of the next."""
        for line in whole_lines(self.path, offset):
            offset += len(line)
            try:
                yield _reader().validate_json(line), offset
            except ValidationError as error:
                raise unreadable(self.path, error) from None

    def __iter__(self) -> Iterator[JournalEntry]:
        return (entry for entry, _ in self.read())
