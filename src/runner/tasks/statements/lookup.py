"""Decides which issues a change resolved, and how much of their discussion came before it."""

import re
from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta

from runner.records import Change
from runner.tasks.statements.changelogs import Changelog
from runner.tasks.statements.drafting import bounded
from runner.tasks.trackers import references
from runner.tasks.trackers.base import Discussion, Issue, IssueTracker, PullRequest

MOST_ISSUES = 10
SYNC = re.compile(r"(?i)(?:merge|sync|release)\b.*\b(?:into|to|branch|\d+\.\d+)\b")


def find_discussion(change: Change, changelog: Changelog, trackers: Sequence[IssueTracker], project: str) -> Discussion:
    request = next(filter(None, (tracker.pull_request(change.commit) for tracker in trackers)), None)
    if request and SYNC.match(request.title):  # it only carried the fix from one branch to another
        request = None
    started_at = min(change.started_at, request.started_at) if request else change.started_at
    for keys in candidates(change, changelog, request):
        local = dict.fromkeys(local_key(key, project) for key in keys)
        local.pop(request.key if request else "", None)
        found = (_closed_issue(key, trackers, started_at) for key in list(local)[:MOST_ISSUES])
        if issues := list(filter(None, found)):
            break
    # A squash is dated at its merge, so without its pull request nothing says when the work began.
    squashed = not change.branch_messages and {*references.pull_requests(change.message)} - {i.key for i in issues}
    cutoff = None if squashed and not request else started_at
    return Discussion(issues=tuple(_as_of(issue, cutoff) for issue in issues), pull_request=request)


def candidates(change: Change, changelog: Changelog, request: PullRequest | None) -> tuple[list[str], list[str]]:
    """The issues that the change says it closes; and, failing those, the ones that it names as its subject."""
    messages = [change.message, *change.branch_messages]
    subjects = [message.partition("\n")[0] for message in messages]
    if request:
        messages += (request.title, request.body)
        subjects += (request.title, request.branch)
    text = "\n".join(map(bounded, messages))
    closed = [
        *(request.closes if request else ()),
        *references.closed_by(text),
        *references.tickets("\n".join(subjects)),
    ]
    named = references.named("\n".join((*subjects, *changelog.entries)))
    return closed, [*named, *(f"#{number}" for number in changelog.numbers), *references.tickets(text)]


def local_key(key: str, project: str) -> str:
    """`#12` for an issue of the repository's own project, however it was cited."""
    cited, _, number = key.rpartition("#")
    return f"#{number}" if cited.lower() == project.lower() and "#" in key else key


def _closed_issue(key: str, trackers: Iterable[IssueTracker], started_at: datetime) -> Issue | None:
    issue = next(filter(None, (tracker.issue(key) for tracker in trackers)), None)
    if not issue or not issue.closed:
        return None
    # One closed before this work began tells of a fault that the snapshot no longer has.
    return None if issue.closed_at and issue.closed_at < started_at - timedelta(days=1) else issue


def _as_of(issue: Issue, moment: datetime | None) -> Issue:
    earlier = tuple(comment for comment in issue.comments if moment and comment.written_at < moment)
    return issue.model_copy(update={"comments": earlier})
