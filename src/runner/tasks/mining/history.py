"""Reads merged changes from history: merges, squashes and direct commits, with branch syncs taken apart."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, datetime
from typing import NamedTuple

from runner.records import Change
from runner.storage.git import GitStore
from runner.storage.trees import Entry, FileChange

LONG_LIVED = (
    r"(?:[\w.-]+/)?(?:main|master|trunk|stable|develop|dev|next|maint(?:enance)?"
    r"|releases?(?:[/-][\w.-]+)?|v?\d+(?:\.\d+)*\.x|v?\d+\.\d+)"
)
SYNC = re.compile(
    rf"""merge(?:d|\ (?:remote-tracking\ )?branch|\ tag|\ back)?\ ['"`]?{LONG_LIVED}['"`]?(?:\ |$)""",
    re.I | re.X,
)
# A fork's `main` is how many people send one pull request, so the name alone does not make a sync of it.
PULL_REQUEST_FROM_BRANCH = re.compile(rf"Merge pull request #\d+ from (?![\w.-]+/(?:main|master)$){LONG_LIVED}$")
LANDED = re.compile(
    r"\AMerge pull request #\d+|\A[^\n]*\(#\d+\)\.?$|^See merge request |\AMerged in .*pull request", re.M
)
REVERTS = re.compile(r"^This reverts commit ([0-9a-f]{7,40})", re.M)
REVERT_SUBJECT = re.compile(r'Revert:? "(.+)"')
PULL_REQUEST_NUMBER = re.compile(r" \(#\d+\)$")
LONGEST_BRANCH = 200


class Commit(NamedTuple):
    id: str
    parents: tuple[str, ...]
    authored: int
    committed: int
    message: str
    files: list[FileChange]  # against the first parent

    @property
    def subject(self) -> str:
        return self.message.partition("\n")[0]


def _raw_changes(fields: Sequence[bytes]) -> list[FileChange]:
    """Read the pairs of fields that `--raw -z --no-renames` prints."""
    changes = []
    for status, path in zip(fields[::2], fields[1::2], strict=False):
        old_mode, new_mode, old, new, _ = status.decode().lstrip("\n:").split()
        before, after = (Entry(*side) if int(side[0]) else None for side in ((old_mode, old), (new_mode, new)))
        changes.append(FileChange(os.fsdecode(path), before, after))
    return changes


def _log(store: GitStore, *arguments: str) -> Iterator[Commit]:
    """Streams, so that a long history is never in memory whole."""
    options = (
        "-z",
        "--raw",
        "--no-abbrev",
        "--no-renames",
        "--diff-merges=first-parent",
        "--format=%x00%x00%x00%H %P%n%at %ct%n%B",
    )
    with store.start("log", *options, *arguments, "--") as process:
        assert process.stdout
        pending = b""
        while True:
            data = process.stdout.read(2**18)
            *whole, pending = re.split(rb"\0{3}(?=[0-9a-f]{40} )", pending + data)
            for entry in filter(None, whole if data else [*whole, pending]):
                head, *fields = entry.rstrip(b"\0").split(b"\0")
                ids, times, message = (head.decode(errors="replace") + "\n").split("\n", 2)
                (commit, *parents), (authored, committed) = ids.split(), map(int, times.split())
                yield Commit(commit, tuple(parents), authored, committed, message.strip(), _raw_changes(fields))
            if not data:
                return


class History:
    def __init__(self, store: GitStore, head: str, max_commits: int, matters: Callable[[Commit], bool]) -> None:
        """Looking inside a merge is slow, so it is done only for those that `matters` accepts."""
        self._store, self._head, self._max_commits, self._matters = store, head, max_commits, matters
        self._last_branch: tuple[str, list[tuple[str, int, str]]] = ("", [])
        self._seen: set[str] = set()
        self._reverted: dict[str, str] = {}  # the start of a commit's id, or its subject, to what reverted it

    def __iter__(self) -> Iterator[Commit]:
        """Newest first."""
        return self._walk(f"--max-count={self._max_commits}", self._head)

    def _walk(self, *revisions: str) -> Iterator[Commit]:
        for commit in _log(self._store, "--first-parent", *revisions):
            if commit.id in self._seen:
                continue
            self._seen.add(commit.id)
            if len(commit.parents) > 1 and self._matters(commit) and self._is_sync(commit):
                for side in commit.parents[1:]:
                    yield from self._walk(f"--max-count={self._max_commits}", side, f"^{commit.parents[0]}")
            else:
                self._note_reverts(commit)
                yield commit

    def _is_sync(self, merge: Commit) -> bool:
        if len(merge.parents) > 2 or SYNC.match(merge.subject):
            return True
        landed = sum(bool(LANDED.search(message)) for _, _, message in self._branch(merge))
        return landed >= (1 if PULL_REQUEST_FROM_BRANCH.match(merge.subject) else 2)

    def _branch(self, merge: Commit) -> list[tuple[str, int, str]]:
        """Id, author date and message of the commits that a merge brought in, oldest first."""
        if len(merge.parents) < 2:
            return []
        if self._last_branch[0] == merge.id:
            return self._last_branch[1]
        revisions = (merge.parents[1], f"^{merge.parents[0]}", "--")
        log = self._store.text(
            "log", "-z", "--first-parent", f"--max-count={LONGEST_BRANCH}", "--format=%H %at %B", *revisions
        )
        entries = (entry.split(" ", 2) for entry in reversed(log.split("\0")) if entry)
        self._last_branch = merge.id, [(commit, int(authored), text.strip()) for commit, authored, text in entries]
        return self._last_branch[1]

    def _note_reverts(self, commit: Commit) -> None:
        if not self.reverted_by(commit):  # a revert that was itself reverted undoes nothing
            for target in self.reverts(commit):
                self._reverted.setdefault(target, commit.id)

    def reverts(self, commit: Commit) -> list[str]:
        """What a commit says that it undoes. In a pull request, that is its title or its only commit."""
        branch = self._branch(commit) if "revert" in commit.message.lower() else []
        text = branch[0][2] if len(branch) == 1 else commit.message
        titles = [found[1] for line in text.splitlines()[: 3 if branch else 1] if (found := REVERT_SUBJECT.match(line))]
        if not titles and not text.lower().startswith("revert"):
            return []  # a squash may list a revert of its own work
        return [found[:7] for found in REVERTS.findall(text)] or [
            PULL_REQUEST_NUMBER.sub("", title) for title in titles
        ]

    def reverted_by(self, commit: Commit) -> str | None:
        if not self._reverted:
            return None
        lines = commit.message.splitlines()[: 3 if commit.parents[1:] else 1]
        names = [
            commit.id[:7],
            *(parent[:7] for parent in commit.parents[1:]),
            *(PULL_REQUEST_NUMBER.sub("", line) for line in lines),
        ]
        return next((self._reverted[name] for name in names if name in self._reverted), None)

    def change(self, commit: Commit) -> Change:
        branch = self._branch(commit)
        return Change(
            commit=commit.id,
            base_commit=commit.parents[0],
            message=commit.message,
            branch_messages=tuple(message for _, _, message in branch),
            started_at=datetime.fromtimestamp(min([commit.authored, *(authored for _, authored, _ in branch)]), UTC),
            merged_at=datetime.fromtimestamp(commit.committed, UTC),
        )
