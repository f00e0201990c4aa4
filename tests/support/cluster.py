"""A two-node Ray cluster in namespaces of its own: no network but loopback, and no process outlives it."""

import os
import secrets
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

HOST, PORT = "127.0.0.2", 6399  # Ray would swap 127.0.0.1 for an outward address
ADDRESS = f"{HOST}:{PORT}"
PRIVATE = ["unshare", "--map-root-user", "--net", "--pid", "--mount-proc", "--kill-child"]
TESTS = Path(__file__).parents[1]


def available():
    if not shutil.which("unshare") or not shutil.which("ip"):
        return False
    return subprocess.run([*PRIVATE, "true"]).returncode == 0


def run_privately(arguments, folder, seconds):
    """Run Python where nodes can be started, with none of this shell's variables but those for building."""
    kept = ("PATH", "PIP_", "UV_", "SSL_", "PYTHONDONTWRITEBYTECODE")
    variables = {name: value for name, value in os.environ.items() if name.startswith(kept)} | {
        "HOME": str(folder),
        "PYTHONPATH": str(TESTS),
        "RAY_AUTH_TOKEN": secrets.token_hex(),
        "RAY_USAGE_STATS_ENABLED": "0",
    }
    command = [*PRIVATE, "sh", "-c", 'ip link set lo up && "$@"', "sh", sys.executable, *map(str, arguments)]
    with tempfile.TemporaryDirectory(prefix="ray", dir="/tmp") as short:  # its sockets' paths must be short
        variables["RAY_TMPDIR"] = short
        return subprocess.run(command, env=variables, cwd=folder, capture_output=True, text=True, timeout=seconds)


class ClusterNode:
    """A Ray node that has its own HOME, and cannot see the driver's folder."""

    def __init__(self, home, hidden, *options):
        self._log = home / "ray.log"
        home.mkdir(exist_ok=True)
        hide = ["unshare", "--mount", "sh", "-c", 'mount -t tmpfs none "$0" && exec "$@"', hidden]
        start = [sys.executable, "-m", "ray.scripts.scripts", "start", "--block", "--num-cpus=1"]
        with self._log.open("w") as log:
            self._process = subprocess.Popen(
                [*hide, *start, "--object-store-memory=100000000", *options],
                env={**os.environ, "HOME": str(home), "NODE_KEY": home.name, "PYTHONUNBUFFERED": "1"},
                cwd=home,
                stdout=log,
                stderr=log,
            )
        wait_until(lambda: "Ray runtime started" in self._log.read_text() or self._process.poll() is not None)
        assert self._process.poll() is None, self._log.read_text()

    def kill(self):
        import psutil

        root = psutil.Process(self._process.pid)
        for process in [root, *root.children(recursive=True)]:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        self._process.wait()


def wait_until(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited too long"
        time.sleep(0.05)


def head_node(folder, hidden):
    assert [name for _, name in socket.if_nameindex() if name.startswith(("eth", "en", "wl"))] == []
    return ClusterNode(
        folder / "head", hidden, "--head", f"--node-ip-address={HOST}", f"--port={PORT}", "--include-dashboard=false"
    )


def second_node(folder, hidden):
    ports = ("--min-worker-port=21000", "--max-worker-port=21999", "--dashboard-agent-listen-port=0")
    return ClusterNode(folder / "second", hidden, f"--address={ADDRESS}", "--node-ip-address=127.0.0.3", *ports)
