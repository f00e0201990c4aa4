"""Finds the diff in whatever text surrounds it, and mends what is only mechanically wrong."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from runner.storage.git import Tree

FIRST_HEADER = re.compile(rb"^([ \t]*)(?:diff --git |--- .*\n[ \t]*\+\+\+ )", re.M)
GIT_HEADER = re.compile(
    rb"(old|new|deleted file|new file) mode |(copy|rename) (from|to) |(dis)?similarity index |index |Binary files "
)
BINARY_LINE = re.compile(rb"(GIT binary patch|(literal|delta) \d+|[A-Za-z][!-~]{5,65}|)$")
HUNK_HEADER = re.compile(rb"@@+ *-(\d+)(?:,(\d+))? +\+(\d+)(?:,(\d+))? *@@")
FENCE = re.compile(rb"```|~~~")
END_OF_HUNK = re.compile(rb"@@|diff |```|~~~|Index: |Only in |Binary files |(From|commit) [0-9a-f]{40}|\*\*\* End")
LEFT_OUT = re.compile(rb"(?:Only in |Binary files )(?!.*(__pycache__|\.git\b|_cache\b)).*")


class PatchError(Exception):
    """The patch cannot be applied; the message says why."""


@dataclass
class FilePatch:
    header: list[bytes]
    hunks: list[list[bytes]] = field(default_factory=list)

    def names(self) -> list[str]:
        """The old and the new path, with their prefixes. A side that is absent is left out."""
        lines = [line[4:].split(b"\t")[0] for line in self.header if line.startswith((b"--- ", b"+++ "))]
        return [os.fsdecode(_unquote(name.strip())) for name in lines if name.strip() != b"/dev/null"]


@dataclass(frozen=True)
class ParsedPatch:
    text: bytes
    strip: int  # leading folders to take off each path
    repaired: bool


def _unquote(name: bytes) -> bytes:
    return name[1:-1].decode("unicode_escape").encode("latin-1", "replace") if name.startswith(b'"') else name


def _counts(body: Sequence[bytes]) -> tuple[int, int]:
    return sum(line[:1] in b" -" for line in body), sum(line[:1] in b" +" for line in body)


class _Reader:
    def __init__(self, text: bytes) -> None:
        self.repaired = not text.endswith(b"\n")
        self.lines = text.removeprefix(b"\xef\xbb\xbf").removesuffix(b"\n").split(b"\n")
        self.at = 0
        if first := FIRST_HEADER.search(b"\n".join(self.lines)):
            if b"\r" in first[0] or (first.string[first.end() :].partition(b"\n")[0].endswith(b"\r")):
                self._repair([line.removesuffix(b"\r") for line in self.lines])
            if first[1]:
                self._repair([line.removeprefix(first[1]) for line in self.lines])

    def _repair(self, lines: list[bytes]) -> None:
        self.lines, self.repaired = lines, True

    def _line(self, offset: int = 0) -> bytes:
        return self.lines[self.at + offset] if self.at + offset < len(self.lines) else b""

    def _names_follow(self, offset: int = 0) -> bool:
        old, new, hunk = (self._line(offset + more) for more in range(3))
        return old.startswith(b"--- ") and new.startswith(b"+++ ") and hunk.startswith(b"@@")

    def _take(self, pattern: re.Pattern[bytes]) -> Iterator[bytes]:
        while self.at < len(self.lines) and pattern.match(self._line()):
            self.at += 1
            yield self._line(-1)

    def files(self) -> list[FilePatch]:
        found: list[FilePatch] = []
        while self.at < len(self.lines):
            line = self._line()
            if line.startswith(b"diff --git ") or self._names_follow():
                found.append(FilePatch(self._header()))
            elif line.startswith(b"@@") and (found or HUNK_HEADER.match(line)):
                if not found:
                    raise PatchError(f"line {self.at + 1}: a hunk comes before any file name")
                found[-1].hunks += filter(None, [self._hunk()])
            elif LEFT_OUT.match(line):
                raise PatchError(
                    f"the diff leaves out a change ({line.decode(errors='replace')}); make it with `git diff --binary`"
                )
            else:
                self.repaired |= bool(FENCE.match(line))
                self.at += 1
        return found

    def _header(self) -> list[bytes]:
        header = []
        if self._line().startswith(b"diff --git "):
            self.at += 1
            header = [self._line(-1), *self._take(GIT_HEADER)]
            if self._line() == b"GIT binary patch":
                return [*b"\n".join([*header, *self._take(BINARY_LINE)]).rstrip().split(b"\n"), b""]
        if self._names_follow():
            header += [self._line().rstrip(b" "), self._line(1).rstrip(b" ")]
            self.at += 2
        return header

    def _hunk(self) -> list[bytes] | None:
        stated = HUNK_HEADER.match(self._line())
        self.at += 1
        length = 0
        while self.at + length < len(self.lines) and not self._ends_hunk(length):
            length += 1
        region = self.lines[self.at : self.at + length]
        self.at += length
        wanted = (int(stated[2] or 1), int(stated[4] or 1)) if stated else None
        body = _as_counted(region, wanted) if wanted else None
        if body is None:
            body, self.repaired = _as_written(region), True
        if not any(line[:1] in b"+-" for line in body):
            return None
        old, new = _counts(body)
        starts = (int(stated[1]), int(stated[3])) if stated else (2, 2)  # line 1 would tie it to the file's start
        if not stated and not old:
            starts = (0, 1)
        return [b"@@ -%d,%d +%d,%d @@" % (starts[0], old, starts[1], new), *body]

    def _ends_hunk(self, offset: int) -> bool:
        line = self._line(offset)
        is_signature = line.rstrip() == b"--" and bool(re.match(rb"\d+\.\d+", self._line(offset + 1)))
        return bool(END_OF_HUNK.match(line)) or is_signature or self._names_follow(offset)


def _as_counted(region: Sequence[bytes], wanted: tuple[int, int]) -> list[bytes] | None:
    """The hunk that the header describes, unless that would leave some of its changes behind."""
    body: list[bytes] = []
    old = new = 0
    for line in region:
        if (old, new) == wanted and not line.startswith(b"\\"):
            break
        body.append(line or b" ")
        mark = body[-1][:1]
        if mark not in b" +-\\":
            return None
        old, new = old + (mark in b" -"), new + (mark in b" +")
    rest = region[len(body) :]
    prose_follows = next((line for line in rest if line.strip()), b"")[:1] not in b" +-" and not any(rest[:1])
    return (
        body
        if (old, new) == wanted and (prose_follows or not any(line.startswith((b"+", b"-")) for line in rest))
        else None
    )


def _as_written(region: Sequence[bytes]) -> list[bytes]:
    """Everything up to the last change, and the context after it."""
    end = max((index + 1 for index, line in enumerate(region) if line.startswith((b"+", b"-"))), default=0)
    while end < len(region) and region[end][:1] in b" \\":
        end += 1
    while end and not region[end - 1].strip():
        end -= 1
    return [line if line.startswith((b" ", b"+", b"-", b"\\")) else b" " + line for line in region[:end]]


def _strip_level(files: Sequence[FilePatch], tree: Tree) -> int:
    """Git's `a/` and `b/`, any other pair of folders, or none."""
    pairs = [file.names() for file in files]
    if any(
        len(names) == 2 and all("/" in name for name in names) and len({n.split("/")[0] for n in names}) == 2
        for names in pairs
    ):
        return 1
    names = [name for names in pairs for name in names]
    if any(name in tree for name in names):
        return 0
    prefixed = all(name.startswith(("a/", "b/", "./")) for name in names)
    return int(prefixed or any(name.partition("/")[2] in tree for name in names))


def _match_line_endings(file: FilePatch, tree: Tree, strip: int) -> bool:
    """Editors and chat replies lose the carriage returns of a file that has them throughout."""
    paths = (name.split("/", strip)[-1] for name in file.names())
    content = next((tree.read(path) for path in paths if path in tree), None)
    if not content or not 0 < content.count(b"\r\n") == content.count(b"\n"):
        return False
    if any(line.endswith(b"\r") for hunk in file.hunks for line in hunk):
        return False
    for hunk in file.hunks:
        for index, (line, following) in enumerate(zip(hunk, [*hunk[1:], b""], strict=True)):
            if index and not line.startswith(b"\\") and not following.startswith(b"\\"):
                hunk[index] += b"\r"
    return True


def read_patch(text: bytes, tree: Tree) -> ParsedPatch:
    reader = _Reader(text)
    files = [file for file in reader.files() if file.hunks or not file.names()]
    if not files:
        raise PatchError("no diff was found in the text")
    strip = _strip_level(files, tree)
    converted = [_match_line_endings(file, tree, strip) for file in files]
    lines = (line for file in files for part in (file.header, *file.hunks) for line in part)
    return ParsedPatch(b"\n".join(lines) + b"\n", strip, reader.repaired or any(converted))
