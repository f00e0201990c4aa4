"""Gets a job its tasks: finds their source, validates what is new, curates and selects."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

from runner.config.root import Config
from runner.environments.factory import EnvironmentFactory
from runner.errors import SetupError
from runner.executors.base import Pool
from runner.grading.grader import Grader
from runner.records import Task, TaskSet, digest
from runner.reporting.terminal.progress import notice, progress
from runner.sandbox.auto import AutoSandbox
from runner.sandbox.base import Sandbox
from runner.storage.git import GitStore
from runner.storage.home import Home
from runner.storage.journal import Journal
from runner.tasks.curation import CurationContext, curate
from runner.tasks.sources.context import SourceContext
from runner.tasks.sources.origins import Origin
from runner.tasks.versions import load_version, save_version
from runner.toolchains.base import Toolchain


def runs_model_code(config: Config) -> bool:
    return config.model.id not in ("reference", "noop") and not config.model.sample


def choose_sandbox(config: Config, model_code: bool) -> Sandbox:
    if not isinstance(config.sandbox, AutoSandbox):
        config.sandbox.check()
        return config.sandbox
    chosen = config.sandbox.choose(model_code)
    if chosen.name == "local":
        notice("No sandbox works here, so the repository's own code runs uncontained. Model-written code will not.")
    return chosen


def _fails(environments: EnvironmentFactory, task: Task, tree: str) -> bool:
    environments.fetch([tree])
    return Grader(environments, task).judge(tree).outcome == "fail"


@dataclass
class SharedResources:
    """Sites and task sets, each made once for all the jobs of a sweep."""

    home: Home
    pool: Pool
    toolchains: Mapping[str, Toolchain]
    sandboxes: dict[str, Sandbox] = field(default_factory=dict)
    _stores: dict[str, tuple[GitStore, GitStore]] = field(default_factory=dict)
    _task_sets: dict[str, TaskSet] = field(default_factory=dict)
    versions: dict[str, str] = field(default_factory=dict)  # by store
    _shown: set[int] = field(default_factory=set)

    def first_sight_of(self, task_set: TaskSet) -> bool:
        new = id(task_set) not in self._shown
        self._shown.add(id(task_set))
        return new

    def environments(self, config: Config, origin: Origin, model_code: bool) -> EnvironmentFactory:
        key = digest(type(config.sandbox), config.sandbox, model_code)
        if key not in self.sandboxes:
            self.sandboxes[key] = choose_sandbox(config, model_code)
        shared = self._store(origin)[1]
        sandbox = self.sandboxes[key]
        return EnvironmentFactory(
            self.home.path,
            origin.store,
            sandbox,
            self.toolchains,
            config.limits,
            shared,
            origin.private,
            config.reuse_verdicts,
        )

    def store(self, origin: Origin) -> GitStore:
        return self._store(origin)[0]

    def _store(self, origin: Origin) -> tuple[GitStore, GitStore]:
        if origin.store not in self._stores:
            store = GitStore(self.home, origin.store)
            self._stores[origin.store] = store, self.pool.share(store)
        return self._stores[origin.store]

    def task_set(self, config: Config, origin: Origin, environments: EnvironmentFactory) -> TaskSet:
        key = digest(origin, config.task_settings(), config.only, environments.sandbox)
        if key not in self._task_sets:
            if config.tasks.version:
                self._task_sets[key] = load_version(self.home, origin.store, config.tasks.version)
            else:
                self._task_sets[key] = self._make(config, origin, environments)
        return self._task_sets[key]

    def _make(self, config: Config, origin: Origin, environments: EnvironmentFactory) -> TaskSet:
        store = self.store(origin)
        collector = SourceContext(
            origin, self.home, store, environments, self.pool, config.environment, config.gates, config.only, progress
        )
        found = config.tasks.collect(collector)
        context = CurationContext(
            store=store,
            home=self.home,
            head=found.head,
            remote_url=origin.remote_url,
            folder=origin.folder,
            recent_changes=found.recent_changes,
            notices=notice,
            fails=partial(self._fail_each, environments),
            ask=self._rewriter(config),
            partial=bool(config.only),
        )
        raw = TaskSet(
            repository=origin.name,
            store=origin.store,
            tasks=tuple(found.tasks),
            dropped=tuple(found.dropped),
            scanned=found.scanned,
        )
        task_set = curate(raw, config.tasks, context).model_copy(update={"made_with": config.task_settings()})
        if task_set.tasks and not config.only:
            self.versions[origin.store] = save_version(self.home, task_set)
        return task_set

    def _fail_each(self, environments: EnvironmentFactory, trees: Sequence[tuple[Task, str]]) -> list[bool]:
        futures = [self.pool.submit("verify", _fails, environments, task, tree) for task, tree in trees]
        with progress("Measuring sharpness", len(futures)) as advance:
            for future in futures:
                future.add_done_callback(lambda _: advance())
            return [future.result() for future in futures]

    def _rewriter(self, config: Config) -> Callable[[str, str], str] | None:
        if not config.tasks.rewrite_model:
            return None
        from runner.config.schema.model import ModelSettings
        from runner.providers import client, preflight
        from runner.providers.accounting.ledger import Ledger, TrialLimitReached

        same = config.model.id == config.tasks.rewrite_model
        model = config.model if same else ModelSettings(id=config.tasks.rewrite_model)
        if not model.needs_provider:
            raise SetupError(f"tasks.rewrite_model={model.id} is no `provider/id`.")
        preflight.check(model, config.pricing, config.limits, need_key=True)
        ledger, journal = Ledger(config.limits), Journal(self.home.folder("task-sets") / "rewriting.jsonl")

        def ask(system: str, prompt: str) -> str:
            account = ledger.account(("statement", 0), journal.append, model, config.pricing)
            try:
                return client.complete(model, account, config.limits, system, prompt)
            except TrialLimitReached as reached:
                raise SetupError(f"limits.{reached.limit} is too small to rewrite a statement.") from None
            finally:
                account.close()

        return ask
