"""Reads, from the user's trackers, the issues and the pull request behind each mined candidate."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from runner.config.schema.tasks import CurationSettings
from runner.errors import SetupError
from runner.storage.git import GitStore
from runner.storage.home import Home
from runner.tasks.cached_fix import CachedFix
from runner.tasks.labels.overrides import users_file
from runner.tasks.sources.origins import Origin
from runner.tasks.stages import ValidatedCandidate
from runner.tasks.statements.changelogs import Changelog, added_changelog
from runner.tasks.statements.lookup import find_discussion
from runner.tasks.trackers.base import Discussion, IssueTracker
from runner.tasks.trackers.hosted import HostedTracker, site_and_project
from runner.tasks.trackers.issue_file import IssueFile


def tracker_project(settings: CurationSettings, origin: Origin) -> str:
    """The repository's `owner/name`, under which its own issues are just numbers."""
    if settings.tracker.project and settings.tracker.kind != "jira":
        return settings.tracker.project
    return site_and_project(origin.remote_url)[1]


def likely_tracker(origin: Origin) -> str | None:
    host = site_and_project(origin.remote_url)[0]
    return next((kind for kind in ("github", "gitlab") if kind in host), None)


def find_discussions(
    tasks: Sequence[ValidatedCandidate],
    settings: CurationSettings,
    origin: Origin,
    store: GitStore,
    home: Home,
    notice: Callable[[str], None],
) -> dict[str, Discussion]:
    """By task id; empty where no tracker is set."""
    with _trackers(settings, origin, home, notice) as trackers:
        if not trackers and settings.require_issue:
            raise SetupError("tasks.require_issue needs issues to read. Set tasks.tracker.kind or tasks.issues_file.")
        project = tracker_project(settings, origin)
        discussions = {}
        for candidate, validation in tasks:
            if trackers and candidate.change:
                changelog = _changelog(CachedFix(validation.files, store, home))
                discussions[candidate.id] = find_discussion(candidate.change, changelog, trackers, project)
        return discussions


def _changelog(fix: CachedFix) -> Changelog:
    return fix.cached(Changelog, lambda: added_changelog(fix.parsed))


@contextmanager
def _trackers(
    settings: CurationSettings, origin: Origin, home: Home, notice: Callable[[str], None]
) -> Iterator[list[IssueTracker]]:
    trackers: list[IssueTracker] = []
    if settings.issues_file:
        trackers.append(IssueFile(users_file(settings.issues_file, origin.folder)))
    if not settings.tracker.kind:
        if settings.tracker.url or settings.tracker.project or settings.tracker.token_env:
            raise SetupError("Set tasks.tracker.kind too: github, gitlab or jira.")
        yield trackers
        return
    hosted = HostedTracker(settings.tracker, origin.remote_url, home, notice)
    try:
        yield [*trackers, hosted]
    finally:
        hosted.api.close()
