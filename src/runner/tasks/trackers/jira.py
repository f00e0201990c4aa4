"""Jira Cloud and Data Center, through version 2 of the API, which both serve and which gives plain text."""

from collections.abc import Iterator
from typing import Any

from runner.tasks.trackers.base import Comment, Issue
from runner.tasks.trackers.http import MOST_PAGES, TrackerApi

FIELDS = "summary,description,status,resolutiondate,issuetype,labels"


class Jira:
    token_env = "JIRA_TOKEN"

    def __init__(self, api: TrackerApi, project: str) -> None:
        self.api = api
        self.project = project

    @staticmethod
    def api_url(site: str) -> str:
        return f"{site.partition('/rest/api/')[0]}/rest/api/2"

    def check(self) -> None:
        # Jira Cloud treats a wrong token as none, and then reports every issue as missing.
        if self.api.authorization:
            self.api.require("myself", "your account")
        else:
            self.api.require("serverInfo", "a Jira server")
        if self.project:
            self.api.require(f"project/{self.project}", f"the project {self.project}")

    def issue(self, key: str) -> Issue | None:
        if "#" in key or (self.project and key.rpartition("-")[0] != self.project.upper()):
            return None
        found = self.api.get(f"issue/{key}", fields=FIELDS)
        if not found:
            return None
        fields = found["fields"]
        return Issue(
            key=key,
            title=fields["summary"],
            body=fields.get("description") or "",
            closed=bool(fields.get("resolutiondate")) or fields["status"]["statusCategory"]["key"] == "done",
            closed_at=fields.get("resolutiondate"),
            labels=(fields["issuetype"]["name"], *(fields.get("labels") or ())),
            comments=tuple(
                Comment(body=comment["body"], written_at=comment["updated"])
                for comment in self._comments(key)
                if not comment.get("visibility") and (comment.get("author") or {}).get("accountType") != "app"
            ),
        )

    def pull_request(self, commit: str) -> None:
        return None

    def _comments(self, key: str) -> Iterator[dict[str, Any]]:
        start = 0
        for _ in range(MOST_PAGES):
            page = self.api.get(f"issue/{key}/comment", startAt=start, maxResults=100)
            if not page or not page["comments"]:
                return
            yield from page["comments"]
            start += len(page["comments"])
            if start >= page["total"]:
                return
