"""A private bare repository. Every tree that is tested lives in one, byte for byte."""

import hashlib
import os
import subprocess
import tempfile
import threading
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import NamedTuple

from runner.errors import InfrastructureError
from runner.storage.files import replace
from runner.storage.home import Home
from runner.storage.trees import EMPTY_TREE, Entry, FileChange, Trees

REGULAR, EXECUTABLE, LINK, SUBMODULE = "100644", "100755", "120000", "160000"
# Overrides the repository's own attributes, so that nothing is converted, filtered or left out.
RAW_ATTRIBUTES = "* -text -filter -ident -export-ignore -export-subst -working-tree-encoding !eol !diff\n"


class GitError(InfrastructureError):
    """Git refused; the message is its own."""


class File(NamedTuple):
    data: bytes
    mode: str = REGULAR


class GitStore:
    def __init__(self, home: Home, name: str) -> None:
        self.home, self.name = home, name
        self.path = home.folder("stores") / f"{name}.git"
        # None unsets: a hook or an editor may have pointed these at the user's repository.
        self._variables = dict.fromkeys(name for name in os.environ if name.startswith("GIT_")) | {
            "GIT_DIR": str(self.path),
            "GIT_CONFIG_GLOBAL": os.devnull,
            "GIT_CONFIG_NOSYSTEM": "1",
            "GIT_LITERAL_PATHSPECS": "1",
        }
        self._reading = threading.Lock()
        self._trees = Trees(lambda tree: self._require(f"{tree}^{{tree}}"), self._write)
        self.entries = lru_cache(maxsize=16)(self._list_entries)
        with home.lock(f"store-{name}"):
            if not (self.path / "info/attributes").exists():
                self.git("init", "--bare", "--quiet", "--template=")
                self.git("config", "gc.auto", "0")
                (self.path / "info").mkdir(exist_ok=True)
                (self.path / "info/attributes").write_text(RAW_ATTRIBUTES)

    def start(self, *args: str, **variables: str) -> "subprocess.Popen[bytes]":
        """A running git command, with pipes."""
        merged = {name: value for name, value in (os.environ | self._variables).items() if value is not None}
        return subprocess.Popen(
            ["git", "-c", "core.quotepath=off", *args],
            cwd=variables.get("GIT_WORK_TREE", self.path.parent),
            env=merged | {"LC_ALL": "C"} | variables,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
        )

    def git(self, *args: str, stdin: bytes = b"", allow: int = 0, **variables: str) -> bytes:
        process = self.start(*args, **variables)
        output, complaint = process.communicate(stdin)
        if process.returncode not in (0, allow):
            raise GitError(complaint.decode(errors="replace").strip() or f"git {args[0]} failed")
        return output

    def text(self, *args: str, stdin: bytes = b"", **variables: str) -> str:
        return self.git(*args, stdin=stdin, allow=0, **variables).decode(errors="replace").strip()

    @cached_property
    def _objects(self) -> "subprocess.Popen[bytes]":
        return self.start("cat-file", "--batch")

    def read(self, name: str) -> bytes | None:
        """The content of an object, or None if the store lacks it."""
        with self._reading:
            requests, replies = self._objects.stdin, self._objects.stdout
            assert requests
            assert replies
            requests.write(name.encode() + b"\n")
            requests.flush()
            header = replies.readline().split()
            if not header:
                raise GitError("git cat-file ended early")
            return None if header[-1] == b"missing" else replies.read(int(header[2]) + 1)[:-1]

    def _require(self, name: str) -> bytes:
        if (content := self.read(name)) is None:
            raise GitError(f"{name} is not in the repository")
        return content

    def tree_of(self, commit: str) -> str:
        return self._require(commit).split(maxsplit=2)[1].decode()

    def tree(self, tree_id: str) -> "Tree":
        return Tree(self, tree_id)

    def _list_entries(self, tree: str) -> dict[str, Entry]:
        return {path: entry for path, _, entry in self.changes(EMPTY_TREE, tree) if entry}

    def changes(self, before: str, after: str) -> list[FileChange]:
        return self._trees.changes(before, after)

    def diff(self, before: str, after: str, paths: Sequence[str] | None = None, context: int = 3) -> bytes:
        """A patch that `git apply` accepts, of all paths or of the given ones."""
        if paths is not None and not paths:
            return b""
        return self.git("diff-tree", "-r", "-p", "--binary", f"-U{context}", before, after, "--", *paths or ())

    def changed_lines(self, before: str, after: str) -> dict[str, int]:
        """Added plus removed lines of each changed file. A moved file counts once, under its new name."""
        fields = iter(self.git("diff-tree", "-r", "-z", "-M", "--numstat", before, after).split(b"\0")[:-1])
        counts = {}
        for field in fields:
            added, removed, path = field.split(b"\t", 2)
            if not path:
                _, path = next(fields), next(fields)
            counts[os.fsdecode(path)] = 0 if added == b"-" else int(added) + int(removed)
        return counts

    def apply(self, tree: str, patch: bytes, *options: str) -> str:
        """The tree after a patch. All or nothing; raises GitError with git's reason."""
        with tempfile.TemporaryDirectory(prefix="ownbench-") as folder:
            index = f"{folder}/index"
            self.git("read-tree", tree, GIT_INDEX_FILE=index)
            self.git("apply", "--cached", "--whitespace=nowarn", *options, stdin=patch, allow=0, GIT_INDEX_FILE=index)
            return self.text("write-tree", GIT_INDEX_FILE=index)

    def edit(self, tree: str, edits: Mapping[str, Entry | File | None]) -> str:
        """The tree with files replaced, added, or removed (None)."""
        entries = {
            path: Entry(edit.mode, self._write("blob", edit.data)) if isinstance(edit, File) else edit
            for path, edit in edits.items()
        }
        return self._trees.edit(tree, entries) if edits else tree

    def _write(self, kind: str, content: bytes) -> str:
        whole = b"%b %d\0%b" % (kind.encode(), len(content), content)
        name = hashlib.sha1(whole, usedforsecurity=False).hexdigest()
        if not (path := self.path / "objects" / name[:2] / name[2:]).exists():
            replace(path, zlib.compress(whole, 1))
        return name

    def add_files(self, files: Sequence[Path]) -> list[Entry]:
        """Store files and links from disk."""
        blobs = {file: self._write("blob", os.fsencode(file.readlink())) for file in files if file.is_symlink()}
        plain = [file for file in files if file not in blobs]
        listing = b"".join(os.fsencode(file.absolute()) + b"\n" for file in plain)
        written = self.text("hash-object", "-w", "--no-filters", "--stdin-paths", stdin=listing).split()
        blobs |= zip(plain, written, strict=True)
        return [
            Entry(LINK if file.is_symlink() else EXECUTABLE if file.stat().st_mode & 0o100 else REGULAR, blobs[file])
            for file in files
        ]

    def ignored(self, rules: Mapping[str, bytes], paths: Iterable[str]) -> set[str]:
        """The paths that the given .gitignore files exclude."""
        with tempfile.TemporaryDirectory(prefix="ownbench-") as folder:
            for name, content in rules.items():
                Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
                Path(folder, name).write_bytes(content)
            listing = b"".join(b"./" + os.fsencode(path) + b"\0" for path in paths)
            found = self.git(
                *("-c", f"core.excludesFile={os.devnull}", "check-ignore", "--no-index", "--stdin", "-z"),
                stdin=listing,
                allow=1,
                GIT_WORK_TREE=folder,
                GIT_LITERAL_PATHSPECS="0",
            )
        return {os.fsdecode(path)[2:] for path in found.split(b"\0") if path}

    def archive(self, tree: str) -> bytes:
        return self.git("-c", "tar.umask=022", "archive", "--format=tar", tree)

    def pack(self, trees: Sequence[str]) -> bytes:
        """The objects of some trees, for a store on another machine."""
        return self.git("pack-objects", "--revs", "--stdout", "--quiet", stdin="\n".join([*trees, ""]).encode())

    def unpack(self, pack: bytes) -> None:
        self.git("index-pack", "--stdin", stdin=pack)


@dataclass(frozen=True)
class Tree:
    """The files of one git tree, read-only."""

    store: GitStore
    id: str

    @property
    def entries(self) -> Mapping[str, Entry]:
        return self.store.entries(self.id)

    def __contains__(self, path: str) -> bool:
        return path in self.entries

    def __iter__(self) -> Iterator[str]:
        return iter(self.entries)

    def read(self, path: str) -> bytes | None:
        entry = self.entries.get(path)
        return self.store.read(entry.blob) if entry and entry.mode != SUBMODULE else None

    def text(self, path: str) -> str:
        """A file as text; empty if it is missing."""
        return (self.read(path) or b"").decode("utf-8-sig", errors="replace")
