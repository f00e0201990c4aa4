"""What a tracker knows of a change."""

from datetime import datetime
from typing import Protocol

from runner.records import Record


class Comment(Record):
    body: str
    written_at: datetime  # when it was last edited, where the tracker says


class Issue(Record):
    key: str  # `#12`, `owner/name#12` or `PROJ-12`
    title: str
    body: str = ""
    closed: bool = True
    closed_at: datetime | None = None
    labels: tuple[str, ...] = ()
    comments: tuple[Comment, ...] = ()


class PullRequest(Record):
    key: str  # `#12`, or `!12` on GitLab
    title: str
    body: str = ""
    branch: str = ""
    labels: tuple[str, ...] = ()
    started_at: datetime  # its first commit, or its opening if that came first
    closes: tuple[str, ...] = ()  # the issues that the tracker links it to


class Discussion(Record):
    issues: tuple[Issue, ...] = ()
    pull_request: PullRequest | None = None


class IssueTracker(Protocol):
    """Both methods give None for what is missing or private."""

    def issue(self, key: str) -> Issue | None: ...

    def pull_request(self, commit: str) -> PullRequest | None: ...
