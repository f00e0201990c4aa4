"""Copies the user's repository into a store. The repository itself is only ever read."""

import os
import re
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from runner.errors import SetupError
from runner.records import digest
from runner.storage.git import SUBMODULE, File, GitError, GitStore
from runner.storage.home import Home
from runner.storage.trees import Entry

URL = re.compile(r"[a-z][a-z+]*://|[\w.-]+@[\w.-]+:")
# A hook or an editor sets these to its own repository, which need not be the one meant.
REPOSITORY_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_COMMON_DIR", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY")
LFS_POINTER = re.compile(rb"version https://git-lfs\S+\noid sha256:([0-9a-f]{64})\n")


def public_url(url: str) -> str:
    """Without a user or a password."""
    return re.sub(r"(?<=://)[^/@\s]+@", "", url)


@dataclass(frozen=True)
class Repository:
    """The user's repository, on this machine or at a URL."""

    location: str  # a checkout's top folder, a bare repository, or a URL
    git_folder: Path | None  # None for a URL
    remote_url: str | None  # that of `origin`
    subfolder: str = ""  # where in the checkout the user pointed

    @classmethod
    def find(cls, location: str) -> "Repository":
        if URL.match(location):
            return cls(location, None, public_url(location))
        folder = Path(location).expanduser().resolve()
        if not folder.is_dir():
            raise SetupError(f"repo: there is no folder {location}.")
        try:
            found = _users_git(folder, "rev-parse", "--path-format=absolute", "--git-common-dir", "--show-prefix")
        except GitError as error:
            if "not a git repository" in str(error):
                raise SetupError(f"repo: {location} is not in a git repository.") from None
            raise SetupError(f"repo: git cannot read {location}: {error}") from None
        git_folder, _, subfolder = found.partition("\n")
        try:
            top = _users_git(folder, "rev-parse", "--show-toplevel")
        except GitError:  # a bare repository, or the inside of .git
            top = git_folder.removesuffix("/.git")
        origin = _users_git(folder, "config", "--local", "--default=", "--get", "remote.origin.url")
        return cls(top, Path(git_folder), public_url(origin) or None, subfolder.rstrip("/"))

    @property
    def name(self) -> str:
        """The origin's name where there is one, so that colleagues' clones agree."""
        named = self.remote_url if self.remote_url and URL.match(self.remote_url) else self.location
        return re.split(r"[/:]", named.rstrip("/").removesuffix(".git").rstrip("/"))[-1] or "repository"

    def copy_into(self, home: Home, store: GitStore, ref: str) -> str:
        """Returns the commit that `ref` names."""
        with _fetching(home, store):
            head = self._local_commit(ref)
            was_shallow = (store.path / "shallow").exists()  # the user may have fetched more history since
            if not head or was_shallow or not (store.path / f"refs/kept/{head}").exists():
                deepen = ["--unshallow"] if was_shallow else []
                _fetch(store, self.location, [f"+{head or ref}:refs/incoming", "+refs/tags/*:refs/tags/*"], *deepen)
                head = store.text("rev-parse", "refs/incoming^{commit}")
                store.git("update-ref", f"refs/kept/{head}", head)
            return head

    def copy_branches_into(self, home: Home, store: GitStore) -> None:
        kept = f"refs/sources/{digest(public_url(self.location))}"
        branches = [f"+refs/{kind}/*:{kept}/{kind}/*" for kind in ("heads", "remotes")]
        with _fetching(home, store):
            _fetch(store, self.location, [f"+HEAD:{kept}/HEAD", *branches, "+refs/tags/*:refs/tags/*"])

    def _local_commit(self, ref: str) -> str | None:
        if not self.git_folder:
            return None
        try:
            return _users_git(Path(self.location), "rev-parse", "--verify", "--end-of-options", f"{ref}^{{commit}}")
        except GitError:
            raise SetupError(f"Cannot read {ref} of {self.location}: it has no such commit.") from None


