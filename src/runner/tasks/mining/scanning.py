"""Picks the changes that could become tasks: those that alter both source and tests."""

from collections.abc import Sequence

from runner.records import Change, Dropped, Record, digest
from runner.storage.git import GitStore
from runner.tasks.drop_reasons import DropError, DropReason
from runner.tasks.mining.classifier import ChangeClassifier, ProjectLocation
from runner.tasks.mining.commit_log import Commit
from runner.tasks.mining.history import History

MOST_FILES = 500


class Scan(Record):
    """What one pass over history found."""

    changes: tuple[tuple[Change, ProjectLocation], ...]
    dropped: tuple[Dropped, ...]
    source_paths: tuple[tuple[str, ...], ...]  # of every change, picked or not


def scan(store: GitStore, history: History, classifier: ChangeClassifier, within: str) -> Scan:
    """Only files whose path starts with `within` count."""
    changes, dropped, source_paths = [], [], []
    commit_by_edits: dict[str, str] = {}
    for commit in history:
        files = [file for file in commit.files if file.path.startswith(within)]
        sources = classifier.source_paths(files)
        source_paths.append(sources)
        tests = classifier.tests(files) if sources and commit.parents else []
        if not tests:
            continue
        try:
            _refuse_reverts(history, commit)
            if len(files) > MOST_FILES:
                raise DropError(DropReason.TOO_LARGE, f"It changes {len(files)} files; the limit is {MOST_FILES}.")
            project = classifier.project_of(store.tree_of(commit.id), tests)
            if not project:
                raise DropError(DropReason.NO_TOOLCHAIN, "No toolchain recognises the project that holds its tests.")
            twin = commit_by_edits.setdefault(_digest_of_edits(store, commit, sources), commit.id)
            if twin != commit.id:
                raise DropError(DropReason.DUPLICATE, f"The same fix as {twin[:10]}.")
        except DropError as drop:
            dropped.append(drop.record(commit.id, commit.subject))
        else:
            changes.append((history.change(commit), project))
    return Scan(changes=tuple(changes), dropped=tuple(dropped), source_paths=tuple(source_paths))


def _refuse_reverts(history: History, commit: Commit) -> None:
    undone_by = history.reverted_by(commit)
    if undone_by:
        raise DropError(DropReason.REVERTED, f"Undone by {undone_by[:10]}.")
    if history.reverts(commit):
        raise DropError(DropReason.REVERT, "It only undoes an earlier change.")


def _digest_of_edits(store: GitStore, commit: Commit, sources: Sequence[str]) -> str:
    """Equal for a fix and its cherry-pick."""
    lines = store.diff(commit.parents[0], commit.id, sources, context=0).splitlines()
    return digest([line for line in lines if not line.startswith((b"@@", b"index "))])
