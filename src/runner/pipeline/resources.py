"""What the runs of one command share: the pool of workers, sandboxes, git stores and task sets."""

import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from runner.config.root import Config
from runner.environments.factory import EnvironmentFactory, TreePacker
from runner.executors.base import Pool
from runner.pipeline.task_sets import make_task_set
from runner.records import TaskSet, digest
from runner.reporting.terminal.funnel import print_funnel
from runner.reporting.terminal.progress import notice
from runner.sandbox.auto import AutoSandbox
from runner.sandbox.base import Sandbox
from runner.storage.git import GitStore
from runner.storage.home import Home
from runner.tasks.sources.origins import Origin
from runner.tasks.versions import load_version, save_version
from runner.toolchains.base import Toolchain

logger = logging.getLogger(__name__)


class SharedResources:
    """Makes each thing once, however many runs ask for it."""

    def __init__(self, home: Home, pool: Pool, toolchains: Mapping[str, Toolchain]) -> None:
        self.home = home
        self.pool = pool
        self.sandboxes: dict[str, Sandbox] = {}
        self.saved_versions: dict[str, str] = {}  # of the task sets made, by store
        self._toolchains = toolchains
        self._shared_stores: dict[str, TreePacker] = {}
        self._task_sets: dict[str, TaskSet] = {}

    def environments(self, config: Config, origin: Origin, model_code: bool) -> EnvironmentFactory:
        """`model_code` says whether code that a model wrote will run, which needs a contained sandbox."""
        key = digest(type(config.sandbox), config.sandbox, model_code)
        if key not in self.sandboxes:
            self.sandboxes[key] = _working_sandbox(config, model_code)
            logger.info("Sandbox: %s", self.sandboxes[key].name)
        if origin.store not in self._shared_stores:
            self._shared_stores[origin.store] = self.pool.share(GitStore(self.home, origin.store))
        return EnvironmentFactory(
            driver_home=self.home.path,
            store_name=origin.store,
            sandbox=self.sandboxes[key],
            toolchains=self._toolchains,
            limits=config.limits,
            driver_store=self._shared_stores[origin.store],
            private_folders=origin.private,
            reuse_verdicts=config.reuse_verdicts,
        )

    def task_set(
        self,
        config: Config,
        origin: Origin,
        environments: EnvironmentFactory,
        announce: bool = False,
        try_again: bool = False,
    ) -> TaskSet:
        """With `announce`, a line on a new set is printed. `try_again` is the `Validator`'s."""
        key = digest(origin, config.task_settings(), config.only, environments.sandbox)
        if key in self._task_sets:
            return self._task_sets[key]
        if config.tasks.version:
            task_set = load_version(self.home, origin.store, config.tasks.version)
        else:
            task_set = make_task_set(config, origin, environments, self.pool, try_again)
            if task_set.tasks and not config.only:
                self.saved_versions[origin.store] = save_version(self.home, task_set)
        if announce:
            print_funnel(task_set, brief=bool(task_set.tasks))
        self._task_sets[key] = task_set
        return task_set


@contextmanager
def shared_resources(config: Config, toolchains: Mapping[str, Toolchain]) -> Iterator[SharedResources]:
    home = config.open_home()
    resources = None
    try:
        with home.in_use(), config.executor.start(config.workers) as pool:
            resources = SharedResources(home, pool, toolchains)
            yield resources
    finally:
        if resources:  # only now, when no job is running
            for sandbox in resources.sandboxes.values():
                sandbox.sweep()


def _working_sandbox(config: Config, model_code: bool) -> Sandbox:
    if not isinstance(config.sandbox, AutoSandbox):
        config.sandbox.check()
        return config.sandbox
    chosen = config.sandbox.choose(model_code)
    if chosen.name == "local":
        notice("No sandbox works here, so the repository's own code runs uncontained. Model-written code will not.")
    return chosen
