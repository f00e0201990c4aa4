"""Reading a fix takes git and a parser, so it is put off until needed, and what comes of it is cached."""

from collections.abc import Callable
from functools import cached_property
from typing import TypeVar

from runner.records import Record, digest
from runner.storage.git import GitStore
from runner.storage.home import Home
from runner.tasks.audit.names import NeededName, needed_names
from runner.tasks.code_digest import code_digest
from runner.tasks.parsing.fix import Fix
from runner.tasks.stages import FixFiles

Finding = TypeVar("Finding", bound=Record)
RULES = ("tasks/audit", "tasks/parsing", "tasks/statements", "tasks/trackers")


class CachedFix:
    """One candidate's fix, shared by the writing of its statement and its audit."""

    def __init__(self, files: FixFiles, store: GitStore, home: Home) -> None:
        self.files = files
        self._store = store
        self._cache = home.cache("audit")

    @cached_property
    def parsed(self) -> Fix:
        return Fix(self.files, self._store)

    @cached_property
    def needed_names(self) -> list[NeededName]:
        return needed_names(self.parsed)

    def cached(self, kind: type[Finding], make: Callable[[], Finding], *inputs: object) -> Finding:
        """`inputs` are all that `make` reads besides the fix."""
        key = digest(code_digest(*RULES), kind.__name__, self.files, *inputs)
        finding = self._cache.get(key, kind)
        if finding is None:
            finding = make()
            self._cache.put(key, finding)
        return finding
