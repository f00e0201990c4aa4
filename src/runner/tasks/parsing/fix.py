"""A task's merged change as the audit reads it: what it added to the source, and what it added to the tests."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from runner.storage.git import SUBMODULE, GitStore
from runner.storage.trees import Entry, FileChange
from runner.tasks.parsing.source_file import Source, blank, closing, words
from runner.tasks.stages import FixFiles

LARGEST_FILE = 1_000_000  # bytes; anything larger is generated, or data
RUST_TESTS = re.compile(r"#\[(?:cfg\(test\)|(?:\w+::)?test)\][^{;]*\{")


class Hunk(NamedTuple):
    """Line numbers, counted from 0."""

    removed: range
    added: range


@dataclass(frozen=True)
class FileEdit:
    before: Source
    after: Source
    hunks: tuple[Hunk, ...]

    @property
    def path(self) -> str:
        return self.after.path

    def added(self, view: str) -> list[str]:
        """The added lines in a view of the new file: its text, its code or its skeleton."""
        lines = view.split("\n")
        return [line for hunk in self.hunks for line in lines[hunk.added.start : hunk.added.stop]]

    def added_strings(self) -> list[str]:
        numbers = {number for hunk in self.hunks for number in hunk.added}
        return [text for lines, text in self.after.strings if not numbers.isdisjoint(lines)]


class Fix:
    def __init__(self, files: FixFiles, store: GitStore) -> None:
        self.files, self.store = files, store
        self.changes = store.changes(files.snapshot, files.solution) if files.solution else []

    @cached_property
    def sources(self) -> list[FileEdit]:
        return [_without_tests(edit) for edit in self.edits(self.files.source_files)]

    @cached_property
    def tests(self) -> list[FileEdit]:
        mixed = {*self.files.source_files} & {*self.files.test_files}
        edits = self.edits(
            {*self.files.test_files, *(path for path in self.files.source_files if path.endswith(".rs"))}
        )
        return [_only_tests(e) if e.path in mixed or e.path not in self.files.test_files else e for e in edits]

    @cached_property
    def added_test_code(self) -> str:
        return "\n".join(line for edit in self.tests for line in edit.added(edit.after.code))

    @cached_property
    def old_words(self) -> set[str]:
        return words("\n".join(edit.before.code for edit in self.sources))

    def new_to_snapshot(self, names: Iterable[str]) -> set[str]:
        """The names that no file of the snapshot holds."""
        wanted = set(names)
        if not wanted:
            return set()
        search = ("grep", "-I", "-h", "-o", "-w", "-F", "-f", "-", self.files.snapshot)
        found = self.store.git(*search, stdin="\n".join(sorted(wanted)).encode(), allow=1)
        return wanted - set(found.decode(errors="replace").split("\n"))

    def edits(self, paths: Iterable[str]) -> Iterator[FileEdit]:
        """Of those paths that hold text."""
        wanted = set(paths)
        for change in self.changes:
            if change.path in wanted and (edit := self._edit(change)):
                yield edit

    def content(self, entry: Entry | None) -> bytes:
        return (self.store.read(entry.blob) if entry and entry.mode != SUBMODULE else None) or b""

    def _edit(self, change: FileChange) -> FileEdit | None:
        contents = self.content(change.before), self.content(change.after)
        if any(len(content) > LARGEST_FILE or b"\0" in content for content in contents):
            return None
        before, after = (content.decode("utf-8-sig", errors="replace").replace("\r\n", "\n") for content in contents)
        if change.before and change.after and before and after:
            patch = self.store.git("diff", "-U0", change.before.blob, change.after.blob)
            headers = re.findall(rb"(?m)^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@", patch)
            hunks = tuple(Hunk(_lines(*header[:2]), _lines(*header[2:])) for header in headers)
        else:
            hunks = (Hunk(range(before.count("\n") + 1), range(after.count("\n") + 1)),)
        return FileEdit(Source(change.path, before), Source(change.path, after), hunks)


def _lines(start: bytes, count: bytes) -> range:
    size = int(count or 1)
    first = int(start) - 1 if size else int(start)
    return range(first, first + size)


def _without_tests(edit: FileEdit) -> FileEdit:
    return FileEdit(_part(edit.before, tests=False), _part(edit.after, tests=False), edit.hunks)


def _only_tests(edit: FileEdit) -> FileEdit:
    return FileEdit(_part(edit.before, tests=True), _part(edit.after, tests=True), edit.hunks)


def _part(source: Source, tests: bool) -> Source:
    """Rust keeps tests beside the code. The other part is blanked, so that line numbers hold."""
    if source.language != "rust":
        return source
    pieces: list[str] = []
    offset = 0
    while opening := RUST_TESTS.search(source.skeleton, offset):
        end = closing(source.skeleton, opening.end() - 1)
        pieces += (source.text[offset : opening.start()], source.text[opening.start() : end])
        offset = end
    pieces.append(source.text[offset:])
    return Source(
        source.path, "".join(text if index % 2 == tests else blank(text) for index, text in enumerate(pieces))
    )
