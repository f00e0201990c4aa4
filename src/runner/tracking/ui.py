"""MLflow's own pages, opened at the right place."""

import os
import socket
import warnings
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from runner.config.schema.tracking import TrackingSettings
from runner.errors import SetupError
from runner.storage.home import Home
from runner.storage.runs import RunFolder
from runner.tracking.backlog import abandoned
from runner.tracking.destination import Destination
from runner.tracking.mirror import MlflowLogger

if TYPE_CHECKING:
    from runner.tracking.store import TrackingStore


def serve_ui(
    settings: TrackingSettings, home: Home, folders: Sequence[RunFolder], announce: Callable[[str], None]
) -> None:
    """Announces the link to the runs' trend page, or to the comparison of two, then serves it until Ctrl-C."""
    destination = Destination.of(settings, home)
    with MlflowLogger(settings, home) as mirror, destination.reading() as store:
        for folder in folders:
            if not store.find(folder.info().id):
                mirror.finish(folder)
    with destination.reading() as store:
        page = _page(store, folders)
    if page is None:
        raise SetupError(mirror.warnings[0] if mirror.warnings else "These runs were deleted from MLflow.")
    if destination.is_server:
        announce(f"{destination.name}/#{page}")
    elif store.is_database:
        _serve(store, settings.port, lambda address: announce(f"{address}/#{page}"))
    else:
        raise SetupError(f"{destination.name} has pages of its own: open the experiment there.")


def check(settings: TrackingSettings, home: Home) -> str:
    if not settings.enabled:
        return "off"
    destination = Destination.of(settings, home)
    with destination.reading() as store:
        store.client.search_experiments(max_results=1)
    behind = sum(1 for _ in abandoned(destination))
    return destination.name + (f"; {behind} earlier command(s) still to be logged: run `ui`" if behind else "")


def _page(store: "TrackingStore", folders: Sequence[RunFolder]) -> str | None:
    infos = sorted((folder.info() for folder in folders), key=lambda info: info.started_at)
    runs = [run.info for info in infos if (run := store.find(info.id))]
    if len(runs) < len(infos):
        return None
    if not runs:
        return "/experiments"
    trend = f"/experiments/{runs[-1].experiment_id}/evaluation-runs"
    if len(runs) != 2 or runs[0].experiment_id != runs[1].experiment_id:
        return trend
    return f"{trend}/{runs[0].run_id}/details?compare=true&compareFrom=runs&compareRuns={runs[1].run_id}"


def _serve(store: "TrackingStore", port: int, announce: Callable[[str], None]) -> None:
    """In this process: `mlflow server` starts several, which outlive a parent that is killed."""
    import uvicorn

    # MLflow's start-up hook only tidies after its assistant, which includes removing Docker containers.
    config = uvicorn.Config(_pages(store), lifespan="off", log_level="critical", timeout_graceful_shutdown=1)
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except OSError:
        listener = socket.create_server(("127.0.0.1", 0))
    with listener, suppress(KeyboardInterrupt):
        announce(f"http://127.0.0.1:{listener.getsockname()[1]}")
        uvicorn.Server(config).run([listener])


def _pages(store: "TrackingStore") -> Callable[..., Awaitable[None]]:
    """MLflow's application without its assistant, which would run a coding agent, unsandboxed, on models' text."""
    os.environ.update(MLFLOW_SERVER_ENABLE_JOB_EXECUTION="false", MLFLOW_ENABLE_AI_GATEWAY="false")
    with warnings.catch_warnings(action="ignore"):
        from mlflow.server import constants
        from mlflow.server.fastapi_app import create_fastapi_app
        from starlette.responses import Response

    os.environ[constants.BACKEND_STORE_URI_ENV_VAR] = os.environ[constants.REGISTRY_STORE_URI_ENV_VAR] = store.uri
    os.environ[constants.ARTIFACT_ROOT_ENV_VAR] = store.destination.home.folder("mlflow", "artifacts").as_uri()
    mlflow = create_fastapi_app()

    async def application(scope: Any, receive: Any, send: Any) -> None:
        await (Response(status_code=404) if "/mlflow/assistant" in scope["path"] else mlflow)(scope, receive, send)

    return application
