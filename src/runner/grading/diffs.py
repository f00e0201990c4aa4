"""Finds the diff in whatever text surrounds it, and mends what is only mechanically wrong."""

import os
import re
from codecs import BOM_UTF8
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from runner.storage.git import Tree

FIRST_HEADER = re.compile(rb"^(?P<indent>[ \t]*)(?:diff --git |--- .*\n[ \t]*\+\+\+ ).*", re.M)
GIT_HEADER = re.compile(
    rb"(old|new|deleted file|new file) mode |(copy|rename) (from|to) |(dis)?similarity index |index |Binary files "
)
BINARY_LINE = re.compile(rb"(GIT binary patch|(literal|delta) \d+|[A-Za-z][!-~]{5,65}|)$")
HUNK_HEADER = re.compile(rb"@@+ *-(\d+)(?:,(\d+))? +\+(\d+)(?:,(\d+))? *@@")
HUNK_LINE_MARKS = (b" ", b"+", b"-", b"\\")
PASSED_OVER = re.compile(rb"```|~~~|Binary files ")
END_OF_HUNK = re.compile(rb"@@|diff |```|~~~|Index: |Only in |Binary files |(From|commit) [0-9a-f]{40}|\*\*\* End")
GIT_VERSION = re.compile(rb"\d+\.\d+")  # under the `--` that ends the output of `git format-patch`
LEFT_OUT = re.compile(rb"Only in (?!.*(__pycache__|\.git\b|_cache\b)).*")


class PatchError(Exception):
    """The patch cannot be applied; the message says why."""


@dataclass
class FilePatch:
    """The lines of a diff that concern one file. Each hunk starts with its `@@` line."""

    header: list[bytes]
    hunks: list[list[bytes]] = field(default_factory=list)

    @property
    def has_content(self) -> bool:
        """Git writes an entry with none for a binary file, unless it is asked for `--binary`."""
        if any(line.startswith(b"Binary files ") for line in self.header):
            return False
        return bool(self.hunks) or not self.names()

    def names(self) -> list[str]:
        """The old and the new path, with their prefixes. A side that is absent is left out."""
        lines = [line[4:].split(b"\t")[0] for line in self.header if line.startswith((b"--- ", b"+++ "))]
        return [os.fsdecode(_unquote(name.strip())) for name in lines if name.strip() != b"/dev/null"]


@dataclass(frozen=True)
class ParsedPatch:
    """A diff that `git apply` can read."""

    text: bytes
    strip: int  # leading folders to take off each path
    repaired: bool


def _unquote(name: bytes) -> bytes:
    if not name.startswith(b'"'):
        return name
    return name[1:-1].decode("unicode_escape").encode("latin-1", "replace")


def _is_change(line: bytes) -> bool:
    return line.startswith((b"+", b"-"))


def _line_counts(body: Sequence[bytes]) -> tuple[int, int]:
    """How many lines a hunk has on its old side, and on its new side."""
    old = sum(line.startswith((b" ", b"-")) for line in body)
    new = sum(line.startswith((b" ", b"+")) for line in body)
    return old, new


class _DiffReader:
    """Walks through the lines of a text, passing over those that are no part of a diff."""

    def __init__(self, text: bytes) -> None:
        self.repaired = not text.endswith(b"\n")
        text = text.removeprefix(BOM_UTF8).removesuffix(b"\n")
        self._lines = text.split(b"\n")
        self._position = 0
        first = FIRST_HEADER.search(text)
        if first and (b"\r\n" in first[0] or first[0].endswith(b"\r")):  # saved with the line endings of Windows
            self._lines = [line.removesuffix(b"\r") for line in self._lines]
            self.repaired = True
        if first and first["indent"]:
            self._lines = [line.removeprefix(first["indent"]) for line in self._lines]
            self.repaired = True

    def files(self) -> list[FilePatch]:
        found: list[FilePatch] = []
        while self._has_more():
            line = self._peek()
            if line.startswith(b"diff --git ") or self._names_follow():
                found.append(FilePatch(self._read_header()))
            elif line.startswith(b"@@") and found:
                hunk = self._read_hunk()
                if hunk:
                    found[-1].hunks.append(hunk)
            elif HUNK_HEADER.match(line):
                raise PatchError(f"line {self._position + 1}: a hunk comes before any file name")
            elif LEFT_OUT.match(line):
                change = line.decode(errors="replace")
                raise PatchError(f"the diff leaves out a change ({change}); make it with `git diff --binary`")
            elif PASSED_OVER.match(self._take()):
                self.repaired = True
        return found

    def _has_more(self, ahead: int = 0) -> bool:
        return self._position + ahead < len(self._lines)

    def _peek(self, ahead: int = 0) -> bytes:
        return self._lines[self._position + ahead] if self._has_more(ahead) else b""

    def _take(self) -> bytes:
        self._position += 1
        return self._peek(-1)

    def _take_matching(self, pattern: re.Pattern[bytes]) -> Iterator[bytes]:
        while self._has_more() and pattern.match(self._peek()):
            yield self._take()

    def _names_follow(self) -> bool:
        return self._peek().startswith(b"--- ") and self._peek(1).startswith(b"+++ ") and self._peek(2)[:2] == b"@@"

    def _read_header(self) -> list[bytes]:
        header = []
        if self._peek().startswith(b"diff --git "):
            header = [self._take(), *self._take_matching(GIT_HEADER)]
            if header[-1].startswith(b"Binary files "):
                return header
            if self._peek() == b"GIT binary patch":
                header += self._take_matching(BINARY_LINE)
                return [*b"\n".join(header).rstrip().split(b"\n"), b""]  # git wants one blank line after it
        if self._names_follow():
            header += [self._take().rstrip(b" "), self._take().rstrip(b" ")]
        return header

    def _read_hunk(self) -> list[bytes] | None:
        """With a header that counts its lines rightly. None if it changes nothing."""
        stated = HUNK_HEADER.match(self._take())
        region = []
        while self._has_more() and not self._hunk_ends():
            region.append(self._take())
        body = _as_counted(region, int(stated[2] or 1), int(stated[4] or 1)) if stated else None
        if body is None:
            body = _as_written(region)
            self.repaired = True
        if not any(map(_is_change, body)):
            return None
        old, new = _line_counts(body)
        if stated:
            old_start, new_start = int(stated[1]), int(stated[3])
        elif old:
            old_start, new_start = 2, 2  # line 1 would tie it to the file's start
        else:
            old_start, new_start = 0, 1
        return [b"@@ -%d,%d +%d,%d @@" % (old_start, old, new_start, new), *body]

    def _hunk_ends(self) -> bool:
        is_signature = self._peek().rstrip() == b"--" and GIT_VERSION.match(self._peek(1))
        return bool(is_signature or END_OF_HUNK.match(self._peek())) or self._names_follow()


