"""Decides which issues a change resolved, and how much of their discussion came before it."""

import logging
import re
from collections.abc import Sequence
from datetime import datetime, timedelta

from runner.records import Change
from runner.tasks.statements.changelogs import Changelog
from runner.tasks.statements.drafting import bounded
from runner.tasks.trackers import references
from runner.tasks.trackers.base import Discussion, Issue, IssueTracker, PullRequest

logger = logging.getLogger(__name__)

MOST_ISSUES = 10
BRANCH_SYNC = re.compile(r"(?i)(?:merge|sync|release)\b.*\b(?:into|to|branch|\d+\.\d+)\b")


def find_discussion(change: Change, changelog: Changelog, trackers: Sequence[IssueTracker], project: str) -> Discussion:
    request = _pull_request(change, trackers)
    started_at = min(change.started_at, request.started_at) if request else change.started_at
    for cited in candidates(change, changelog, request):
        keys = list(dict.fromkeys(local_key(key, project) for key in cited))
        if request and request.key in keys:
            keys.remove(request.key)
        issues = [issue for key in keys[:MOST_ISSUES] if (issue := _closed_issue(key, trackers, started_at))]
        if issues:
            break
    issue_keys = [issue.key for issue in issues]
    logger.debug("Commit %s resolved the issues %s", change.commit, issue_keys)
    # A squash is dated at its merge, so without its pull request nothing says when the work began.
    cites_request = any(key not in issue_keys for key in references.pull_requests(change.message))
    is_squash = cites_request and not change.branch_messages
    cutoff = None if is_squash and not request else started_at
    return Discussion(issues=tuple(_as_of(issue, cutoff) for issue in issues), pull_request=request)


def candidates(change: Change, changelog: Changelog, request: PullRequest | None) -> tuple[list[str], list[str]]:
    """The issues that the change says it closes; and, failing those, the ones that it names as its subject."""
    messages = [change.message, *change.branch_messages]
    subjects = [message.partition("\n")[0] for message in messages]
    closed: list[str] = []
    if request:
        messages += (request.title, request.body)
        subjects += (request.title, request.branch)
        closed += request.closes
    text = "\n".join(map(bounded, messages))
    closed += (*references.closed_by(text), *references.tickets("\n".join(subjects)))
    named = references.named("\n".join((*subjects, *changelog.entries)))
    return closed, [*named, *(f"#{number}" for number in changelog.numbers), *references.tickets(text)]


def local_key(key: str, project: str) -> str:
    """`#12` for an issue of the repository's own project, however it was cited."""
    cited, _, number = key.rpartition("#")
    return f"#{number}" if cited.lower() == project.lower() and "#" in key else key


def _pull_request(change: Change, trackers: Sequence[IssueTracker]) -> PullRequest | None:
    """Not one that only carried the fix from one branch to another."""
    for tracker in trackers:
        if request := tracker.pull_request(change.commit):
            return None if BRANCH_SYNC.match(request.title) else request
    return None


def _closed_issue(key: str, trackers: Sequence[IssueTracker], started_at: datetime) -> Issue | None:
    issue = next(filter(None, (tracker.issue(key) for tracker in trackers)), None)
    if not issue or not issue.closed:
        logger.info("Issue %s is passed over: it is open, or cannot be found", key)
        return None
    # Such an issue tells of a fault that the snapshot does not have.
    if issue.closed_at and issue.closed_at < started_at - timedelta(days=1):
        logger.info("Issue %s is passed over: it was closed before the work began", key)
        return None
    return issue


def _as_of(issue: Issue, moment: datetime | None) -> Issue:
    """With only the comments written before that moment, or with none if it is unknown."""
    earlier = tuple(comment for comment in issue.comments if moment and comment.written_at < moment)
    return issue.model_copy(update={"comments": earlier})