@contextmanager
def _fetching(home: Home, store: GitStore) -> Iterator[None]:
    with home.lock(f"fetch-{store.name}"):
        for stale in [*store.path.glob("*.lock"), *store.path.glob("refs/**/*.lock")]:
            stale.unlink()  # left by a fetch that was killed
        yield


def _users_git(folder: Path, *arguments: str) -> str:
    """Unlike a store's own commands, these keep the user's git settings, which hold their credentials."""
    variables = {name: value for name, value in os.environ.items() if name not in REPOSITORY_VARIABLES}
    variables |= {"GIT_TERMINAL_PROMPT": "0", "LC_ALL": "C"}
    done = subprocess.run(["git", *arguments], cwd=folder, env=variables, stdin=subprocess.DEVNULL, capture_output=True)
    if done.returncode:
        raise GitError(done.stderr.decode(errors="replace").strip())
    return os.fsdecode(done.stdout).removesuffix("\n")


def _fetch(store: GitStore, location: str, refspecs: list[str], *options: str) -> None:
    command = [f"--git-dir={store.path}", "-c", "gc.auto=0", "-c", "maintenance.auto=false"]
    command += ["-c", "fetch.unpackLimit=1", "-c", f"core.hooksPath={os.devnull}"]
    command += ["fetch", "--quiet", "--no-tags", "--update-shallow", "--no-recurse-submodules", "--no-write-fetch-head"]
    try:
        _users_git(store.path, *command, *options, "--", location, *refspecs)
    except GitError as error:
        raise SetupError(f"Cannot fetch {public_url(location)}: {public_url(str(error))}") from None


class TreeResolver:
    """Trees as a checkout would have them: with submodules' files, and with LFS files in place of their pointers."""

    def __init__(self, repository: Repository, store: GitStore, home: Home) -> None:
        self._repository = repository
        self._store = store
        self._home = home
        self._fetched_submodules = False

    def tree_of(self, commit: str) -> str:
        store = self._store
        tree = store.tree_of(commit)
        has_submodules = store.read(f"{tree}:.gitmodules") is not None
        if not has_submodules and b"filter=lfs" not in (store.read(f"{tree}:.gitattributes") or b""):
            return tree
        edits: dict[str, Entry | File | None] = {}
        for path, entry in store.entries(tree).items():
            if entry.mode == SUBMODULE and self._has_commit(entry.blob):
                inner = store.entries(self.tree_of(entry.blob))
                edits[path] = None
                edits |= {f"{path}/{name}": file for name, file in inner.items()}
        return store.edit(tree, edits | self._large_files(tree))

    def _has_commit(self, commit: str) -> bool:
        if self._store.read(commit) is None and not self._fetched_submodules:
            self._fetch_submodules()
        return self._store.read(commit) is not None

    def _fetch_submodules(self) -> None:
        """They come from the user's checkout, where `git submodule update --init` put them."""
        self._fetched_submodules = True
        if not self._repository.git_folder:
            return
        with _fetching(self._home, self._store):
            for head in self._repository.git_folder.glob("modules/**/HEAD"):
                if (head.parent / "objects").is_dir():
                    kept = f"refs/modules/{digest(str(head.parent))}"
                    _fetch(self._store, str(head.parent), [f"+HEAD:{kept}/HEAD", f"+refs/*:{kept}/refs/*"])

    def _large_files(self, tree_id: str) -> dict[str, Entry | File | None]:
        if not self._repository.git_folder:
            return {}
        tree = self._store.tree(tree_id)
        found: dict[str, Entry | File | None] = {}
        for name in self._store.git("grep", "-lzI", "-e", "^oid sha256:", tree_id, allow=1).split(b"\0")[:-1]:
            path = os.fsdecode(name).removeprefix(f"{tree_id}:")
            pointer = LFS_POINTER.match(tree.read(path) or b"")
            if not pointer:
                continue
            oid = pointer[1].decode()
            file = self._repository.git_folder / "lfs/objects" / oid[:2] / oid[2:4] / oid
            if file.is_file():
                found[path] = File(file.read_bytes(), tree.entries[path].mode)
        return found
