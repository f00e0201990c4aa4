"""Dates and describes the environment of a change."""

import re
from datetime import UTC, datetime

from runner.config.schema.environment import EnvironmentSettings
from runner.records import EnvironmentSpec
from runner.storage.git import GitError, GitStore
from runner.toolchains.base import Project, Toolchain
from runner.toolchains.file_roles import dependency_files


def _changes(store: GitStore, commit: str, paths: list[str], most: int) -> list[tuple[str, str]]:
    """The commits that last changed some paths, each with its day."""
    lines = store.text("log", f"-{most}", "--first-parent", "--format=%H %ct", commit, "--", *paths).splitlines()
    return [
        (found, f"{datetime.fromtimestamp(int(seconds), UTC):%Y-%m-%d}") for found, seconds in map(str.split, lines)
    ]


def _day(store: GitStore, commit: str) -> str:
    return _changes(store, commit, [], 1)[0][1]


def _day_of_dependencies(toolchain: Toolchain, project: Project, commit: str) -> str:
    """Changes that install the same things, such as version bumps, do not count."""
    store, paths = project.tree.store, dependency_files(toolchain, project)
    keys = {path: toolchain.dependency_key(project.tree, path) for path in paths}
    (_, day), *earlier = _changes(store, commit, paths, 50) or [(commit, _day(store, commit))]
    for change, its_day in earlier:
        tree = store.tree(store.tree_of(change))
        if not paths or any(path not in tree or toolchain.dependency_key(tree, path) != keys[path] for path in paths):
            break
        day = its_day
    return day


def _version(store: GitStore, commit: str) -> str:
    try:
        tag = store.text("describe", "--tags", "--abbrev=0", "--match=*[0-9].[0-9]*", commit)
    except GitError:
        return ""
    found = re.search(r"\d+(\.\d+)+", tag)
    return found[0] if found else ""


def environments_of(
    toolchain: Toolchain, project: Project, commit: str, base_commit: str
) -> tuple[EnvironmentSpec, EnvironmentSpec]:
    """As of the last change to its dependency files, which many tasks share; and a wider one as of the commit."""
    store, settings = project.tree.store, project.settings
    shared = project.environment.model_copy(
        update={
            "date": settings.date or _day_of_dependencies(toolchain, project, commit),
            "version": _version(store, base_commit),
        }
    )
    return shared, shared.model_copy(update={"date": settings.date or _day(store, commit), "wide": True})


def undated(toolchain: str, root: str, settings: EnvironmentSettings) -> EnvironmentSpec:
    return EnvironmentSpec(toolchain=toolchain, root=root, date=settings.date or "", settings=settings)
