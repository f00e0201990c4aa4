"""A private bare repository. Every tree that is tested lives in one, byte for byte."""

import hashlib
import os
import stat
import subprocess
import tempfile
import threading
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from pathlib import Path
from typing import NamedTuple

from runner.errors import InfrastructureError
from runner.storage.files import replace
from runner.storage.home import Home
from runner.storage.trees import Entry, FileChange, GitTreeObjects

REGULAR, EXECUTABLE, LINK, SUBMODULE = "100644", "100755", "120000", "160000"
# Overrides the repository's own attributes, so that nothing is converted, filtered or left out.
RAW_ATTRIBUTES = "* -text -filter -ident -export-ignore -export-subst -working-tree-encoding !eol !diff\n"
VARIABLES = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1", "GIT_LITERAL_PATHSPECS": "1", "LC_ALL": "C"}


class GitError(InfrastructureError):
    """Git refused; the message is its own."""


class File(NamedTuple):
    """A file's content and its git mode. The content of a link is its target."""

    data: bytes
    mode: str = REGULAR


class GitStore:
    """A bare repository in `home`. Threads and processes may read and write it at once."""

    def __init__(self, home: Home, name: str) -> None:
        self.home = home
        self.name = name
        self.path = home.folder("stores") / f"{name}.git"
        self._reading = threading.Lock()
        self._trees = GitTreeObjects(lambda tree: self._require(tree + "^{tree}"), partial(self._write, "tree"))
        self.entries = lru_cache(maxsize=16)(self._trees.files)
        attributes = self.path / "info/attributes"
        with home.lock(f"store-{name}"):
            if not attributes.exists():
                self.git("init", "--bare", "--quiet", "--template=")
                self.git("config", "gc.auto", "0")
                replace(attributes, RAW_ATTRIBUTES)

    def start(self, *args: str, **variables: str) -> "subprocess.Popen[bytes]":
        """A running git command, with pipes."""
        # A hook or an editor may have pointed git's variables at the user's repository.
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
        return subprocess.Popen(
            ["git", "-c", "core.quotepath=off", *args],
            cwd=variables.get("GIT_WORK_TREE", self.path.parent),
            env=inherited | VARIABLES | {"GIT_DIR": str(self.path)} | variables,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
        )

    def git(self, *args: str, stdin: bytes = b"", allow: int = 0, **variables: str) -> bytes:
        """The output of a git command. `allow` is an exit status besides 0 that is no error."""
        process = self.start(*args, **variables)
        output, errors = process.communicate(stdin)
        if process.returncode not in (0, allow):
            raise GitError(errors.decode(errors="replace").strip() or f"git {args[0]} failed")
        return output

    def text(self, *args: str, stdin: bytes = b"", **variables: str) -> str:
        return self.git(*args, stdin=stdin, allow=0, **variables).decode(errors="replace").strip()

    @cached_property
    def _cat_file(self) -> "subprocess.Popen[bytes]":
        return self.start("cat-file", "--batch")

    def read(self, name: str) -> bytes | None:
        """The content of an object, or None if the store lacks it."""
        with self._reading:
            requests, replies = self._cat_file.stdin, self._cat_file.stdout
            assert requests
            assert replies
            requests.write(name.encode() + b"\n")
            requests.flush()
            header = replies.readline().split()  # the id, the kind and the size
            if not header:
                raise GitError("git cat-file ended early")
            if header[-1] == b"missing":
                return None
            return replies.read(int(header[2]) + 1).removesuffix(b"\n")

    def _require(self, name: str) -> bytes:
        content = self.read(name)
        if content is None:
            raise GitError(f"{name} is not in the repository")
        return content

    def tree_of(self, commit: str) -> str:
        return self._require(commit).split(maxsplit=2)[1].decode()  # a commit starts with `tree ID`

    def tree(self, tree_id: str) -> "Tree":
        return Tree(self, tree_id)

    def changes(self, before: str, after: str) -> list[FileChange]:
        return self._trees.changes(before, after)

    def diff(self, before: str, after: str, paths: Sequence[str] | None = None, context: int = 3) -> bytes:
        """A patch that `git apply` accepts, of all paths or of the given ones."""
        if paths is not None and not paths:
            return b""
        return self.git("diff-tree", "-r", "-p", "--binary", f"-U{context}", before, after, "--", *(paths or ()))

    def changed_lines(self, before: str, after: str) -> dict[str, int]:
        """Added plus removed lines of each changed file. A moved file counts once, under its new name."""
        fields = iter(self.git("diff-tree", "-r", "-z", "-M", "--numstat", before, after).split(b"\0")[:-1])
        counts = {}
        for field in fields:
            added, removed, path = field.split(b"\t", 2)
            if not path:  # a move: the old name and the new one follow
                next(fields)
                path = next(fields)
            is_binary = added == b"-"
            counts[os.fsdecode(path)] = 0 if is_binary else int(added) + int(removed)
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
        if not edits:
            return tree
        entries = {path: self._add(edit) if isinstance(edit, File) else edit for path, edit in edits.items()}
        return self._trees.edit(tree, entries)

    def add_files(self, files: Sequence[Path]) -> list[Entry]:
        """Store files and links from disk."""
        return [self._add(_read_from_disk(path)) for path in files]

    def _add(self, file: File) -> Entry:
        return Entry(file.mode, self._write("blob", file.data))

    def _write(self, kind: str, content: bytes) -> str:
        """Store a loose object, and return its id."""
        encoded = f"{kind} {len(content)}\0".encode() + content
        object_id = hashlib.sha1(encoded, usedforsecurity=False).hexdigest()
        path = self.path / "objects" / object_id[:2] / object_id[2:]
        if not path.exists():
            replace(path, zlib.compress(encoded, level=1))
        return object_id

    def ignored(self, rules: Mapping[str, bytes], paths: Iterable[str]) -> set[str]:
        """The paths that the given .gitignore files exclude."""
        with tempfile.TemporaryDirectory(prefix="ownbench-") as folder:
            for name, content in rules.items():
                replace(Path(folder, name), content)
            listing = b"".join(b"./" + os.fsencode(path) + b"\0" for path in paths)
            command = ("-c", f"core.excludesFile={os.devnull}", "check-ignore", "--no-index", "--stdin", "-z")
            found = self.git(*command, stdin=listing, allow=1, GIT_WORK_TREE=folder, GIT_LITERAL_PATHSPECS="0")
        return {os.fsdecode(path).removeprefix("./") for path in found.split(b"\0") if path}

    def archive(self, tree: str) -> bytes:
        return self.git("-c", "tar.umask=022", "archive", "--format=tar", tree)

    def pack(self, trees: Sequence[str]) -> bytes:
        """The objects of some trees, for a store on another machine."""
        listing = "".join(f"{tree}\n" for tree in trees)
        return self.git("pack-objects", "--revs", "--stdout", "--quiet", stdin=listing.encode())

    def unpack(self, pack: bytes) -> None:
        self.git("index-pack", "--stdin", stdin=pack)


def _read_from_disk(path: Path) -> File:
    if path.is_symlink():
        return File(os.fsencode(path.readlink()), LINK)
    try:
        return File(path.read_bytes(), EXECUTABLE if path.stat().st_mode & stat.S_IXUSR else REGULAR)
    except OSError as error:
        raise GitError(f"Cannot read {path}: {error.strerror}.") from None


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
        if entry is None or entry.mode == SUBMODULE:
            return None
        return self.store.read(entry.blob)

    def search(self, pattern: str) -> list[str]:
        """The text files in which an extended regular expression matches."""
        found = self.store.git("grep", "-IlzE", "-e", pattern, self.id, allow=1).split(b"\0")[:-1]
        return [os.fsdecode(name).removeprefix(f"{self.id}:") for name in found]

    def under(self, folder: str) -> list[str]:
        return [path for path in self if not folder or path.startswith(f"{folder}/")]

    def text(self, path: str) -> str:
        """A file as text; empty if it is missing."""
        return (self.read(path) or b"").decode("utf-8-sig", errors="replace")
