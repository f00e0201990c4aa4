"""Tasks from a file of SWE-bench instances. Each is validated here, as a mined change is."""

import json
import re
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from runner.environments.dating import environments_of, undated
from runner.errors import SetupError
from runner.grading.applying import apply_patch
from runner.grading.reading import PatchError
from runner.records import Dropped, EnvironmentSpec, Task
from runner.storage.files import read_json_rows
from runner.tasks.mining.repository import Repository, TreeResolver
from runner.tasks.mining.scanning import Classifier
from runner.tasks.sources.context import Check, Collected, SourceContext
from runner.tasks.validation.suites import UnusableError, validate
from runner.toolchains.base import Project

FIELDS = ("instance_id", "base_commit", "problem_statement", "patch", "test_patch")


class Instance(NamedTuple):
    id: str
    base_commit: str
    statement: str
    patch: str
    test_patch: str
    repository: str
    targets: frozenset[str]


def collect_instances(collector: SourceContext, path: Path) -> Collected:
    instances = _read(path)
    wanted = {instance.id: instance for instance in instances if collector.wants(instance.id)}
    classifier = Classifier(collector.store, collector.environments.toolchains, collector.environment)
    sources: dict[str, TreeResolver] = {}
    checks, unusable = [], []
    for instance in wanted.values():
        location = collector.origin.location or _on_github(instance, path)
        if location not in sources:
            repository = Repository.find(location)
            repository.copy_branches_into(collector.home, collector.store)
            sources[location] = TreeResolver(repository, collector.store, collector.home)
        try:
            draft, wider = _draft(collector, classifier, sources[location], instance)
        except UnusableError as error:
            unusable.append(Dropped(commit=instance.id, reason=error.reason, detail=error.detail))
        else:
            checks.append(Check(draft, validate, partial(tuple, (draft, wider, dict(collector.gates)))))
    tasks, dropped = collector.validate(checks)
    finished = [_as_published(task, wanted[task.id]) for task in tasks]
    return Collected(finished, [*dropped, *unusable], len(instances), None, [task.source_files for task in tasks])


def _read(path: Path) -> list[Instance]:
    found: dict[str, Instance] = {}
    for number, row in enumerate(read_json_rows(path), 1):
        if missing := [name for name in FIELDS if not isinstance(row.get(name), str) or not row[name].strip()]:
            raise SetupError(f"{path}: instance {number} needs {', '.join(missing)}, as text.")
        name, commit, statement, patch, tests = (row[name] for name in FIELDS)
        repository, targets = str(row.get("repo", "")), _targets(row, f"{path}: instance {number}")
        instance = Instance(name.strip(), commit.strip(), statement.strip(), patch, tests, repository, targets)
        if not re.fullmatch(r"\w[^/]*", instance.id) or not re.fullmatch(r"[0-9a-f]{7,40}", instance.base_commit):
            raise SetupError(
                f"{path}: instance {number} needs a name as its instance_id, and a hash as its base_commit."
            )
        if found.setdefault(instance.id, instance) != instance:
            raise SetupError(f"{path} has two instances called {instance.id}.")
    return list(found.values())


def _targets(row: Mapping[str, Any], where: str) -> frozenset[str]:
    listed = row.get("FAIL_TO_PASS") or []
    try:
        return frozenset(json.loads(listed) if isinstance(listed, str) else listed)
    except (ValueError, TypeError):
        raise SetupError(f"{where}: FAIL_TO_PASS should be a list of tests.") from None


def _on_github(instance: Instance, path: Path) -> str:
    if not re.fullmatch(r"\w[\w.-]*/[\w.-]+", instance.repository):
        raise SetupError(f"{path}: the repo of {instance.id} is no owner/name on GitHub. Give a clone with repo=PATH.")
    return f"https://github.com/{instance.repository}.git"


def _draft(
    collector: SourceContext, classifier: Classifier, checkouts: TreeResolver, instance: Instance
) -> tuple[Task, EnvironmentSpec]:
    store, environments, commit = collector.store, collector.environments, instance.base_commit
    if store.read(f"{commit}^{{commit}}") is None:
        raise UnusableError("no_commit", f"The repository lacks its base commit, {commit[:10]}.")
    snapshot = solution = checkouts.tree_of(commit)
    for field, patch in (("patch", instance.patch), ("test_patch", instance.test_patch)):
        try:
            solution, _ = apply_patch(store, solution, patch.encode(errors="surrogateescape"))
        except PatchError as error:
            raise UnusableError("solution_rejected", f"Its {field} does not apply: {error}") from None
    place = classifier.project_of(solution, classifier.tests(store.changes(snapshot, solution)))
    if not place:
        raise UnusableError("no_toolchain", "No toolchain recognises its tests. See environment.test.")
    environment = undated(*place, collector.environment)
    project = Project(store.tree(solution), store.tree(snapshot), environment, environments.sandbox.on_host)
    shared, wider = environments_of(environments.toolchains[place.toolchain], project, commit, commit)
    trees: dict[str, Any] = {"base_commit": commit, "snapshot": snapshot, "solution": solution}
    return Task(id=instance.id, source="swebench", environment=shared, **trees), wider


def _as_published(task: Task, instance: Instance) -> Task:
    """Publishers strike unfair tests from their lists, so where the ids match ours, only those listed are targets."""
    listed = tuple(test for test in task.fail_to_pass if test in instance.targets)
    targets = listed if listed and len(listed) == len(instance.targets) else task.fail_to_pass
    return task.model_copy(update={"statement": instance.statement, "fail_to_pass": targets})
