"""Turns a reply's search/replace blocks into a diff. All of them apply, or none."""

import re
from collections.abc import Callable, Iterator, Sequence

from runner.storage.git import EXECUTABLE, REGULAR, File, Tree

SEARCH = re.compile(r"\s*<{5,9} ?SEARCH>?\s*")
DIVIDER = re.compile(r"={5,9}\s*")
REPLACE = re.compile(r"\s*>{5,9} ?REPLACE\s*")
UNIFIED_DIFF = re.compile(r"^\s*(diff --git |--- .*\n\s*\+\+\+ |@@ )", re.MULTILINE)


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
        files[path] = _edited(path, files.get(path) or _file(snapshot, path), body)
    if not files:
        return reply.encode(errors="replace") + b"\n" if UNIFIED_DIFF.search(reply) else b""
    return snapshot.store.diff(snapshot.id, snapshot.store.edit(snapshot.id, files))


def _blocks(reply: str) -> Iterator[tuple[list[str], list[str]]]:
    """The lines before each block, and those inside it."""
    heading: list[str] = []
    body: list[str] | None = None
    for line in re.split(r"\r?\n", reply):
        if body is None and SEARCH.fullmatch(line):
            body = []
        elif body is not None and REPLACE.fullmatch(line):
            yield heading, body
            heading, body = [], None
        else:
            (heading if body is None else body).append(line)
    if body is not None:
        raise EditError("the reply ends inside a SEARCH block")


def _named_path(heading: Sequence[str], snapshot: Tree) -> str | None:
    lines = [line for line in map(str.strip, heading) if line and not re.fullmatch(r"[`~]{3,}[\w+-]*", line)]
    if not lines:
        return None
    line = re.sub(r"^(#+ |[`~]{3,}(\w+[: ])?)?[*`]*((file|path)(name)?: *)?", "", lines[-1], flags=re.IGNORECASE)
    whole = line.strip("*`'\": ").removeprefix("./")
    if whole in snapshot:
        return whole
    if re.fullmatch(r"[^\s<>\"]*[^\s<>\".]", whole) and (re.search(r"[./]", whole) or not line.endswith(":")):
        return whole[2:] if whole.startswith(("a/", "b/")) and whole[2:] in snapshot else whole
    mentioned = (word.rstrip(".") for word in reversed(re.findall(r"[\w./-]+", line)))
    return next((word for word in mentioned if word in snapshot), None)


def _file(snapshot: Tree, path: str) -> File | None:
    parts = path.split("/")
    if not path.isprintable() or any(part.lower() in ("", ".", "..", ".git") for part in parts):
        raise EditError(f"{path!r} is not a path inside the repository")
    entry = snapshot.entries.get(path)
    under_a_file = any("/".join(parts[:depth]) in snapshot for depth in range(1, len(parts)))
    is_folder = not entry and any(other.startswith(f"{path}/") for other in snapshot)
    if under_a_file or is_folder or (entry and entry.mode not in (REGULAR, EXECUTABLE)):
        raise EditError(f"{path} is not a regular file")
    return File(snapshot.read(path) or b"", entry.mode) if entry else None


def _edited(path: str, file: File | None, body: Sequence[str]) -> File:
    # Text can hold a line that looks like the divider, so the longest search that fits decides.
    problem = EditError(f"{path}: a block has no ======= line")
    for divider in reversed([place for place, line in enumerate(body) if DIVIDER.fullmatch(line)]):
        try:
            return _replaced(file, body[:divider], body[divider + 1 :])
        except EditError as error:
            problem = EditError(f"{path}: {error}")
    raise problem


def _replaced(file: File | None, search: Sequence[str], replacement: Sequence[str]) -> File:
    old, new = ("\n".join(lines) + "\n" if lines else "" for lines in (search, replacement))
    if not old.strip():
        if file and file.data.strip():
            raise EditError("the SEARCH part is empty, but the file exists")
        return File(new.encode(errors="replace"), file.mode if file else REGULAR)
    if file is None:
        raise EditError("there is no such file")
    return File(replace_once(file.data, old, new), file.mode)


def replace_once(data: bytes, old: str, new: str) -> bytes:
    """Replace the one place that holds `old`, keeping the file's line endings and every other byte."""
    wanted, given = (re.split(rb"\r?\n", text.encode(errors="replace")) for text in (old, new))
    whole_lines = not wanted[-1]
    if whole_lines and new and not given[-1]:
        wanted, given, end = wanted[:-1], given[:-1], rb"(?=\r?\n|\Z)"
    elif whole_lines:
        wanted, end = wanted[:-1], rb"(?:\r?\n|\Z)"
    else:
        end = b""
    start = rb"(?:^|(?<=\A\xef\xbb\xbf))" if whole_lines else b""
    readings: list[tuple[bytes, Callable[[bytes], bytes], bytes]] = [
        (start, re.escape, end),
        (start, lambda line: re.escape(line.rstrip()) + rb"[ \t]*", end),
    ]
    if whole_lines and len(wanted) == 1 == len(given) and new:
        readings.append((b"", re.escape, b""))  # a part of one line
    for before, pattern, after in readings:
        place = re.compile(before + rb"\r?\n".join(map(pattern, wanted)) + after, re.MULTILINE)
        if found := place.search(data):
            if place.search(data, found.start() + 1):
                raise EditError("the text to replace occurs more than once")
            ending = re.compile(rb"\r?\n").search(data, found.start()) or re.search(rb"\r?\n", data)
            return data[: found.start()] + (ending[0] if ending else b"\n").join(given) + data[found.end() :]
    raise EditError("the text to replace is not in the file")