def _as_counted(region: Sequence[bytes], old: int, new: int) -> list[bytes] | None:
    """The hunk that has these numbers of old and new lines. None if it would leave some of its changes behind."""
    body = []
    for line in region:
        if old == new == 0 and not line.startswith(b"\\"):
            break
        line = line or b" "  # editors strip the space from an empty line of context
        if not line.startswith(HUNK_LINE_MARKS):
            return None
        body.append(line)
        old -= line.startswith((b" ", b"-"))
        new -= line.startswith((b" ", b"+"))
    if old or new:
        return None
    rest = region[len(body) :]
    if any(map(_is_change, rest)) and not _is_prose(rest):
        return None
    return body


def _is_prose(lines: Sequence[bytes]) -> bool:
    """Whether they start with an empty line and a sentence, so that a later `-` is a bullet."""
    first_text = next(line for line in lines if line.strip())
    return not lines[0] and not first_text.startswith((b" ", b"+", b"-"))


def _as_written(region: Sequence[bytes]) -> list[bytes]:
    """Everything up to the last change, and the context after it."""
    end = max((index + 1 for index, line in enumerate(region) if _is_change(line)), default=0)
    while end < len(region) and region[end][:1] in (b"", b" ", b"\\"):
        end += 1
    while end and not region[end - 1].strip():
        end -= 1
    return [line if line.startswith(HUNK_LINE_MARKS) else b" " + line for line in region[:end]]


def _strip_level(files: Sequence[FilePatch], tree: Tree) -> int:
    """Git's `a/` and `b/`, any other pair of folders, or none."""
    pairs = [file.names() for file in files]
    for pair in pairs:
        first_folders = {name.partition("/")[0] for name in pair if "/" in name}
        if len(first_folders) == 2:
            return 1
    names = [name for pair in pairs for name in pair]
    if any(name in tree for name in names):
        return 0
    prefixed = all(name.startswith(("a/", "b/", "./")) for name in names)
    return 1 if prefixed or any(name.partition("/")[2] in tree for name in names) else 0


def _original(file: FilePatch, tree: Tree, strip: int) -> bytes:
    paths = (name.split("/", strip)[-1] for name in file.names())
    return next((tree.read(path) for path in paths if path in tree), None) or b""


def _restore_context_marks(file: FilePatch, content: bytes) -> bool:
    """An indented line that lost its mark looks like context with a space too few. Says whether any did."""
    known = set(content.splitlines())
    restored = False
    for hunk in file.hunks:
        for index, line in enumerate(hunk):
            if line.startswith(b" ") and line.strip() and line[1:] not in known and line in known:
                hunk[index] = b" " + line
                restored = True
    return restored


def _match_line_endings(file: FilePatch, content: bytes) -> bool:
    """Editors and chat replies lose the carriage returns of a file that has them throughout."""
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
    reader = _DiffReader(text)
    entries = reader.files()
    files = [file for file in entries if file.has_content]
    if not files and b"Binary files " in text:
        raise PatchError("the diff leaves out the content of its binary files; make it with `git diff --binary`")
    if not files:
        raise PatchError("no diff was found in the text")
    strip = _strip_level(files, tree)
    mended = []
    for file in files:
        content = _original(file, tree, strip)
        mended += [_restore_context_marks(file, content), _match_line_endings(file, content)]
    lines = (line for file in files for part in (file.header, *file.hunks) for line in part)
    return ParsedPatch(b"\n".join(lines) + b"\n", strip, reader.repaired or any(mended) or len(files) < len(entries))
