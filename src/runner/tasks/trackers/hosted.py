"""The tracker that the user configured, behind a store of its replies."""

import base64
import os
import re
from collections.abc import Callable
from urllib.parse import urlsplit

from runner.config.schema.tasks import TrackerSettings
from runner.errors import SetupError
from runner.records import Stored, digest
from runner.redaction import hide
from runner.storage.home import Cache, Home
from runner.tasks.trackers.base import Issue, PullRequest
from runner.tasks.trackers.github import GitHub
from runner.tasks.trackers.gitlab import GitLab
from runner.tasks.trackers.http import TrackerApi
from runner.tasks.trackers.jira import Jira

SERVICES: dict[str, type[GitHub | GitLab | Jira]] = {"github": GitHub, "gitlab": GitLab, "jira": Jira}
GIT_REMOTE = re.compile(
    r"(?:(?P<scheme>\w+)://)?(?:[^/]*@)?(?P<host>[\w.-]{2,})"
    r"(?(scheme)(?P<port>:\d+)?/|:(?!//))/?(?P<project>[\w./~-]+?)(?:\.git)?/?"
)
PLAIN_ADDRESS = re.compile(r"https?://[^\s@?#\[\]]+|https?://\[[0-9a-f:]+\][^\s@?#]*")


class TrackerReply(Stored):
    issue: Issue | None = None
    pull_request: PullRequest | None = None
    asked_as: str = ""  # a digest of the token, if another token might get more


def site_and_project(remote_url: str | None) -> tuple[str, str]:
    """Of a git remote, without any password that its address holds."""
    remote = GIT_REMOTE.fullmatch(remote_url or "")
    if not remote:
        return "", ""
    if remote["scheme"] in ("http", "https"):
        return f"{remote['scheme']}://{remote['host']}{remote['port'] or ''}", remote["project"]
    return f"https://{remote['host']}", remote["project"]


class HostedTracker:
    """Replies are kept for good, so that a statement does not change under a team's earlier results."""

    def __init__(
        self, settings: TrackerSettings, remote_url: str | None, home: Home, notice: Callable[[str], None]
    ) -> None:
        assert settings.kind
        service = SERVICES[settings.kind]
        site, project = ("", "") if service is Jira else site_and_project(remote_url)
        site = (settings.url or site).rstrip("/")
        project = (settings.project or project).strip("/")
        if not site or not (project or service is Jira):
            missing = "project, as owner/name" if site else "url"
            raise SetupError(f"tasks.tracker.kind={settings.kind} needs tasks.tracker.{missing}.")
        if not PLAIN_ADDRESS.fullmatch(site):
            raise SetupError("tasks.tracker.url must be a plain address. A token goes in tasks.tracker.token_env.")
        if project and urlsplit(site).path == f"/{project}":  # the repository's page, pasted as it stood
            site = site.removesuffix(f"/{project}")
        token_env = settings.token_env or service.token_env
        authorization = _authorization(settings, token_env)
        self.api = TrackerApi(service.api_url(site), authorization, token_env, settings.wait_seconds, notice)
        self.service = service(self.api, project)
        self._replies = Cache(home.folder("tracker-replies"))
        self._refresh = settings.refresh
        self._asked: set[str] = set()

    def issue(self, key: str) -> Issue | None:
        return self._reply(key, lambda: TrackerReply(issue=self.service.issue(key))).issue

    def pull_request(self, commit: str) -> PullRequest | None:
        if isinstance(self.service, Jira):
            return None
        return self._reply(commit, lambda: TrackerReply(pull_request=self.service.pull_request(commit))).pull_request

    def _reply(self, subject: str, ask: Callable[[], TrackerReply]) -> TrackerReply:
        """What was missing or still open is asked for again when the token changes."""
        key = digest(self.api.url, self.service.project, subject)
        reply = self._replies.get(key, TrackerReply)
        if reply and not self._worth_asking_again(reply, key):
            return reply
        try:
            if not self._asked:
                self.service.check()
            self._asked.add(key)
            reply = ask()
        except (KeyError, TypeError, AttributeError, ValueError):
            raise SetupError(
                f"{self.api.url} does not answer like {type(self.service).__name__}. Check tasks.tracker.kind and url."
            ) from None
        settled = reply.pull_request or (reply.issue and reply.issue.closed)
        if not settled:
            reply = reply.model_copy(update={"asked_as": digest(self.api.authorization)})
        self._replies.put(key, reply)
        return reply

    def _worth_asking_again(self, reply: TrackerReply, key: str) -> bool:
        if self._refresh:
            return key not in self._asked
        return bool(self.api.authorization) and reply.asked_as not in ("", digest(self.api.authorization))


def _authorization(settings: TrackerSettings, token_env: str) -> str:
    # The value is never shown: people paste the token itself where its variable's name belongs.
    if settings.token_env and not os.environ.get(token_env):
        raise SetupError(
            "The variable named by tasks.tracker.token_env is not set. That key takes a name, not a token."
        )
    token = os.environ.get(token_env, "").strip()
    if not re.fullmatch(r"[!-~]*", token):
        raise SetupError(f"{token_env} holds spaces or other characters that no token has.")
    hide(token)
    if token and settings.user:
        login = base64.b64encode(f"{settings.user}:{token}".encode()).decode()
        hide(login)
        return f"Basic {login}"
    return f"Bearer {token}" if token else ""
