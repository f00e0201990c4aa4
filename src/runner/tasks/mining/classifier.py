"""Tells which of a change's files are source and which are tests, and which project those belong to."""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from itertools import chain
from typing import NamedTuple

from runner.config.schema.environment import EnvironmentSettings
from runner.errors import SetupError
from runner.storage.git import GitStore, Tree
from runner.storage.trees import FileChange
from runner.toolchains.base import Toolchain
from runner.toolchains.file_roles import FileRoles

COMMAND = "command"  # the toolchain that runs the user's own commands
DATA_FILE = re.compile(r"(data|fixtures?|snapshots?|expected|golden)_*/|\.(txt|json|ya?ml|csv|xml|sql|snap)$")


class ProjectLocation(NamedTuple):
    toolchain: str
    root: str


class TestFile(NamedTuple):
    toolchain: str
    path: str


def _toolchains_to_try(known: Sequence[str], settings: EnvironmentSettings) -> list[str]:
    chosen = settings.toolchain
    if not chosen and settings.test and settings.install:
        chosen = COMMAND
    if not chosen:
        languages = [name for name in known if name != COMMAND]
        return [*languages, COMMAND] if settings.test else languages
    if chosen not in known:
        raise SetupError(f"environment.toolchain: there is no `{chosen}`. Known: {', '.join(known)}.")
    if chosen == COMMAND and not settings.test:
        raise SetupError("environment.toolchain=command needs environment.test, the command that runs the tests.")
    return [chosen]


class ChangeClassifier:
    """Asks every toolchain that the settings allow about the files of a change."""

    def __init__(
        self,
        store: GitStore,
        toolchains: Mapping[str, Toolchain],
        settings: EnvironmentSettings,
        newest: Tree | None = None,
    ) -> None:
        """The newest tree stands in for each change's own. Validation looks again, in that one."""
        self._store = store
        self._settings = settings
        self._toolchains = toolchains
        names = _toolchains_to_try(list(toolchains), settings)
        self._roles = {name: FileRoles(toolchains[name], settings, newest) for name in names}
        self._is_source = cache(self._every_toolchain_says_source)
        self._is_shipped = cache(self._some_toolchain_ships)

    def source_paths(self, files: Sequence[FileChange]) -> tuple[str, ...]:
        return tuple(file.path for file in files if self._is_source(file.path) or self._is_shipped(file.path))

    def _every_toolchain_says_source(self, path: str) -> bool:
        return all(roles.role(path) in ("source", "mixed") for roles in self._roles.values())

    def _some_toolchain_ships(self, path: str) -> bool:
        return any(roles.is_source_despite_its_name(path) for roles in self._roles.values())

    def tests(self, files: Sequence[FileChange]) -> list[TestFile]:
        """The changed tests: first those that can be run, then their data and helpers."""
        runnable, supporting = [], []
        for name, roles in self._roles.items():
            for file in files:
                role = roles.test_change(self._store, file)
                if role == "test":
                    runnable.append(TestFile(name, file.path))
                elif role == "support" and not self._is_shipped(file.path):
                    supporting.append(TestFile(name, file.path))
        return runnable + supporting

    def project_of(self, tree_id: str, tests: Sequence[TestFile]) -> ProjectLocation | None:
        tree = self._store.tree(tree_id)
        settings = self._settings
        # Test data belongs to no language, so failing the changed files, any test in the tree tells the project.
        only_data = all(DATA_FILE.search(test.path) for test in tests)
        for name, path in chain(tests, self._all_tests(tree) if only_data else ()):
            root = self._toolchains[name].root(tree, path)
            if root is None:
                continue
            if not settings.test:
                return ProjectLocation(name, root if settings.root is None else settings.root)
            # The user's test command is written for one folder, so only a project there lends it an environment.
            given_root = settings.root or ""
            if root == given_root or name in (COMMAND, settings.toolchain):
                return ProjectLocation(name, given_root)
        return None

    def _all_tests(self, tree: Tree) -> Iterator[TestFile]:
        for name, roles in self._roles.items():
            yield from (TestFile(name, path) for path in tree if roles.role(path) == "test")
