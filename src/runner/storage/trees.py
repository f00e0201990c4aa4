"""Compares and edits git trees in this process, reading only the folders that differ.

Git's own commands would cost a process each, and an edit would load every path of the repository into an index.
"""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from functools import lru_cache
from typing import NamedTuple

EMPTY_TREE = "4b825dc642cb6eb9a060e54bf8d69288fbee4904"
FOLDER = "40000"
ROW = re.compile(rb"0?(\d+) ([^\0]+)\0(.{20})", re.S)
FORBIDDEN = re.compile(r"(^|/)(\.?\.?|\.git[. ]*|git~1)(/|$)|\0", re.I)


class Entry(NamedTuple):
    mode: str
    blob: str


class FileChange(NamedTuple):
    path: str
    before: Entry | None
    after: Entry | None


def _file(entry: Entry | None) -> Entry | None:
    return entry if entry and entry.mode != FOLDER else None


def _folder(entry: Entry | None) -> str:
    return entry.blob if entry and entry.mode == FOLDER else EMPTY_TREE


class Trees:
    def __init__(self, read: Callable[[str], bytes], write: Callable[[str, bytes], str]) -> None:
        self._read, self._write = read, write
        self._listing = lru_cache(maxsize=1024)(self._list)

    def _list(self, tree: str) -> Mapping[str, Entry]:
        rows = ROW.findall(self._read(tree)) if tree != EMPTY_TREE else ()
        # Old versions of git stored more of a file's permissions.
        return {
            os.fsdecode(name): Entry(mode.decode().replace("100664", "100644"), blob.hex()) for mode, name, blob in rows
        }

    def changes(self, before: str, after: str) -> list[FileChange]:
        return sorted(self._differences(before, after, ""), key=lambda change: os.fsencode(change.path))

    def _differences(self, before: str, after: str, prefix: str) -> Iterator[FileChange]:
        old, new = self._listing(before), self._listing(after)
        for name in {name for name, _ in old.items() ^ new.items()}:
            was, now = old.get(name), new.get(name)
            if _file(was) != _file(now):
                yield FileChange(prefix + name, _file(was), _file(now))
            if _folder(was) != _folder(now):
                yield from self._differences(_folder(was), _folder(now), f"{prefix}{name}/")

    def edit(self, tree: str, edits: Mapping[str, Entry | None]) -> str:
        """A file and a folder may take each other's place. Paths that git forbids are left out."""
        return self._edit(tree, {path: entry for path, entry in edits.items() if not FORBIDDEN.search(path)})

    def _edit(self, tree: str, edits: Mapping[str, Entry | None]) -> str:
        listing: dict[str, Entry | None] = dict(self._listing(tree))
        deeper: dict[str, dict[str, Entry | None]] = defaultdict(dict)
        for path, entry in edits.items():
            name, _, rest = path.partition("/")
            if rest:
                deeper[name][rest] = entry
            elif entry or _file(listing.get(name)):
                listing[name] = entry
        for name, inside in deeper.items():
            folder = self._edit(_folder(listing.get(name)), inside)
            listing[name] = _file(listing.get(name)) if folder == EMPTY_TREE else Entry(FOLDER, folder)
        rows = sorted(
            (os.fsencode(name) + b"/" * (entry.mode == FOLDER), entry) for name, entry in listing.items() if entry
        )
        content = (
            b"%b %b\0%b" % (mode.encode(), name.rstrip(b"/"), bytes.fromhex(blob)) for name, (mode, blob) in rows
        )
        return self._write("tree", b"".join(content))
