"""Chooses the day as of which a change's dependencies are resolved."""

import re
from datetime import UTC, datetime
from typing import NamedTuple

from runner.config.schema.environment import EnvironmentSettings
from runner.records import EnvironmentSpec
from runner.storage.git import GitError, GitStore
from runner.toolchains.base import Project, Toolchain
from runner.toolchains.file_roles import dependency_files

MOST_COMMITS_BACK = 50
DOTTED_NUMBER = re.compile(r"\d+(\.\d+)+")


class EnvironmentChoices(NamedTuple):
    shared: EnvironmentSpec  # as of the last change to the dependency files, so that many tasks share it
    wide: EnvironmentSpec  # as of the commit, with development and optional dependencies too


def undated(toolchain: str, root: str, settings: EnvironmentSettings) -> EnvironmentSpec:
    return EnvironmentSpec(toolchain=toolchain, root=root, date=settings.date or "", settings=settings)


def dated(toolchain: Toolchain, project: Project, commit: str, base_commit: str) -> EnvironmentChoices:
    store = project.tree.store
    commit_day = _commit_days(store, commit, [], 1)[0][1]
    shared_day = project.settings.date or _day_of_dependencies(toolchain, project, commit) or commit_day
    shared = project.environment.model_copy(update={"date": shared_day, "version": _last_release(store, base_commit)})
    return EnvironmentChoices(
        shared, shared.model_copy(update={"date": project.settings.date or commit_day, "wide": True})
    )


def _commit_days(store: GitStore, commit: str, paths: list[str], most: int) -> list[tuple[str, str]]:
    """The id and the day of the latest commits that changed some paths."""
    log = store.text("log", f"-{most}", "--first-parent", "--format=%H %ct", commit, "--", *paths)
    rows = [line.split() for line in log.splitlines()]
    return [(found, f"{datetime.fromtimestamp(int(seconds), UTC):%Y-%m-%d}") for found, seconds in rows]


def _day_of_dependencies(toolchain: Toolchain, project: Project, commit: str) -> str | None:
    """When they last changed. Changes that install the same things, such as version bumps, do not count."""
    store = project.tree.store
    keys = {path: toolchain.dependency_key(project.tree, path) for path in dependency_files(toolchain, project)}
    if not keys:
        return None
    day = None
    for change, its_day in _commit_days(store, commit, list(keys), MOST_COMMITS_BACK):
        if day:
            tree = store.tree(store.tree_of(change))
            if not all(path in tree and toolchain.dependency_key(tree, path) == key for path, key in keys.items()):
                break
        day = its_day
    return day


def _last_release(store: GitStore, commit: str) -> str:
    try:
        tag = store.text("describe", "--tags", "--abbrev=0", "--match=*[0-9].[0-9]*", commit)
    except GitError:
        return ""
    version = DOTTED_NUMBER.search(tag)
    return version[0] if version else ""
