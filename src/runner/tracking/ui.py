"""MLflow's own pages, opened at the right place."""

import logging
import os
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from runner.config.schema.tracking import TrackingSettings
from runner.errors import InfrastructureError, SetupError
from runner.storage.home import Home
from runner.storage.runs import RunFolder
from runner.tracking.backlog import abandoned_backlogs
from runner.tracking.connecting import required_store
from runner.tracking.location import TrackingLocation
from runner.tracking.mlflow_logger import MlflowLogger

if TYPE_CHECKING:
    from runner.tracking.store import TrackingStore

logger = logging.getLogger(__name__)

LOOPBACK = "127.0.0.1"
# Under gunicorn, MLflow serves its pages without its Assistant, which would run a coding agent, unsandboxed, on text
# that models wrote.
GUNICORN_OPTIONS = "--threads=8 --timeout=0 --graceful-timeout=1 --no-control-socket"
# Runs a command, and ends its whole process group when stdin closes, as it does even if we are killed.
UNTIL_STDIN_CLOSES = 'exec 3<&0; { read -r _ <&3; kill 0; } >/dev/null 2>&1 & exec "$@"'


def serve_ui(
    settings: TrackingSettings, home: Home, folders: Sequence[RunFolder], announce: Callable[[str], None]
) -> None:
    """Announces the link to the runs' trend page, or to the comparison of two, then serves it until Ctrl-C."""
    location = TrackingLocation.of(settings, home)
    with MlflowLogger(settings, home) as mlflow_logger, required_store(location) as store:
        for folder in folders:
            if not store.find(folder.info().id):
                mlflow_logger.finish(folder)
    with required_store(location) as store:
        page = _page(store, folders)
    if page is None:
        raise SetupError(next(iter(mlflow_logger.warnings), "These runs were deleted from MLflow."))
    if location.is_server:
        announce(f"{location.name}/#{page}")
    elif location.is_database:
        port = _free_port(settings.port)
        _run_server(store, port, on_ready=lambda: announce(f"http://{LOOPBACK}:{port}/#{page}"))
    else:
        raise SetupError(f"{location.name} has pages of its own: open the experiment there.")


def check(settings: TrackingSettings, home: Home) -> str:
    """The store's state, for `doctor`."""
    if not settings.enabled:
        return "off"
    location = TrackingLocation.of(settings, home)
    with required_store(location) as store:
        store.client.search_experiments(max_results=1)
    if waiting := len(list(abandoned_backlogs(location))):
        return f"{location.name}; {waiting} earlier command(s) still to be logged: run `ui`"
    return location.name


def _page(store: "TrackingStore", folders: Sequence[RunFolder]) -> str | None:
    """None if the store lacks any of the runs."""
    runs = []
    for info in sorted((folder.info() for folder in folders), key=lambda info: info.started_at):
        run = store.find(info.id)
        if not run:
            return None
        runs.append(run.info)
    if not runs:
        return "/experiments"
    trend = f"/experiments/{runs[-1].experiment_id}/evaluation-runs"
    if len(runs) != 2 or runs[0].experiment_id != runs[1].experiment_id:
        return trend
    return f"{trend}/{runs[0].run_id}/details?compare=true&compareFrom=runs&compareRuns={runs[1].run_id}"


def _run_server(store: "TrackingStore", port: int, on_ready: Callable[[], None]) -> None:
    """Runs `mlflow server` until Ctrl-C."""
    artifacts = store.location.home.folder("mlflow", "artifacts")
    command = [sys.executable, "-P", "-m", "mlflow", "server", f"--host={LOOPBACK}", f"--port={port}", "--workers=1"]
    command += ["--no-serve-artifacts", f"--default-artifact-root={artifacts.as_uri()}"]
    variables = {
        "MLFLOW_BACKEND_STORE_URI": store.uri,  # other users could read it in an argument
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
        "MLFLOW_ENABLE_AI_GATEWAY": "false",
    }
    server = subprocess.Popen(
        ["sh", "-c", UNTIL_STDIN_CLOSES, "sh", *command, f"--gunicorn-opts={GUNICORN_OPTIONS}"],
        env=os.environ | variables,
        cwd=artifacts.parent,  # gunicorn runs code that it finds in its working folder
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        start_new_session=True,
    )
    with suppress(KeyboardInterrupt), server:
        while server.poll() is None and not _is_listening(port):
            time.sleep(0.1)
        if server.poll() is None:
            on_ready()
        for line in server.stdout or ():
            logger.info("%s", store.location.without_secrets(line.decode(errors="replace").rstrip()))
        raise InfrastructureError(f"`mlflow server` ended with status {server.wait()}. Its output is in the log.")


def _free_port(preferred: int) -> int:
    try:
        listener = socket.create_server((LOOPBACK, preferred))
    except OSError:
        listener = socket.create_server((LOOPBACK, 0))
    with listener:
        return int(listener.getsockname()[1])


def _is_listening(port: int) -> bool:
    with socket.socket() as client:
        return client.connect_ex((LOOPBACK, port)) == 0
