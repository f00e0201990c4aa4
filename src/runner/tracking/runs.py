"""Reading runs back, so that a colleague can compare them from the tracking store alone."""

import re
from pathlib import Path
from tempfile import TemporaryDirectory

from runner.config.schema.tracking import TrackingSettings
from runner.errors import SetupError
from runner.storage.home import Home
from runner.storage.runs import RunFolder
from runner.tracking.archive import ARCHIVE, unpack
from runner.tracking.connecting import required_store
from runner.tracking.location import TrackingLocation

_MLFLOW_RUN_ID = re.compile("[0-9a-f]{32}")


def fetch_run(settings: TrackingSettings, home: Home, run_id: str) -> RunFolder:
    """Takes MLflow's id for the run, or the one in its run.json."""
    location = TrackingLocation.of(settings, home)
    with required_store(location) as store:
        run = store.find_by_mlflow_id(run_id) if _MLFLOW_RUN_ID.fullmatch(run_id) else None
        run = run or store.find(run_id)
        if not run:
            raise SetupError(f"MLflow at {location.name} has no run {run_id!r}. Give a run's folder or its id.")
        mlflow_id = run.info.run_id
        if ARCHIVE not in {file.path for file in store.client.list_artifacts(mlflow_id)}:
            raise SetupError(f"MLflow run {run_id} holds no results: it is still going, or is not an evaluation.")
        folder = RunFolder(home.folder("mlflow", "fetched") / mlflow_id)
        with TemporaryDirectory() as scratch, home.lock(f"fetch-{mlflow_id}"):
            unpack(Path(store.client.download_artifacts(mlflow_id, ARCHIVE, scratch)), folder)
    return folder


def recent_run_ids(settings: TrackingSettings, home: Home, repository: str) -> list[str]:
    """MLflow's ids of a repository's finished runs, newest first."""
    with required_store(TrackingLocation.of(settings, home)) as store:
        return [run.info.run_id for run in store.runs_of(repository) if run.info.status == "FINISHED"]
