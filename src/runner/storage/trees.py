"""Lists, compares and edits git trees in this process, reading only the folders that matter.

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
MODE_NAME_AND_ID = re.compile(rb"0?(\d+) ([^\0]+)\0(.{20})", re.DOTALL)  # one entry of a tree object
PATH_THAT_GIT_FORBIDS = re.compile(r"(^|/)(\.?\.?|\.git[. ]*|git~1)(/|$)|\0", re.IGNORECASE)


class Entry(NamedTuple):
    """What a tree holds under one name: git's octal mode, and the id of the object."""

    mode: str
    blob: str


class FileChange(NamedTuple):
    """A path that differs between two trees. The side that lacks the file is None."""

    path: str
    before: Entry | None
    after: Entry | None


def _as_file(entry: Entry | None) -> Entry | None:
    return entry if entry and entry.mode != FOLDER else None


def _as_tree(entry: Entry | None) -> str:
    return entry.blob if entry and entry.mode == FOLDER else EMPTY_TREE


class GitTreeObjects:
    """The tree objects of one repository. `read` gives a tree's content, and `write` stores one and gives its id."""

    def __init__(self, read: Callable[[str], bytes], write: Callable[[bytes], str]) -> None:
        self._read = read
        self._write = write
        self._children = lru_cache(maxsize=4096)(self._parse)

    def files(self, tree: str, prefix: str = "") -> dict[str, Entry]:
        """Every file at any depth, in git's order."""
        files = {}
        for name, entry in self._children(tree).items():
            if entry.mode == FOLDER:
                files.update(self.files(entry.blob, f"{prefix}{name}/"))
            else:
                files[prefix + name] = entry
        return files

    def changes(self, before: str, after: str) -> list[FileChange]:
        return sorted(self._changes(before, after, ""), key=lambda change: os.fsencode(change.path))

    def edit(self, tree: str, edits: Mapping[str, Entry | None]) -> str:
        """A file and a folder may take each other's place. Paths that git forbids are left out."""
        allowed = {path: entry for path, entry in edits.items() if not PATH_THAT_GIT_FORBIDS.search(path)}
        return self._edit(tree, allowed)

    def _changes(self, before: str, after: str, prefix: str) -> Iterator[FileChange]:
        old_children, new_children = self._children(before), self._children(after)
        for name in old_children.keys() | new_children.keys():
            old, new = old_children.get(name), new_children.get(name)
            if old == new:
                continue
            if _as_file(old) != _as_file(new):
                yield FileChange(prefix + name, _as_file(old), _as_file(new))
            if _as_tree(old) != _as_tree(new):
                yield from self._changes(_as_tree(old), _as_tree(new), f"{prefix}{name}/")

    def _edit(self, tree: str, edits: Mapping[str, Entry | None]) -> str:
        children = dict(self._children(tree))
        edits_by_folder: dict[str, dict[str, Entry | None]] = defaultdict(dict)
        for path, entry in edits.items():
            name, _, rest = path.partition("/")
            if rest:
                edits_by_folder[name][rest] = entry
            elif entry:
                children[name] = entry
            elif _as_file(children.get(name)):
                del children[name]
        for name, inner_edits in edits_by_folder.items():
            subtree = self._edit(_as_tree(children.get(name)), inner_edits)
            if subtree != EMPTY_TREE:
                children[name] = Entry(FOLDER, subtree)
            elif not _as_file(children.get(name)):
                children.pop(name, None)
        return self._write(_serialise(children))

    def _parse(self, tree: str) -> Mapping[str, Entry]:
        if tree == EMPTY_TREE:
            return {}
        # Old versions of git stored more of a file's permissions.
        return {
            os.fsdecode(name): Entry(mode.decode().replace("100664", "100644"), object_id.hex())
            for mode, name, object_id in MODE_NAME_AND_ID.findall(self._read(tree))
        }


def _serialise(children: Mapping[str, Entry]) -> bytes:
    rows = {}
    for name, entry in children.items():
        sort_key = os.fsencode(f"{name}/" if entry.mode == FOLDER else name)
        rows[sort_key] = os.fsencode(f"{entry.mode} {name}\0") + bytes.fromhex(entry.blob)
    return b"".join(rows[key] for key in sorted(rows))
