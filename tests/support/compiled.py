"""For the tests of the compiled languages: a private index, and a look inside a task's environment."""

import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from runner.config.schema.limits import Limits
from runner.environments.environment import TaskEnvironment
from runner.records import EnvironmentSpec
from runner.sandbox.layers import LayerCache
from runner.storage.git import GitStore
from runner.toolchains.base import Project


@contextmanager
def index(files, authorization=None):
    """Serves `files`, which may be filled in later, on loopback; gives the address."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            body = files.get(self.path)
            refused = authorization and self.headers["Authorization"] != authorization
            status, body = (401, b"") if refused else (404, b"") if body is None else (200, body)
            self.send_response(status)
            self.send_header("WWW-Authenticate", 'Basic realm="index"')
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def trees(home, history, *commits):
    store = GitStore(home, history.path.name)
    store.git("fetch", "--quiet", str(history.path), "HEAD")
    return [store.tree(store.tree_of(history.git("rev-parse", commit).decode().strip())) for commit in commits]


def env(sandbox, home, history, commit, toolchain, /, **environment):
    merged, snapshot = trees(home, history, commit, f"{commit}^")
    project = Project(merged, snapshot, EnvironmentSpec(**{"toolchain": "any", **environment}), sandbox.on_host)
    return TaskEnvironment(LayerCache(sandbox, home, Limits()), toolchain, project)


def files_holding(layer, *needles):
    """The files of a layer on the host that hold any of the texts."""
    files = (path for path in Path(layer.volume).rglob("*") if path.is_file() and not path.is_symlink())
    return [path for path in files if (data := path.read_bytes()) and any(text.encode() in data for text in needles)]


def verdicts(trials):
    return {name: trial["reason"] or trial["outcome"] for name, trial in trials.items()}
