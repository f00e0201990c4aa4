"""Candidates from a repository's merged changes."""

from runner.environments.dating import undated
from runner.records import digest
from runner.tasks.code_digest import code_digest, toolchains_digest
from runner.tasks.mining.classifier import ChangeClassifier
from runner.tasks.mining.history import History
from runner.tasks.mining.repository import Repository, TreeResolver
from runner.tasks.mining.scanning import Scan, scan
from runner.tasks.sources.context import SourceContext, SourceResult
from runner.tasks.stages import Candidate


def task_id(commit: str) -> str:
    """Opaque, so that it leads nobody to the fix. The letter keeps spreadsheets from making a number of it."""
    return f"t{digest('task', commit)[:9]}"


def collect_commits(context: SourceContext, ref: str, max_commits: int) -> SourceResult:
    repository = Repository.find(context.origin.location)
    head = repository.copy_into(context.home, context.store, ref)
    found = _cached_scan(context, head, max_commits, f"{repository.subfolder}/".lstrip("/"))
    trees = TreeResolver(repository, context.store, context.home)
    candidates = [
        Candidate(
            id=task_id(change.commit),
            source="git",
            snapshot=trees.tree_of(change.base_commit),
            solution=trees.tree_of(change.commit),
            environment=undated(project.toolchain, project.root, context.environment),
            base_commit=change.base_commit,
            change=change,
        )
        for change, project in found.changes
        if context.wants(task_id(change.commit), change.commit)
    ]
    return SourceResult(candidates, found.dropped, len(found.source_paths), head, found.source_paths)


def _cached_scan(context: SourceContext, head: str, max_commits: int, within: str) -> Scan:
    store = context.store
    shallow_file = store.path / "shallow"
    shallow = shallow_file.read_text() if shallow_file.exists() else ""
    rules = code_digest("tasks/mining"), toolchains_digest(context.toolchains)
    key = digest(rules, store.name, head, shallow, max_commits, within, context.environment)
    cache = context.home.cache("scans")
    found = cache.get(key, Scan)
    if not found:
        classifier = ChangeClassifier(store, context.toolchains, context.environment, store.tree(store.tree_of(head)))
        history = History(store, head, max_commits, matters=lambda merge: bool(classifier.tests(merge.files)))
        found = scan(store, history, classifier, within)
        cache.put(key, found)
    return found
