"""Gives a job its task's environment, on whichever machine the job runs."""

import threading
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, Protocol

from runner.config.schema.limits import Limits
from runner.environments.environment import TaskEnvironment
from runner.errors import SetupError
from runner.executors.base import node_home
from runner.records import EnvironmentSpec, Task, digest
from runner.sandbox.base import Sandbox
from runner.sandbox.layers import LayerCache
from runner.storage.git import GitStore
from runner.storage.home import Home
from runner.toolchains.base import Project, Toolchain


class TreePacker(Protocol):
    def pack(self, trees: list[str]) -> bytes: ...


class _LocalState(NamedTuple):
    home: Home
    store: GitStore
    layers: LayerCache


_local_states: dict[str, _LocalState] = {}
_local_states_lock = threading.Lock()


@dataclass(frozen=True)
class EnvironmentFactory:
    """It is pickled with each job. The git store and the layer cache are opened once in each process."""

    driver_home: Path
    store_name: str
    sandbox: Sandbox
    toolchains: Mapping[str, Toolchain]
    limits: Limits
    driver_store: TreePacker
    private_folders: tuple[str, ...] = ()  # on the host; they hold the answers, so no sandbox may see them
    reuse_verdicts: bool = True

    @property
    def home(self) -> Home:
        return self._local_state().home

    @property
    def store(self) -> GitStore:
        return self._local_state().store

    @property
    def layers(self) -> LayerCache:
        return self._local_state().layers

    def for_task(self, task: Task) -> TaskEnvironment:
        self.fetch([task.checks])
        return self.for_trees(task.environment, task.snapshot, task.solution)

    def for_trees(self, spec: EnvironmentSpec, snapshot: str, solution: str | None) -> TaskEnvironment:
        if spec.toolchain not in self.toolchains:
            raise SetupError(f"There is no toolchain `{spec.toolchain}`. Known: {', '.join(self.toolchains)}.")
        self.fetch([snapshot, solution])
        project = Project(self.store.tree(solution or snapshot), self.store.tree(snapshot), spec, self.sandbox.on_host)
        return TaskEnvironment(self.layers, self.toolchains[spec.toolchain], project)

    def fetch(self, trees: Iterable[str | None]) -> None:
        """Bring from the driver those trees that this machine lacks."""
        missing = [tree for tree in trees if tree and self.store.read(tree) is None]
        if missing:
            self.store.unpack(self.driver_store.pack(missing))

    @cached_property
    def _key(self) -> str:
        sandbox = type(self.sandbox), self.sandbox
        return digest(str(self.driver_home), self.store_name, sandbox, self.limits, self.private_folders)

    def _local_state(self) -> _LocalState:
        with _local_states_lock:
            if self._key not in _local_states:
                home = Home(node_home(self.driver_home))
                layers = LayerCache(self.sandbox, home, self.limits, self.private_folders)
                _local_states[self._key] = _LocalState(home, GitStore(home, self.store_name), layers)
            return _local_states[self._key]
