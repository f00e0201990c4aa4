"""Turns a repository's merged changes into validated tasks."""

from functools import partial

from runner.grading.grader import VERSION
from runner.records import Environment, Task, digest
from runner.tasks.candidates import Candidate, Classifier, Scan, scan
from runner.tasks.collecting import Check, Collected, Collector
from runner.tasks.environments import environments_of, undated
from runner.tasks.history import History
from runner.tasks.repository import Checkouts, Repository
from runner.tasks.validation import validate
from runner.toolchains.base import Project


def mine(collector: Collector, ref: str, max_commits: int) -> Collected:
    repository = Repository.find(collector.origin.location)
    head = repository.copy_into(collector.home, collector.store, ref)
    found = _scan(collector, head, max_commits, f"{repository.subfolder}/".lstrip("/"))
    checkouts = Checkouts(repository, collector.store, collector.home)
    checks = []
    for candidate in found.candidates:
        if collector.wants(candidate.id, candidate.change.commit):
            trees = checkouts.tree_of(candidate.change.base_commit), checkouts.tree_of(candidate.change.commit)
            checks.append(Check((candidate, trees), validate, partial(_arguments, collector, candidate, *trees)))
    tasks, dropped = collector.validate(checks)
    return Collected(tasks, [*dropped, *found.dropped], found.scanned, head, found.source_paths)


def _scan(collector: Collector, head: str, max_commits: int, within: str) -> Scan:
    store, toolchains = collector.store, collector.site.toolchains
    shallow = (store.path / "shallow").read_text() if (store.path / "shallow").exists() else ""
    key = digest(VERSION, store.name, head, shallow, max_commits, within, collector.environment, dict(toolchains))
    cache = collector.home.cache("scans")
    if not (found := cache.get(key, Scan)):
        classifier = Classifier(store, toolchains, collector.environment)
        history = History(store, head, max_commits, matters=lambda merge: bool(classifier.tests(merge.files)))
        cache.put(key, found := scan(store, history, classifier, within))
    return found


def _arguments(
    collector: Collector, candidate: Candidate, snapshot: str, solution: str
) -> tuple[Task, Environment, dict[str, str]]:
    store, site, change = collector.store, collector.site, candidate.change
    environment = undated(candidate.toolchain, candidate.root, collector.environment)
    project = Project(store.tree(solution), store.tree(snapshot), environment, site.sandbox.on_host)
    shared, wider = environments_of(site.toolchains[candidate.toolchain], project, change.commit, change.base_commit)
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
