"""What a source of tasks is given, and what it gives back."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from runner.config.schema.environment import EnvironmentSettings
from runner.records import Dropped
from runner.storage.git import GitStore
from runner.storage.home import Home
from runner.tasks.selection import is_named
from runner.tasks.sources.origins import Origin
from runner.tasks.stages import Candidate
from runner.toolchains.base import Toolchain


@dataclass(frozen=True)
class SourceContext:
    origin: Origin
    home: Home
    store: GitStore  # the source puts its candidates' trees here
    toolchains: Mapping[str, Toolchain]
    environment: EnvironmentSettings
    only: Sequence[str]

    def wants(self, task_id: str, commit: str | None = None) -> bool:
        return not self.only or any(is_named(task_id, commit, name) for name in self.only)


class SourceResult(NamedTuple):
    candidates: Sequence[Candidate]
    dropped: Sequence[Dropped]
    scanned: int  # changes looked at, candidates or not
    head: str | None = None  # the commit that history was read from
    # The source files of each recent change, from which areas are drawn. None: take those of the tasks' own fixes.
    recent_changes: Sequence[Sequence[str]] | None = ()
