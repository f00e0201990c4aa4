"""What jobs need on the machine where they run, made once in each process."""

import threading
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Protocol

from runner.errors import SetupError
from runner.executors.base import node_home
from runner.records import Environment, Task, digest
from runner.sandbox.base import Sandbox
from runner.sandbox.layers import Layers
from runner.settings import Limits
from runner.storage.git import Store
from runner.storage.home import Home
from runner.toolchains.base import Project, Toolchain
from runner.toolchains.bench import Bench

_workshops: dict[str, "Workshop"] = {}
_making = threading.Lock()


class Packs(Protocol):
    def pack(self, trees: list[str]) -> bytes: ...


@dataclass(frozen=True)
class Site:
    """A workshop's description, which travels with each job."""

    home: Path
    store: str
    sandbox: Sandbox
    toolchains: Mapping[str, Toolchain]
    limits: Limits
    origin: Packs  # the driver's store
    private: tuple[str, ...] = ()
    reuse_verdicts: bool = True

    @cached_property
    def _key(self) -> str:
        return digest(
            str(self.home), self.store, self.sandbox, self.toolchains, self.limits, self.private, self.reuse_verdicts
        )

    def workshop(self) -> "Workshop":
        with _making:
            if self._key not in _workshops:
                _workshops[self._key] = Workshop(self)
            return _workshops[self._key]

    def bench(self, environment: Environment, snapshot: str, solution: str | None, *more_trees: str | None) -> Bench:
        if environment.toolchain not in self.toolchains:
            raise SetupError(f"There is no toolchain `{environment.toolchain}`. Known: {', '.join(self.toolchains)}.")
        workshop = self.workshop()
        self.fetch([snapshot, solution, *more_trees])
        trees = workshop.store.tree(solution or snapshot), workshop.store.tree(snapshot)
        project = Project(*trees, environment, self.sandbox.on_host)
        return Bench(workshop.layers, self.toolchains[environment.toolchain], project)

    def bench_of(self, task: Task) -> Bench:
        return self.bench(task.environment, task.snapshot, task.solution, task.checks)

    def fetch(self, trees: Iterable[str | None]) -> None:
        """Bring trees from the driver, where this machine lacks them."""
        store = self.workshop().store
        if missing := [tree for tree in trees if tree and store.read(tree) is None]:
            store.unpack(self.origin.pack(missing))


class Workshop:
    def __init__(self, site: Site) -> None:
        self.home = Home(node_home(site.home))
        self.store = Store(self.home, site.store)
        self.layers = Layers(site.sandbox, self.home, site.limits, site.private)
