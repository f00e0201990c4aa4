"""Reads merged changes from history: merges, squashes and direct commits.

A sync is a merge of one long-lived branch into another. It is not a change itself: the changes inside it are read.
"""

import re
from collections.abc import Callable, Iterator
from datetime import UTC, datetime

from runner.records import Change
from runner.storage.git import GitStore
from runner.tasks.mining.commit_log import WITH_FILES, Commit, read_log

LONG_LIVED_BRANCH = (
    r"(?:main|master|trunk|stable|develop|dev|next|maint(?:enance)?"
    r"|releases?(?:[/-][\w.-]+)?|v?\d+(?:\.\d+)*\.x|v?\d+\.\d+)"
)
# `origin/3.12` is a release line on a remote, and `upgrade/3.12` is a piece of work.
REMOTE_OR_SERIES = r"(?:(?:origin|upstream|maint|stable|support|branch)/)?"
SYNC_SUBJECT = re.compile(
    r"merge(?: remote-tracking branch '[\w.-]+/|(?:d| branch| tag| back)? ['\"`]?)"
    rf"{REMOTE_OR_SERIES}{LONG_LIVED_BRANCH}['\"`]?(?: |$)",
    re.I,
)
# A fork's `main` is how many people send one pull request, so the name alone does not make a sync of it.
PULL_REQUEST_FROM_LONG_LIVED = re.compile(
    rf"Merge pull request #\d+ from (?![\w.-]+/(?:main|master)$)(?:[\w.-]+/)?{LONG_LIVED_BRANCH}$"
)
MERGED_PULL_REQUEST = re.compile(
    r"\AMerge pull request #\d+|\A[^\n]*\(#\d+\)\.?$|^See merge request |\AMerged in .*pull request", re.M
)
REVERTED_COMMIT = re.compile(r"^This reverts commit ([0-9a-f]{7,40})", re.M)
REVERTED_SUBJECT = re.compile(r'Revert:? "(.+)"')
PULL_REQUEST_NUMBER = re.compile(r" \(#\d+\)$")
LONGEST_BRANCH = 200  # commits
SHORT_ID = 7


def _titles(message: str, of_a_merge: bool) -> list[str]:
    """A host puts the pull request's title on the third line of its merge."""
    return message.splitlines()[: 3 if of_a_merge else 1]


class History:
    """The changes before a commit, newest first."""

    def __init__(self, store: GitStore, head: str, max_commits: int, matters: Callable[[Commit], bool]) -> None:
        """Looking inside a merge is slow, so it is done only for those that `matters` accepts."""
        self._store = store
        self._head = head
        self._max_commits = max_commits
        self._matters = matters
        self._seen: set[str] = set()
        self._last_branch: dict[str, list[Commit]] = {}  # by its merge
        self._reverted: dict[str, str] = {}  # the start of a commit's id, or its subject, to what reverted it

    def __iter__(self) -> Iterator[Commit]:
        return self._walk(self._head)

    def _walk(self, *revisions: str) -> Iterator[Commit]:
        for commit in read_log(self._store, *WITH_FILES, f"--max-count={self._max_commits}", *revisions):
            if commit.id in self._seen:
                continue
            self._seen.add(commit.id)
            if commit.is_merge and self._matters(commit) and self._is_sync(commit):
                for side in commit.parents[1:]:
                    yield from self._walk(side, f"^{commit.parents[0]}")
                continue
            if not self.reverted_by(commit):  # a revert that was itself reverted undoes nothing
                for target in self.reverts(commit):
                    self._reverted.setdefault(target, commit.id)
            yield commit

    def _is_sync(self, merge: Commit) -> bool:
        if len(merge.parents) > 2 or SYNC_SUBJECT.match(merge.subject):
            return True
        pull_requests = [commit for commit in self._branch(merge) if MERGED_PULL_REQUEST.search(commit.message)]
        if PULL_REQUEST_FROM_LONG_LIVED.match(merge.subject):
            return len(pull_requests) >= 1
        return len(pull_requests) >= 2

    def _branch(self, merge: Commit) -> list[Commit]:
        """The commits that a merge brought in, oldest first, without their files."""
        if not merge.is_merge:
            return []
        if merge.id not in self._last_branch:
            commits = read_log(self._store, f"--max-count={LONGEST_BRANCH}", merge.parents[1], f"^{merge.parents[0]}")
            self._last_branch = {merge.id: list(commits)[::-1]}
        return self._last_branch[merge.id]

    def reverts(self, commit: Commit) -> list[str]:
        """The short ids or the subjects of what a commit says that it undoes."""
        if "revert" not in commit.message.lower():
            return []
        branch = self._branch(commit)
        message = branch[0].message if len(branch) == 1 else commit.message
        matches = [REVERTED_SUBJECT.match(title) for title in _titles(message, of_a_merge=bool(branch))]
        subjects = [match[1] for match in matches if match]
        if not subjects and not message.lower().startswith("revert"):
            return []  # a squash may list a revert of its own work
        return [reverted[:SHORT_ID] for reverted in REVERTED_COMMIT.findall(message)] or subjects

    def reverted_by(self, commit: Commit) -> str | None:
        if not self._reverted:
            return None
        names = [commit_id[:SHORT_ID] for commit_id in (commit.id, *commit.parents[1:])]
        for title in _titles(commit.message, commit.is_merge):
            names += [title, PULL_REQUEST_NUMBER.sub("", title)]
        return next((self._reverted[name] for name in names if name in self._reverted), None)

    def change(self, commit: Commit) -> Change:
        branch = self._branch(commit)
        return Change(
            commit=commit.id,
            base_commit=commit.parents[0],
            message=commit.message,
            branch_messages=tuple(one.message for one in branch),
            started_at=datetime.fromtimestamp(min(one.authored for one in (commit, *branch)), UTC),
            merged_at=datetime.fromtimestamp(commit.committed, UTC),
        )
