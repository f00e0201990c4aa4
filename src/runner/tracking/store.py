"""An MLflow store, and where in it each run is: by default, in an experiment named for its repository."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

from mlflow import MlflowClient, MlflowException
from mlflow.entities import Experiment, Run

# MlflowClient traces only live code: it picks the ids, and swallows a failed write. This takes a finished trace.
from mlflow.tracing.client import TracingClient

from runner.records import RunInfo, digest
from runner.tracking.location import TrackingLocation

EXPERIMENT_TAG = "ownbench"  # marks the experiments that hold our runs
# These two hold digests, as MLflow's filters cannot quote every name.
RUN_KEY = "ownbench.key"
REPOSITORY_KEY = "ownbench.repository_key"
LONGEST_NAME = 250


class TrackingStore:
    """An open MLflow store."""

    def __init__(self, location: TrackingLocation) -> None:
        self.location = location
        self.uri = location.uri
        with self._locked():  # opening a database may create or migrate it
            if location.is_database:
                from runner.tracking.databases import prepare_database

                self.uri = prepare_database(location)
            self.client = MlflowClient(self.uri)
        self.tracing = TracingClient(self.uri)

    def find(self, run_id: str) -> Run | None:
        """By the id in run.json."""
        return next(self._runs_tagged(RUN_KEY, run_id), None)

    def find_by_mlflow_id(self, mlflow_id: str) -> Run | None:
        with ignoring_missing():
            return self.client.get_run(mlflow_id)
        return None

    def runs_of(self, repository: str) -> Iterator[Run]:
        """Newest first."""
        return self._runs_tagged(REPOSITORY_KEY, repository)

    def find_or_create(self, info: RunInfo, experiment_name: str | None, project_run_id: str | None) -> Run:
        """The run that `mlflow run` made for the command, if there is one, goes to the first to ask."""
        # RUN_KEY is set last, because it marks a run as taken.
        tags = {REPOSITORY_KEY: digest(info.repository), RUN_KEY: digest(info.id)}
        name = info.name[:LONGEST_NAME]
        with self._locked():
            if run := self.find(info.id):
                return run
            project_run = self.find_by_mlflow_id(project_run_id) if project_run_id else None
            if project_run:
                experiment = self.client.get_experiment(project_run.info.experiment_id)
            else:
                experiment = self._active_experiment(experiment_name or info.repository)
            for key, value in {EXPERIMENT_TAG: "true", "mlflow.experimentKind": "genai_development"}.items():
                if key not in experiment.tags:
                    self.client.set_experiment_tag(experiment.experiment_id, key, value)
            if not project_run or RUN_KEY in project_run.data.tags:
                started_ms = int(info.started_at.timestamp() * 1000)
                return self.client.create_run(experiment.experiment_id, started_ms, tags, name)
            self.client.update_run(project_run.info.run_id, name=name)
            for key, value in tags.items():
                self.client.set_tag(project_run.info.run_id, key, value)
            return project_run

    def _locked(self) -> AbstractContextManager[None]:
        return self.location.home.lock(f"mlflow-{self.location.key}")

    def _runs_tagged(self, tag: str, value: str) -> Iterator[Run]:
        experiments = self.client.search_experiments(filter_string=f"tags.{EXPERIMENT_TAG} = 'true'")
        if not experiments:
            return
        ids = [experiment.experiment_id for experiment in experiments]
        query = f"tags.`{tag}` = '{digest(value)}'"
        page = self.client.search_runs(ids, query)
        yield from page
        while page.token:
            page = self.client.search_runs(ids, query, page_token=page.token)
            yield from page

    def _active_experiment(self, name: str, number: int = 1) -> Experiment:
        """A deleted experiment keeps its name, so its successor is numbered."""
        numbered = name if number == 1 else f"{name} ({number})"
        found = self.client.get_experiment_by_name(numbered)
        if found and found.lifecycle_stage == "active":
            return found
        if found:
            return self._active_experiment(name, number + 1)
        artifacts = None  # a server has its own place for them
        if self.location.is_database:  # MLflow would use the current folder
            artifacts = self.location.home.folder("mlflow", "artifacts", digest(numbered)[:8]).as_uri()
        return self.client.get_experiment(self.client.create_experiment(numbered, artifacts))


@contextmanager
def ignoring_missing() -> Iterator[None]:
    """Leaves the block quietly if MLflow does not have what is asked for."""
    try:
        yield
    except MlflowException as error:
        if error.error_code != "RESOURCE_DOES_NOT_EXIST":
            raise
