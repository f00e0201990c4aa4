"""Where an agent works: the snapshot, in the task's environment, and nothing that knows the answer."""

import hashlib
import os
import posixpath
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace

from runner.environments.environment import TaskEnvironment, Testbed
from runner.sandbox.base import Recipe
from runner.sandbox.layers import Layer
from runner.sandbox.session import MB, CommandResult
from runner.storage.git import File


def _fingerprint(file: File) -> tuple[str, bytes]:
    return file.mode, hashlib.sha256(file.data).digest()


class Workspace:
    def __init__(self, testbed: Testbed, overlay: Mapping[str, bytes]) -> None:
        self.session, self._env, self._overlay = testbed.session, testbed.env, overlay
        self._snapshot = testbed.env.project.snapshot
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
        files, snapshot = self._files(), self._snapshot
        edits: dict[str, File | None] = dict.fromkeys(self._after_setup.keys() - files.keys())
        edits |= {path: file for path, file in files.items() if self._after_setup.get(path) != _fingerprint(file)}
        rules = {path: snapshot.read(path) or b"" for path in snapshot if posixpath.basename(path) == ".gitignore"}
        rules[".gitignore"] = b"\n".join(
            [rules.get(".gitignore", b""), *map(os.fsencode, [*self._env.ignored_files, *ignored_files])]
        )
        new = [path for path in edits if path not in snapshot and not {"..", ".git", ""} & set(path.split("/"))]
        wanted = set(new) - snapshot.store.ignored(rules, new) if new else set()
        kept = {
            path: edit
            for path, edit in edits.items()
            if (path in snapshot or path in wanted) and path not in self._overlay
        }
        return snapshot.store.diff(snapshot.id, snapshot.store.edit(snapshot.id, kept))

    def _files(self) -> dict[str, File]:
        """Bulky litter is not even fetched, unless the snapshot tracks something of that name."""
        tracked = {part for path in self._snapshot for part in path.split("/")}
        folders = [pattern.rstrip("/") for pattern in self._env.ignored_files if "*" not in pattern]
        bulky = [
            f".{name}" if name.startswith("/") else name for name in folders if posixpath.basename(name) not in tracked
        ]
        return self.session.read(self.session.work, self._env.limits.disk_mb + 64, [".git", *bulky])


class Workspaces:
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
