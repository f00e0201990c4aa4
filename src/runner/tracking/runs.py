"""Reading runs back, so that a colleague can compare them from the tracking store alone."""

import re
from pathlib import Path
from tempfile import TemporaryDirectory

from runner.config.schema.tracking import TrackingSettings
from runner.errors import SetupError
from runner.storage.home import Home
from runner.storage.runs import RunFolder
from runner.tracking.archive import ARCHIVE, unpack
from runner.tracking.destination import Destination


def fetch_run(settings: TrackingSettings, home: Home, run_id: str) -> RunFolder:
    """Takes MLflow's id for the run, or the one in its run.json."""
    destination = Destination.of(settings, home)
    with destination.reading() as store:
        run = (store.by_id(run_id) if re.fullmatch("[0-9a-f]{32}", run_id) else None) or store.find(run_id)
        if not run:
            raise SetupError(f"MLflow at {destination.name} has no run {run_id!r}. Give a run's folder or its id.")
        found = run.info.run_id
        if ARCHIVE not in {file.path for file in store.client.list_artifacts(found)}:
            raise SetupError(f"MLflow run {run_id} holds no results: it is still going, or is not an evaluation.")
        folder = RunFolder(home.folder("mlflow", "fetched") / found)
        with TemporaryDirectory() as scratch, home.lock(f"fetch-{found}"):
            unpack(Path(store.client.download_artifacts(found, ARCHIVE, scratch)), folder)
    return folder


def recent_run_ids(
    settings: TrackingSettings, home: Home, repository: str, *, model: str | None = None, harness: str | None = None
) -> list[str]:
    """MLflow's ids of a repository's finished runs, newest first."""
    with Destination.of(settings, home).reading() as store:
        return [
            run.info.run_id
            for run in store.of_repository(repository)
            if run.info.status == "FINISHED"
            and model in (None, run.data.tags.get("ownbench.model"))
            and harness in (None, run.data.tags.get("ownbench.harness", ""))
        ]
