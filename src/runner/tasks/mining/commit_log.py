"""Reads commits, with the files that they changed, from `git log`."""

import os
import re
from collections.abc import Iterator
from typing import NamedTuple

from runner.storage.git import GitStore
from runner.storage.trees import Entry, FileChange

WITH_FILES = ("--raw", "--no-abbrev", "--no-renames", "--diff-merges=first-parent")
FORMAT = "--format=%x00%x00%x00%H %P%n%at %ct%n%B"
START_OF_COMMIT = re.compile(rb"\0{3}(?=[0-9a-f]{40} )")


class Commit(NamedTuple):
    id: str
    parents: tuple[str, ...]
    authored: int  # seconds since 1970, like `committed`
    committed: int
    message: str
    files: list[FileChange]  # against the first parent

    @property
    def subject(self) -> str:
        return self.message.partition("\n")[0]

    @property
    def is_merge(self) -> bool:
        return len(self.parents) > 1


def read_log(store: GitStore, *arguments: str) -> Iterator[Commit]:
    """Follows first parents, newest first. It streams, so that a long history is never in memory whole."""
    with store.start("log", "-z", "--first-parent", FORMAT, *arguments, "--") as process:
        assert process.stdout
        unfinished = b""
        while data := process.stdout.read(2**18):
            *entries, unfinished = START_OF_COMMIT.split(unfinished + data)
            yield from (_commit(entry) for entry in entries if entry)
        if unfinished:
            yield _commit(unfinished)


def _commit(entry: bytes) -> Commit:
    header, *fields = entry.rstrip(b"\0").split(b"\0")
    ids, times, message = (header.decode(errors="replace") + "\n").split("\n", 2)
    commit, *parents = ids.split()
    authored, committed = times.split()
    files = [_file_change(status, path) for status, path in zip(fields[::2], fields[1::2], strict=False)]
    return Commit(commit, tuple(parents), int(authored), int(committed), message.strip(), files)


def _file_change(status: bytes, path: bytes) -> FileChange:
    """The mode of a side that has no such file is all zeros."""
    old_mode, new_mode, old_blob, new_blob, _ = status.decode().lstrip("\n:").split()
    before = Entry(old_mode, old_blob) if int(old_mode) else None
    after = Entry(new_mode, new_blob) if int(new_mode) else None
    return FileChange(os.fsdecode(path), before, after)
