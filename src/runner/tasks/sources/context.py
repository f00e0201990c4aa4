"""What a source of tasks works with: the store, and validation that is parallel and never done twice."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import as_completed
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, NamedTuple

from runner.config.schema.environment import EnvironmentSettings
from runner.environments.factory import EnvironmentFactory
from runner.executors.base import Pool
from runner.grading.grader import VERSION
from runner.records import Dropped, Task, digest
from runner.storage.git import GitStore
from runner.storage.home import Home
from runner.tasks.selection import names_commit
from runner.tasks.sources.origins import Origin
from runner.tasks.validation.suites import PASSING_TROUBLE, Validated

Progress = Callable[[str, int], AbstractContextManager[Callable[[], None]]]


class Collected(NamedTuple):
    tasks: Sequence[Task]
    dropped: Sequence[Dropped]
    scanned: int
    head: str | None = None
    recent_changes: Sequence[Sequence[str]] = ()


class Check(NamedTuple):
    """A validation to run, unless its outcome is known."""

    key: object  # what is validated; the sandbox and the user's settings are added
    job: Callable[..., Validated]  # a module-level function, given the site and then the arguments
    arguments: Callable[[], Sequence[Any]]


@dataclass(frozen=True)
class SourceContext:
    origin: Origin
    home: Home
    store: GitStore
    environments: EnvironmentFactory
    pool: Pool
    environment: EnvironmentSettings
    gates: Mapping[str, str]
    only: Sequence[str]
    progress: Progress

    def wants(self, task_id: str, commit: str = "") -> bool:
        return not self.only or any(name == task_id or names_commit(name, commit) for name in self.only)

    def validate(self, checks: Sequence[Check]) -> tuple[list[Task], list[Dropped]]:
        cache = self.home.cache("validations")
        conditions = digest(VERSION, self.store.name, self.environments.sandbox, self.environment, dict(self.gates))
        keys = [digest(conditions, check.key) for check in checks]
        outcomes = {key: known for key in keys if (known := cache.get(key, Validated))}
        for key, outcome in self._run(
            {key: check for key, check in zip(keys, checks, strict=True) if key not in outcomes}
        ):
            outcomes[key] = outcome
            if not outcome.dropped or outcome.dropped.reason not in PASSING_TROUBLE:
                cache.put(key, outcome)
        ordered = [outcomes[key] for key in keys]
        return [one.task for one in ordered if one.task], [one.dropped for one in ordered if one.dropped]

    def _run(self, checks: Mapping[str, Check]) -> Iterator[tuple[str, Validated]]:
        if not checks:
            return
        with self.progress("Validating", len(checks)) as advance:
            futures = {
                self.pool.submit("verify", check.job, self.environments, *check.arguments()): key
                for key, check in checks.items()
            }
            for future in as_completed(futures):
                yield futures[future], future.result()
                advance()
