"""Turns a repository's merged changes into validated tasks."""

from functools import partial

from runner.environments.dating import environments_of, undated
from runner.grading.grader import VERSION
from runner.records import EnvironmentSpec, Task, digest
from runner.tasks.mining.history import History
from runner.tasks.mining.repository import Repository, TreeResolver
from runner.tasks.mining.scanning import Candidate, Classifier, Scan, scan
from runner.tasks.sources.context import Check, Collected, SourceContext
from runner.tasks.validation.suites import validate
from runner.toolchains.base import Project


def mine(collector: SourceContext, ref: str, max_commits: int) -> Collected:
    repository = Repository.find(collector.origin.location)
    head = repository.copy_into(collector.home, collector.store, ref)
    found = _scan(collector, head, max_commits, f"{repository.subfolder}/".lstrip("/"))
    checkouts = TreeResolver(repository, collector.store, collector.home)
    checks = []
    for candidate in found.candidates:
        if collector.wants(candidate.id, candidate.change.commit):
            trees = checkouts.tree_of(candidate.change.base_commit), checkouts.tree_of(candidate.change.commit)
            checks.append(Check((candidate, trees), validate, partial(_arguments, collector, candidate, *trees)))
    tasks, dropped = collector.validate(checks)
    return Collected(tasks, [*dropped, *found.dropped], found.scanned, head, found.source_paths)


def _scan(collector: SourceContext, head: str, max_commits: int, within: str) -> Scan:
    store, toolchains = collector.store, collector.environments.toolchains
    shallow = (store.path / "shallow").read_text() if (store.path / "shallow").exists() else ""
    key = digest(VERSION, store.name, head, shallow, max_commits, within, collector.environment, dict(toolchains))
    cache = collector.home.cache("scans")
    if not (found := cache.get(key, Scan)):
        classifier = Classifier(store, toolchains, collector.environment)
        history = History(store, head, max_commits, matters=lambda merge: bool(classifier.tests(merge.files)))
        cache.put(key, found := scan(store, history, classifier, within))
    return found


def _arguments(
    collector: SourceContext, candidate: Candidate, snapshot: str, solution: str
) -> tuple[Task, EnvironmentSpec, dict[str, str]]:
    store, environments, change = collector.store, collector.environments, candidate.change
    environment = undated(candidate.toolchain, candidate.root, collector.environment)
    project = Project(store.tree(solution), store.tree(snapshot), environment, environments.sandbox.on_host)
    shared, wider = environments_of(
        environments.toolchains[candidate.toolchain], project, change.commit, change.base_commit
    )
    draft = Task(
        id=candidate.id,
        source="git",
        commit=change.commit,
        base_commit=change.base_commit,
        change=change,
        snapshot=snapshot,
        solution=solution,
        environment=shared,
    )
    return draft, wider, dict(collector.gates)
