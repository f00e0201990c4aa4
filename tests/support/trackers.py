"""A loopback server that answers as GitHub, GitLab and Jira document, with two items to a page."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

PAGE = 2


class TrackerServer:
    def __init__(self):
        self.resources = {}  # path to JSON; a list is served in pages
        self.private = set()  # paths that exist only for the right token
        self.authorization = None  # the header that counts as signed in
        self.faults = []  # (status, headers, body) for the next requests; a status of None drops the connection
        self.requests = []  # (path, Authorization header)
        self.linked = {}  # pull request number to the (repository, number) pairs that GraphQL reports
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), self._handler())
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        self._server.shutdown()
        self._server.server_close()

    def _handler(self):
        tracker = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                status, headers, reply = tracker._answer(self.path, self.headers.get("Authorization"), body)
                if status is None:
                    return
                content = reply.encode() if isinstance(reply, str) else json.dumps(reply).encode()
                self.send_response(status)
                for name, value in (headers | {"Content-Length": len(content)}).items():
                    self.send_header(name, str(value))
                self.end_headers()
                self.wfile.write(content)

            def do_POST(self):
                self.do_GET()

            def log_message(self, *_):
                pass

        return Handler

    def _answer(self, target, authorization, body):
        address = urlsplit(target)
        path, query = address.path, {name: values[0] for name, values in parse_qs(address.query).items()}
        self.requests.append((path, authorization))
        if self.faults:
            return self.faults.pop(0)
        signed_in = authorization and authorization == self.authorization
        # Jira Cloud takes wrong credentials for none, except where an account is needed.
        needs_account = path.endswith(("/graphql", "/notes", "/myself"))
        if not signed_in and (needs_account or (authorization and not path.startswith("/rest/"))):
            return 401, {}, {"message": "Bad credentials"}
        if path == "/api/graphql":
            return 200, {}, self._linked_issues(json.loads(body)["variables"]["number"])
        if path not in self.resources or (path in self.private and not signed_in):
            return 404, {}, {"message": "Not Found"}
        found = self.resources[path]
        if isinstance(found, tuple):
            return found
        return self._page(path, found, query) if isinstance(found, list) else (200, {}, found)

    def _page(self, path, items, query):
        if path.startswith("/rest/"):
            start = int(query.get("startAt", 0))
            page = {"startAt": start, "maxResults": PAGE, "total": len(items)}
            return 200, {}, page | {"comments": items[start : start + PAGE]}
        number = int(query.get("page", 1))
        more = number * PAGE < len(items)
        headers = {"Link": f'<{self.url}{path}?page={number + 1}>; rel="next"'} if more else {}
        if path.startswith("/api/v4/"):
            headers = {"X-Page": number, "X-Next-Page": number + 1 if more else ""}
        return 200, headers, items[(number - 1) * PAGE : number * PAGE]

    def _linked_issues(self, number):
        nodes = [{"number": n, "repository": {"nameWithOwner": name}} for name, n in self.linked.get(number, ())]
        return {"data": {"repository": {"pullRequest": {"closingIssuesReferences": {"nodes": nodes}}}}}


class GitHub(TrackerServer):
    kind, project, root = "github", "team/tally", "/api/v3/repos/team/tally"

    def __init__(self):
        super().__init__()
        self.resources |= {self.root: {"full_name": self.project}, f"{self.root}/pulls": []}

    def issue(self, number, title, body, comments=(), closed_at="2025-03-20T00:00:00Z", labels=(), root=None):
        path = f"{root or self.root}/issues/{number}"
        self.resources[path] = {
            "number": number,
            "title": title,
            "body": body,
            "state": "closed" if closed_at else "open",
            "closed_at": closed_at,
            "labels": [{"name": name} for name in labels],
            "comments": len(comments),
        }
        self.resources[f"{path}/comments"] = [
            {"body": text, "created_at": when, "updated_at": when, "user": {"type": "Bot" if automatic else "User"}}
            for when, text, automatic in comments
        ]
        return path

    def pull_request(self, number, commit, title, body, first_commit="2025-03-10T00:00:00Z", closes=()):
        request = {"number": number, "title": title, "body": body, "labels": [], "head": {"ref": "work"}}
        request |= {"created_at": "2025-03-12T00:00:00Z", "merged_at": "2025-03-20T00:00:00Z"}
        abandoned = request | {"number": 999, "merged_at": None, "merge_commit_sha": None}
        self.resources[f"{self.root}/commits/{commit}/pulls"] = [abandoned, request | {"merge_commit_sha": commit}]
        self.resources[f"{self.root}/pulls/{number}/commits"] = [{"commit": {"author": {"date": first_commit}}}]
        self.resources[self.issue(number, title, body)]["pull_request"] = {}
        self.linked[number] = [(self.project, issue) for issue in closes]


class GitLab(TrackerServer):
    kind, project, root = "gitlab", "group/team/tally", "/api/v4/projects/group%2Fteam%2Ftally"

    def __init__(self):
        super().__init__()
        self.resources[self.root] = {"id": 3, "path_with_namespace": self.project}

    def issue(self, number, title, body, comments=(), closed_at="2025-03-20T00:00:00.000Z", labels=()):
        path = f"{self.root}/issues/{number}"
        self.resources[path] = {
            "id": 7000 + number,
            "iid": number,
            "title": title,
            "description": body,
            "labels": list(labels),
            "state": "closed" if closed_at else "opened",
            "closed_at": closed_at,
            "user_notes_count": len(comments),
            "web_url": f"{self.url}/{self.project}/-/issues/{number}",
        }
        self.resources[f"{path}/notes"] = [
            {"body": text, "created_at": when, "updated_at": when, "system": automatic, "internal": False}
            for when, text, automatic in comments
        ]
        return path

    def pull_request(self, number, commit, title, body, first_commit="2025-03-10T00:00:00Z", closes=()):
        request = {"iid": number, "title": title, "description": body, "labels": [], "source_branch": "work"}
        request |= {"state": "merged", "created_at": "2025-03-12T00:00:00.000Z"}
        request |= {"merge_commit_sha": None, "squash_commit_sha": commit}
        path = f"{self.root}/merge_requests/{number}"
        self.resources[f"{self.root}/repository/commits/{commit}/merge_requests"] = [request]
        self.resources[f"{path}/commits"] = [{"created_at": first_commit, "authored_date": first_commit}]
        outside = [{"id": "OTHER-1", "title": "External Issue OTHER-1"}]
        self.resources[f"{path}/closes_issues"] = [self.resources[f"{self.root}/issues/{n}"] for n in closes] + outside


class Jira(TrackerServer):
    kind, project, root = "jira", "PAY", "/rest/api/2/project/PAY"

    def __init__(self):
        super().__init__()
        self.resources |= {self.root: {"key": "PAY"}, "/rest/api/2/myself": {"active": True}}
        self.resources["/rest/api/2/serverInfo"] = {"deploymentType": "Cloud"}

    def issue(self, number, title, body, comments=(), closed_at="2025-03-20T00:00:00.000+0000", labels=()):
        path = f"/rest/api/2/issue/PAY-{number}"
        fields = {"summary": title, "description": body, "labels": list(labels), "issuetype": {"name": "Task"}}
        fields |= {"resolutiondate": closed_at, "status": {"statusCategory": {"key": "done" if closed_at else "new"}}}
        self.resources[path] = {"id": "10001", "key": f"PAY-{number}", "fields": fields}
        self.resources[f"{path}/comment"] = [
            {
                "body": text,
                **dict.fromkeys(("created", "updated"), when.replace("Z", ".000+0000")),
                "author": {"accountType": "app" if automatic else "atlassian"},
            }
            for when, text, automatic in comments
        ]
        return path
