"""Picks the changes that could become tasks: those that alter both source and tests."""

import re
from collections.abc import Mapping, Sequence
from itertools import chain
from typing import NamedTuple

from runner.config.schema.environment import EnvironmentSettings
from runner.errors import SetupError
from runner.records import Change, Dropped, Record, digest
from runner.storage.git import GitStore
from runner.storage.trees import FileChange
from runner.tasks.mining.history import Commit, History
from runner.toolchains.base import Toolchain
from runner.toolchains.file_roles import FileRoles

COMMAND = "command"
MOST_FILES = 500
DATA = re.compile(r"(data|fixtures?|snapshots?|expected|golden)_*/|\.(txt|json|ya?ml|csv|xml|sql|snap)$")


class Candidate(Record):
    id: str
    change: Change
    toolchain: str
    root: str


class Scan(Record):
    candidates: tuple[Candidate, ...]
    dropped: tuple[Dropped, ...]
    scanned: int
    source_paths: tuple[tuple[str, ...], ...]  # of every change, candidate or not


class Place(NamedTuple):
    toolchain: str
    root: str


def task_id(commit: str) -> str:
    """Opaque, so that it leads nobody to the fix. The letter keeps spreadsheets from making a number of it."""
    return f"t{digest('task', commit)[:9]}"


class Classifier:
    def __init__(self, store: GitStore, toolchains: Mapping[str, Toolchain], settings: EnvironmentSettings) -> None:
        forced = settings.toolchain or (COMMAND if settings.test and settings.install else None)
        if forced and forced not in toolchains:
            raise SetupError(f"environment.toolchain: there is no `{forced}`. Known: {', '.join(toolchains)}.")
        if forced == COMMAND and not settings.test:
            raise SetupError("environment.toolchain=command needs environment.test, the command that runs the tests.")
        names = [forced] if forced else [name for name in toolchains if name != COMMAND]
        names += [COMMAND] if settings.test and not forced else []
        self._store, self._settings = store, settings
        self._toolchains = {name: toolchains[name] for name in names}
        self._layouts = {name: FileRoles(toolchain, settings) for name, toolchain in self._toolchains.items()}
        self._is_source: dict[str, bool] = {}

    def source_paths(self, files: Sequence[FileChange]) -> tuple[str, ...]:
        for path, _, _ in files:
            if path not in self._is_source:
                self._is_source[path] = all(
                    layout.role(path) in ("source", "mixed") for layout in self._layouts.values()
                )
        return tuple(file.path for file in files if self._is_source[file.path])

    def tests(self, files: Sequence[FileChange]) -> list[tuple[str, str]]:
        """(toolchain, path) of each changed test, those that can be run first."""
        found = [
            (layout.test_change(self._store, file), name, file.path)
            for name, layout in self._layouts.items()
            for file in files
        ]
        return [(name, path) for role in ("test", "support") for kind, name, path in found if kind == role]

    def project_of(self, tree: str, tests: Sequence[tuple[str, str]]) -> Place | None:
        files, settings = self._store.tree(tree), self._settings
        # The user's test command is written for one folder, so only a project there lends it an environment.
        given = (settings.root or "") if settings.test else settings.root
        # Test data belongs to no language, so failing the changed files, any test in the tree tells the project.
        any_tests = (
            (name, path) for name, layout in self._layouts.items() for path in files if layout.role(path) == "test"
        )
        for name, path in chain(tests, any_tests if all(DATA.search(path) for _, path in tests) else ()):
            root = self._toolchains[name].root(files, path)
            if root is not None and (not settings.test or root == given or name in (COMMAND, settings.toolchain)):
                return Place(name, root if given is None else given)
        return None


def scan(store: GitStore, history: History, classifier: Classifier, within: str) -> Scan:
    candidates: list[Candidate] = []
    dropped: list[Dropped] = []
    source_paths = []
    edits_seen: dict[str, str] = {}
    for commit in history:
        files = [file for file in commit.files if file.path.startswith(within)]
        source_paths.append(sources := classifier.source_paths(files))
        if not (sources and commit.parents and (tests := classifier.tests(files))):
            continue
        project = classifier.project_of(store.tree_of(commit.id), tests) if len(files) <= MOST_FILES else None
        problem = _unusable(history, commit, len(files), project)
        if not problem and (twin := edits_seen.setdefault(_edits(store, commit, sources), commit.id)) != commit.id:
            problem = "duplicate", f"The same fix as {twin[:10]}."
        if problem:
            dropped.append(Dropped(commit=commit.id, reason=problem[0], detail=problem[1], title=commit.subject))
        elif project:
            candidates.append(Candidate(id=task_id(commit.id), change=history.change(commit), **project._asdict()))
    return Scan(
        candidates=tuple(candidates),
        dropped=tuple(dropped),
        scanned=len(source_paths),
        source_paths=tuple(source_paths),
    )


def _unusable(history: History, commit: Commit, files: int, project: Place | None) -> tuple[str, str] | None:
    if undone_by := history.reverted_by(commit):
        return "reverted", f"Undone by {undone_by[:10]}."
    if history.reverts(commit):
        return "revert", "It only undoes an earlier change."
    if files > MOST_FILES:
        return "too_large", f"It changes {files} files; the limit is {MOST_FILES}."
    return None if project else ("no_toolchain", "No toolchain recognises the project that holds its tests.")


def _edits(store: GitStore, commit: Commit, sources: Sequence[str]) -> str:
    """Equal for a fix and its cherry-pick."""
    lines = store.diff(commit.parents[0], commit.id, sources, context=0).splitlines()
    return digest([line for line in lines if not line.startswith((b"@@", b"index "))])
