"""Candidates from a file of SWE-bench instances."""

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from runner.environments.dating import undated
from runner.errors import SetupError
from runner.grading.applying import apply_patch
from runner.grading.diffs import PatchError
from runner.storage.files import read_json_rows
from runner.storage.git import GitStore
from runner.tasks.drop_reasons import DropError, DropReason
from runner.tasks.mining.classifier import ChangeClassifier
from runner.tasks.mining.repository import Repository, TreeResolver
from runner.tasks.sources.context import SourceContext, SourceResult
from runner.tasks.stages import Candidate
from runner.toolchains.file_roles import FileRoles, as_pattern

REQUIRED_FIELDS = ("instance_id", "base_commit", "problem_statement", "patch", "test_patch")
INSTANCE_ID = re.compile(r"\w[^/]*")
COMMIT_ID = re.compile(r"[0-9a-f]{7,40}")
GITHUB_NAME = re.compile(r"\w[\w.-]*/[\w.-]+")


class Instance(NamedTuple):
    """One row of a SWE-bench file."""

    id: str
    base_commit: str
    statement: str
    patch: str
    test_patch: str
    repository: str
    targets: tuple[str, ...]


def collect_instances(context: SourceContext, path: Path) -> SourceResult:
    instances = _read_instances(path)
    classifier = ChangeClassifier(context.store, context.toolchains, context.environment)
    trees_by_location: dict[str, TreeResolver] = {}
    candidates, dropped = [], []
    for instance in instances:
        if not context.wants(instance.id):
            continue
        location = context.origin.location or _github_url(instance, path)
        if location not in trees_by_location:
            repository = Repository.find(location)
            repository.copy_branches_into(context.home, context.store)
            trees_by_location[location] = TreeResolver(repository, context.store, context.home)
        try:
            candidates.append(_candidate(context, classifier, trees_by_location[location], instance))
        except DropError as drop:
            dropped.append(drop.record(instance.id))
    return SourceResult(candidates, dropped, len(instances), recent_changes=None)


def _read_instances(path: Path) -> list[Instance]:
    by_id: dict[str, Instance] = {}
    for number, row in enumerate(read_json_rows(path), 1):
        instance = _instance(row, f"{path}: instance {number}")
        if by_id.setdefault(instance.id, instance) != instance:
            raise SetupError(f"{path} has two instances called {instance.id}.")
    return list(by_id.values())


def _instance(row: Mapping[str, Any], where: str) -> Instance:
    missing = [name for name in REQUIRED_FIELDS if not isinstance(row.get(name), str) or not row[name].strip()]
    if missing:
        raise SetupError(f"{where} needs {', '.join(missing)}, as text.")
    listed = row.get("FAIL_TO_PASS") or []
    try:
        targets = sorted(set(json.loads(listed) if isinstance(listed, str) else listed))
    except (ValueError, TypeError):
        raise SetupError(f"{where}: FAIL_TO_PASS should be a list of tests.") from None
    instance = Instance(
        id=row["instance_id"].strip(),
        base_commit=row["base_commit"].strip(),
        statement=row["problem_statement"].strip(),
        patch=row["patch"],
        test_patch=row["test_patch"],
        repository=str(row.get("repo", "")),
        targets=tuple(targets),
    )
    if not INSTANCE_ID.fullmatch(instance.id) or not COMMIT_ID.fullmatch(instance.base_commit):
        raise SetupError(f"{where} needs a name as its instance_id, and a hash as its base_commit.")
    return instance


def _github_url(instance: Instance, path: Path) -> str:
    if not GITHUB_NAME.fullmatch(instance.repository):
        raise SetupError(f"{path}: the repo of {instance.id} is no owner/name on GitHub. Give a clone with repo=PATH.")
    return f"https://github.com/{instance.repository}.git"


def _candidate(
    context: SourceContext, classifier: ChangeClassifier, trees: TreeResolver, instance: Instance
) -> Candidate:
    store = context.store
    if store.read(f"{instance.base_commit}^{{commit}}") is None:
        raise DropError(DropReason.NO_COMMIT, f"The repository lacks its base commit, {instance.base_commit[:10]}.")
    snapshot = trees.tree_of(instance.base_commit)
    fixed = _applied(store, snapshot, "patch", instance.patch)
    solution = _applied(store, fixed, "test_patch", instance.test_patch)
    project = classifier.project_of(solution, classifier.tests(store.changes(snapshot, solution)))
    if not project:
        raise DropError(DropReason.NO_TOOLCHAIN, "No toolchain recognises its tests. See environment.test.")
    # The publisher knows a helper of the tests for one, even where the project ships it.
    roles = FileRoles(context.toolchains[project.toolchain], context.environment, store.tree(solution))
    only_for_tests = _changed(store, fixed, solution) - _changed(store, snapshot, fixed)
    helpers = [as_pattern(path) for path in sorted(only_for_tests) if roles.role(path) in ("source", "docs")]
    settings = context.environment.model_copy(update={"tests": (*context.environment.tests, *helpers)})
    return Candidate(
        id=instance.id,
        source="swebench",
        snapshot=snapshot,
        solution=solution,
        environment=undated(project.toolchain, project.root, settings),
        base_commit=instance.base_commit,
        statement=instance.statement,
        published_targets=instance.targets,
    )


def _applied(store: GitStore, tree: str, field: str, patch: str) -> str:
    try:
        return apply_patch(store, tree, patch.encode(errors="surrogateescape"))[0]
    except PatchError as error:
        raise DropError(DropReason.SOLUTION_REJECTED, f"Its {field} does not apply: {error}") from None


def _changed(store: GitStore, before: str, after: str) -> set[str]:
    return {change.path for change in store.changes(before, after)}
