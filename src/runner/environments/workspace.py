"""Where an agent works: the snapshot, in the task's environment, and nothing that knows the answer."""

import hashlib
import os
import posixpath
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace

from runner.environments.environment import TaskEnvironment
from runner.environments.testbed import Testbed
from runner.sandbox.base import Recipe
from runner.sandbox.layers import Layer
from runner.sandbox.session import MB, CommandResult
from runner.storage.git import File

UNSAFE_PATH_PARTS = {"..", ".git", ""}


def _fingerprint(file: File) -> tuple[str, bytes]:
    return file.mode, hashlib.sha256(file.data).digest()


class Workspace:
    """The snapshot in a running sandbox, for an agent to change. `overlay` files are added but never in its patch."""

    def __init__(self, testbed: Testbed, overlay: Mapping[str, bytes]) -> None:
        self.session = testbed.session
        self._testbed = testbed
        self._overlay = overlay
        self._snapshot = testbed.project.snapshot
        if overlay:
            self.session.write({path: File(data) for path, data in overlay.items()})
        testbed.commit()
        self.prepared = testbed.prepared  # a snapshot that does not build may be the very thing to mend
        self.session.define('cd "$OWNBENCH_WORK"')
        self._after_setup = {path: _fingerprint(file) for path, file in self._files().items()}

    def run(
        self,
        script: str,
        seconds: float,
        variables: Mapping[str, str] | None = None,
        cancel: threading.Event | None = None,
        keep: int = MB // 4,
    ) -> CommandResult:
        return self.session.run(script, seconds, variables, cancel, keep)

    def diff(self, ignored_files: Sequence[str] = ()) -> bytes:
        """What changed since set-up, as a patch on the snapshot. The agent's own .git plays no part."""
        files = self._files()
        edits: dict[str, File | None] = {path: None for path in self._after_setup if path not in files}
        for path, file in files.items():
            if self._after_setup.get(path) != _fingerprint(file):
                edits[path] = file
        new_paths = [path for path in edits if path not in self._snapshot]
        left_out = self._unwanted(new_paths, ignored_files) | self._overlay.keys()
        kept = {path: edit for path, edit in edits.items() if path not in left_out}
        store = self._snapshot.store
        return store.diff(self._snapshot.id, store.edit(self._snapshot.id, kept))

    def _unwanted(self, new_paths: Sequence[str], ignored_files: Sequence[str]) -> set[str]:
        """Those that git cannot hold, and those that the snapshot's rules or the given ones ignore."""
        snapshot = self._snapshot
        unsafe = {path for path in new_paths if UNSAFE_PATH_PARTS.intersection(path.split("/"))}
        others = [path for path in new_paths if path not in unsafe]
        if not others:
            return unsafe
        rules = {path: snapshot.read(path) or b"" for path in snapshot if posixpath.basename(path) == ".gitignore"}
        added_rules = [os.fsencode(pattern) for pattern in (*self._testbed.ignored_files, *ignored_files)]
        rules[".gitignore"] = b"\n".join([rules.get(".gitignore", b""), *added_rules])
        return unsafe | snapshot.store.ignored(rules, others)

    def _files(self) -> dict[str, File]:
        """Ignored folders can be huge, so they are not fetched, unless the snapshot tracks something of that name."""
        tracked_names = {part for path in self._snapshot for part in path.split("/")}
        skipped = [".git"]
        for pattern in self._testbed.ignored_files:
            name = pattern.rstrip("/")
            if "*" not in name and posixpath.basename(name) not in tracked_names:
                skipped.append(f".{name}" if name.startswith("/") else name)
        return self.session.read(self.session.work, self._testbed.limits.disk_mb + 64, skipped)


class WorkspaceFactory:
    """What a harness may do with a task's environment: add programs to it, and open the snapshot in it."""

    def __init__(self, env: TaskEnvironment) -> None:
        self._env = env
        self.on_host = env.project.on_host

    def install(self, recipe: Recipe) -> Layer:
        """Build a layer, such as an agent program, on the same system as the task's environment."""
        base = self._env.recipe
        return self._env.layers.get(replace(recipe, image=base.image, system_packages=base.system_packages))

    @contextmanager
    def open(self, layers: Sequence[Layer] = (), overlay: Mapping[str, bytes] | None = None) -> Iterator[Workspace]:
        with self._env.open(self._env.project.snapshot.id, layers) as testbed:
            yield Workspace(testbed, overlay or {})
