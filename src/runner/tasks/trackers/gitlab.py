"""GitLab, hosted or self-managed."""

from datetime import datetime
from urllib.parse import quote

from runner.tasks.trackers.base import Comment, Issue, PullRequest
from runner.tasks.trackers.http import TrackerApi
from runner.tasks.trackers.references import mentioned


class GitLab:
    token_env = "GITLAB_TOKEN"

    def __init__(self, api: TrackerApi, project: str) -> None:
        self.api = api
        self.project = project

    @staticmethod
    def api_url(site: str) -> str:
        return f"{site.removesuffix('/api/v4')}/api/v4"

    def check(self) -> None:
        self.api.require(_path(self.project), f"the project {self.project}")

    def issue(self, key: str) -> Issue | None:
        project, mark, number = key.rpartition("#")
        path = f"{_path(project or self.project)}/issues/{number}"
        found = self.api.get(path) if mark else None
        if not found:
            return None
        # Notes take a token even on public projects.
        readable = found["user_notes_count"] and self.api.authorization
        notes = self.api.pages(f"{path}/notes", sort="asc", order_by="created_at") if readable else ()
        return Issue(
            key=key,
            title=found["title"],
            body=found["description"] or "",
            closed=found["state"] == "closed",
            closed_at=found["closed_at"],
            labels=found["labels"],
            comments=tuple(
                Comment(body=note["body"], written_at=note["updated_at"])
                for note in notes
                if not (note["system"] or note.get("internal") or note.get("confidential"))
            ),
        )

    def pull_request(self, commit: str) -> PullRequest | None:
        requests = self.api.pages(f"{_path(self.project)}/repository/commits/{commit}/merge_requests")
        merged = [one for one in requests if one["state"] == "merged"]
        if not merged:
            return None
        found = min(
            merged, key=lambda one: (commit not in (one["merge_commit_sha"], one["squash_commit_sha"]), one["iid"])
        )
        path = f"{_path(self.project)}/merge_requests/{found['iid']}"
        dates = [
            found["created_at"],
            *(one.get("authored_date") or one["created_at"] for one in self.api.pages(f"{path}/commits")),
        ]
        # An issue of an outside tracker comes with only its key, as `id`.
        closes = [
            mentioned(one["web_url"]) if "iid" in one else [str(one["id"])]
            for one in self.api.pages(f"{path}/closes_issues")
        ]
        return PullRequest(
            key=f"!{found['iid']}",
            title=found["title"],
            body=found["description"] or "",
            branch=found["source_branch"],
            labels=found["labels"],
            started_at=min(map(datetime.fromisoformat, dates)),
            closes=tuple(key for keys in closes for key in keys),
        )


def _path(project: str) -> str:
    return f"projects/{quote(project, safe='')}"
