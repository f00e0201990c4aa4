"""GitHub and GitHub Enterprise."""

from collections.abc import Iterator
from typing import Any
from urllib.parse import urlsplit

from runner.tasks.trackers.base import Comment, Issue, PullRequest
from runner.tasks.trackers.http import TrackerApi

LINKED_ISSUES = """
query($owner: String!, $name: String!, $number: Int!) {
  repository(owner: $owner, name: $name) {
    pullRequest(number: $number) {
      closingIssuesReferences(first: 25) { nodes { number repository { nameWithOwner } } }
    }
  }
}"""


class GitHub:
    token_env = "GITHUB_TOKEN"

    def __init__(self, api: TrackerApi, project: str) -> None:
        self.api = api
        self.project = project

    @staticmethod
    def api_url(site: str) -> str:
        host = urlsplit(site).hostname or ""
        if host in ("github.com", "www.github.com", "ssh.github.com"):
            return "https://api.github.com"
        if host.startswith("api.") or site.endswith("/api/v3"):
            return site
        return f"https://api.{host}" if host.endswith(".ghe.com") else f"{site}/api/v3"

    def check(self) -> None:
        self.api.require(f"repos/{self.project}", f"the repository {self.project}")
        self.api.require(f"repos/{self.project}/pulls", f"the pull requests of {self.project}")

    def issue(self, key: str) -> Issue | None:
        project, mark, number = key.rpartition("#")
        if not mark or project.count("/") > 1:
            return None
        path = f"repos/{project or self.project}/issues/{number}"
        found = self.api.get(path)
        if not found or "pull_request" in found:
            return None
        comments = self.api.pages(f"{path}/comments") if found["comments"] else ()
        return Issue(
            key=key,
            title=found["title"],
            body=found["body"] or "",
            closed=found["state"] == "closed",
            closed_at=found["closed_at"],
            labels=(*_labels(found), *filter(None, [(found.get("type") or {}).get("name")])),
            comments=tuple(
                Comment(body=comment["body"] or "", written_at=comment["updated_at"])
                for comment in comments
                if (comment["user"] or {}).get("type") != "Bot"
            ),
        )

    def pull_request(self, commit: str) -> PullRequest | None:
        merged = [one for one in self.api.pages(f"repos/{self.project}/commits/{commit}/pulls") if one["merged_at"]]
        if not merged:
            return None
        found = min(merged, key=lambda one: (one["merge_commit_sha"] != commit, one["merged_at"]))
        commits = self.api.pages(f"repos/{self.project}/pulls/{found['number']}/commits")
        authors = filter(None, (one["commit"]["author"] for one in commits))
        return PullRequest(
            key=f"#{found['number']}",
            title=found["title"],
            body=found["body"] or "",
            branch=found["head"]["ref"],
            labels=_labels(found),
            started_at=min([found["created_at"], *(author["date"] for author in authors)]),  # all in UTC
            closes=tuple(self._linked_issues(found["number"])),
        )

    def _linked_issues(self, number: int) -> Iterator[str]:
        """Links made in the sidebar show only in GraphQL, which takes a token."""
        if not self.api.authorization:
            return
        owner, _, name = self.project.partition("/")
        request = {"query": LINKED_ISSUES, "variables": {"owner": owner, "name": name, "number": number}}
        found = self.api.post(self.api.url.removesuffix("/v3") + "/graphql", request)
        for field in ("data", "repository", "pullRequest", "closingIssuesReferences", "nodes"):
            found = (found or {}).get(field)
        for node in filter(None, found or ()):
            yield f"{node['repository']['nameWithOwner']}#{node['number']}"


def _labels(found: dict[str, Any]) -> tuple[str, ...]:
    return tuple(label if isinstance(label, str) else label["name"] for label in found["labels"])
