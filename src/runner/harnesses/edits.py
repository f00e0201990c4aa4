"""Turns a reply's search/replace blocks into a diff. All of them apply, or none."""

import re
from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath

from runner.storage.git import EXECUTABLE, REGULAR, File, Tree

SEARCH = re.compile(r"\s*<{5,9} ?SEARCH>?\s*")
DIVIDER = re.compile(r"={5,9}\s*")
REPLACE = re.compile(r"\s*>{5,9} ?REPLACE\s*")
UNIFIED_DIFF = re.compile(r"^\s*(diff --git |--- .*\n\s*\+\+\+ |@@ )", re.MULTILINE)
CODE_FENCE = re.compile(r"[`~]{3,}[\w+-]*")
MARKUP_BEFORE_PATH = re.compile(r"^(#+ |[`~]{3,}(\w+[: ])?)?[*`]*((file|path)(name)?: *)?", re.IGNORECASE)
BARE_PATH = re.compile(r"[^\s<>\"]*[^\s<>\".]")
PATH_IN_PROSE = re.compile(r"[\w./-]+")
NEWLINE = re.compile(rb"\r?\n")
LINE_START = rb"(?:^|(?<=\A\xef\xbb\xbf))"  # also after a byte-order mark
LINE_END = rb"(?:\r?\n|\Z)"


class EditError(Exception):
    """An edit does not fit the file; the message says why."""


def patch_from(reply: str, snapshot: Tree) -> bytes:
    """Empty if the reply holds no edit. A unified diff is passed on as it is, for grading to read."""
    files: dict[str, File] = {}
    path = None
    for heading, body in _blocks(reply):
        path = _named_path(heading, snapshot) or path
        if path is None:
            raise EditError("a SEARCH block names no file")
        files[path] = _apply_block(path, files.get(path) or _existing_file(snapshot, path), body)
    if files:
        return snapshot.store.diff(snapshot.id, snapshot.store.edit(snapshot.id, files))
    return reply.encode(errors="replace") + b"\n" if UNIFIED_DIFF.search(reply) else b""


def _blocks(reply: str) -> Iterator[tuple[list[str], list[str]]]:
    """The lines before each block, and those inside it."""
    heading: list[str] = []
    lines = iter(reply.replace("\r\n", "\n").split("\n"))
    for line in lines:
        if not SEARCH.fullmatch(line):
            heading.append(line)
            continue
        body = []
        for inner in lines:
            if REPLACE.fullmatch(inner):
                break
            body.append(inner)
        else:
            raise EditError("the reply ends inside a SEARCH block")
        yield heading, body
        heading = []


def _named_path(heading: Sequence[str], snapshot: Tree) -> str | None:
    """The file that the last line before a block names, alone or in a sentence."""
    lines = [line for line in map(str.strip, heading) if line and not CODE_FENCE.fullmatch(line)]
    if not lines:
        return None
    line = MARKUP_BEFORE_PATH.sub("", lines[-1])
    path = line.strip("*`'\": ").removeprefix("./")
    if path in snapshot:
        return path
    is_lead_in = line.endswith(":") and "." not in path and "/" not in path  # such as "Then:"
    if BARE_PATH.fullmatch(path) and not is_lead_in:
        has_diff_prefix = path.startswith(("a/", "b/")) and path[2:] in snapshot
        return path[2:] if has_diff_prefix else path
    words = [word.rstrip(".") for word in PATH_IN_PROSE.findall(line)]
    return next((word for word in reversed(words) if word in snapshot), None)


def _existing_file(snapshot: Tree, path: str) -> File | None:
    """None if the file is yet to be created."""
    if not path.isprintable() or any(part in ("", ".", "..", ".git") for part in path.lower().split("/")):
        raise EditError(f"{path!r} is not a path inside the repository")
    entry = snapshot.entries.get(path)
    if entry and entry.mode in (REGULAR, EXECUTABLE):
        return File(snapshot.read(path) or b"", entry.mode)
    under_a_file = any(str(parent) in snapshot for parent in PurePosixPath(path).parents)
    is_folder = any(other.startswith(f"{path}/") for other in snapshot)
    if entry or under_a_file or is_folder:
        raise EditError(f"{path} is not a regular file")
    return None


def _apply_block(path: str, file: File | None, body: Sequence[str]) -> File:
    problem = "a block has no ======= line"
    dividers = [index for index, line in enumerate(body) if DIVIDER.fullmatch(line)]
    # Text can hold a line that looks like the divider, so the longest search that fits decides.
    for divider in reversed(dividers):
        old = "".join(f"{line}\n" for line in body[:divider])
        new = "".join(f"{line}\n" for line in body[divider + 1 :])
        try:
            return _replace_in(file, old, new)
        except EditError as error:
            problem = str(error)
    raise EditError(f"{path}: {problem}")


def _replace_in(file: File | None, old: str, new: str) -> File:
    if not old.strip():
        if file and file.data.strip():
            raise EditError("the SEARCH part is empty, but the file exists")
        return File(new.encode(errors="replace"), file.mode if file else REGULAR)
    if file is None:
        raise EditError("there is no such file")
    return File(replace_once(file.data, old, new), file.mode)


def replace_once(data: bytes, old: str, new: str) -> bytes:
    """Replace the one place that holds `old`, keeping the file's line endings and every other byte."""
    new_lines = NEWLINE.split(new.encode(errors="replace"))
    if old.endswith("\n") and new.endswith("\n"):
        new_lines.pop()  # the file keeps its own last line ending, or its lack of one
    for pattern in _patterns_for(old, new):
        found = pattern.search(data)
        if not found:
            continue
        if pattern.search(data, found.start() + 1):
            raise EditError("the text to replace occurs more than once")
        nearest_newline = NEWLINE.search(data, found.start()) or NEWLINE.search(data)
        newline = nearest_newline[0] if nearest_newline else b"\n"
        return data[: found.start()] + newline.join(new_lines) + data[found.end() :]
    raise EditError("the text to replace is not in the file")


def _patterns_for(old: str, new: str) -> Iterator[re.Pattern[bytes]]:
    """Ways to find `old`, strictest first: exactly, with any trailing spaces, and as a part of one line."""
    lines = NEWLINE.split(old.encode(errors="replace"))
    start = end = b""
    if old.endswith("\n"):
        lines.pop()
        start = LINE_START
        end = b"(?=%b)" % LINE_END if new.endswith("\n") else LINE_END
    exact = [re.escape(line) for line in lines]
    any_trailing_spaces = [re.escape(line.rstrip()) + rb"[ \t]*" for line in lines]
    for line_patterns in (exact, any_trailing_spaces):
        yield re.compile(start + NEWLINE.pattern.join(line_patterns) + end, re.MULTILINE)
    if old.endswith("\n") and len(lines) == 1 and new and "\n" not in new.removesuffix("\n"):
        yield re.compile(exact[0])
