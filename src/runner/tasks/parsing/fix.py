"""A task's merged change as the audit reads it: what it added to the source, and what it added to the tests."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from runner.storage.git import SUBMODULE, GitStore
from runner.storage.trees import Entry, FileChange
from runner.tasks.parsing.declarations import read_definitions
from runner.tasks.parsing.definitions import Definition
from runner.tasks.parsing.fallback import match_definitions, match_uses
from runner.tasks.parsing.source_file import SourceFile, blanked, parser_input, words
from runner.tasks.parsing.uses import NameUses
from runner.tasks.stages import FixFiles
from runner.toolchains.rust.inline_tests import test_spans

LARGEST_FILE = 1_000_000  # bytes; anything larger is generated, or data
HUNK_HEADER = re.compile(rb"^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@", re.M)


class Hunk(NamedTuple):
    """The numbers of the lines that one change removed and added, counted from 0."""

    removed: range
    added: range


@dataclass(frozen=True)
class FileEdit:
    """One text file before and after a fix."""

    before: SourceFile
    after: SourceFile
    hunks: tuple[Hunk, ...]

    @property
    def path(self) -> str:
        return self.after.path

    @cached_property
    def added_lines(self) -> set[int]:
        return {number for hunk in self.hunks for number in hunk.added}

    @cached_property
    def added_strings(self) -> list[str]:
        return self.after.strings_on(self.added_lines)

    @cached_property
    def added_skeleton(self) -> str:
        return "\n".join(self.added(self.after.skeleton))

    @cached_property
    def old_definitions(self) -> list[Definition]:
        return _definitions(self.before)

    @cached_property
    def definitions(self) -> list[Definition]:
        return _definitions(self.after)

    def added(self, view: str) -> list[str]:
        """The added lines in a view of the new file: its text, its code or its skeleton."""
        lines = view.split("\n")
        return [line for hunk in self.hunks for line in lines[hunk.added.start : hunk.added.stop]]


class Fix:
    """The edits of a merged change, read from the store when first needed."""

    def __init__(self, files: FixFiles, store: GitStore) -> None:
        self.files = files
        self.store = store
        self.changes = store.changes(files.snapshot, files.solution) if files.solution else []

    @cached_property
    def sources(self) -> list[FileEdit]:
        return [_rust_part(edit, tests=False) if edit.after.family == "rust" else edit for edit in self._source_edits]

    @cached_property
    def tests(self) -> list[FileEdit]:
        edits = list(self.edits(set(self.files.test_files) - set(self.files.source_files)))
        for edit in self._source_edits:
            if edit.after.family == "rust":
                edits.append(_rust_part(edit, tests=True))
            elif edit.path in self.files.test_files:
                edits.append(edit)
        order = [change.path for change in self.changes]
        return sorted(edits, key=lambda edit: order.index(edit.path))

    @cached_property
    def old_words(self) -> set[str]:
        """The words in the code of the source files, before the fix."""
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
        """The edits of those paths that changed and hold text."""
        wanted = set(paths)
        for change in self.changes:
            if change.path in wanted and (edit := self._edit(change)):
                yield edit

    def content(self, entry: Entry | None) -> bytes:
        if not entry or entry.mode == SUBMODULE:
            return b""
        return self.store.read(entry.blob) or b""

    @cached_property
    def _source_edits(self) -> list[FileEdit]:
        return list(self.edits(self.files.source_files))

    def _edit(self, change: FileChange) -> FileEdit | None:
        contents = self.content(change.before), self.content(change.after)
        if any(len(content) > LARGEST_FILE or b"\0" in content for content in contents):
            return None
        before, after = (content.decode("utf-8-sig", errors="replace").replace("\r\n", "\n") for content in contents)
        if change.before and change.after and before and after:
            headers = HUNK_HEADER.findall(self.store.git("diff", "-U0", change.before.blob, change.after.blob))
            hunks = tuple(Hunk(_lines(*header[:2]), _lines(*header[2:])) for header in headers)
        else:
            hunks = (Hunk(range(before.count("\n") + 1), range(after.count("\n") + 1)),)
        return FileEdit(SourceFile(change.path, before), SourceFile(change.path, after), hunks)


def added_uses(edits: Iterable[FileEdit]) -> NameUses:
    """How the lines that some edits added use names."""
    uses = NameUses()
    for edit in edits:
        if edit.after.tree:
            uses.read(edit.after, edit.added_lines)
        else:
            match_uses(edit.added_skeleton, uses)
    return uses


def _definitions(source: SourceFile) -> list[Definition]:
    return read_definitions(source, source.tree) if source.tree else match_definitions(source)


def _lines(start: bytes, count: bytes) -> range:
    """One side of a hunk's header. An empty side names the line before it."""
    size = int(count or 1)
    first = int(start) - 1 if size else int(start)
    return range(first, first + size)


def _rust_part(edit: FileEdit, tests: bool) -> FileEdit:
    """Rust keeps tests beside the code. The other part is blanked, so that line numbers hold."""

    def part(file: SourceFile) -> SourceFile:
        unwanted = test_spans(parser_input(file.text))
        if tests:
            starts = [0, *(span.stop for span in unwanted)]
            stops = [*(span.start for span in unwanted), len(file.text)]
            unwanted = list(map(range, starts, stops))
        return SourceFile(file.path, blanked(file.text, unwanted))

    return FileEdit(part(edit.before), part(edit.after), edit.hunks)
