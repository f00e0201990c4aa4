"""An MLflow store, and where in it each evaluation is: one experiment a repository, one run an evaluation."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing
from itertools import count
from pathlib import Path
from typing import Any

from mlflow.entities import Experiment, Run
from mlflow.tracing.client import TracingClient
from mlflow.tracking.client import MlflowClient

from runner.records import RunInfo, digest
from runner.tracking.destination import Destination

OURS = "ownbench"  # tags the experiments that hold evaluations
RUN_KEY = "ownbench.key"
REPOSITORY_KEY = "ownbench.repository_key"


class TrackingStore:
    def __init__(self, destination: Destination) -> None:
        self.destination = destination
        self.uri = destination.uri or _embedded(destination)
        if self.is_database:
            from mlflow.store.db import utils

            utils.MAX_RETRY_COUNT = 2  # its own 10 take 100 s to give up on a database that is down
        with destination.home.lock(f"mlflow-{destination.key}"):  # opening a database may migrate it
            self.client = MlflowClient(self.uri)
        self.traces = TracingClient(self.uri).store

    @property
    def is_database(self) -> bool:
        return self.uri.startswith(("sqlite", "postgresql", "mysql", "mssql"))

    def _runs(self, tag: str, value: str) -> Iterator[Run]:
        """Newest first. Tags to search by hold digests, as MLflow's filters cannot quote every name."""
        found = self.client.search_experiments(filter_string=f"tags.{OURS} = 'true'")
        experiments, token = [experiment.experiment_id for experiment in found], None
        while experiments:
            page = self.client.search_runs(experiments, f"tags.`{tag}` = '{digest(value)}'", page_token=token)
            yield from page
            if not (token := page.token):
                return

    def find(self, run_id: str) -> Run | None:
        """By the id in run.json."""
        return next(self._runs(RUN_KEY, run_id), None)

    def of_repository(self, repository: str) -> Iterator[Run]:
        return self._runs(REPOSITORY_KEY, repository)

    def find_or_create(self, info: RunInfo, experiment: str | None, project_run: str | None) -> Run:
        tags = {RUN_KEY: digest(info.id), REPOSITORY_KEY: digest(info.repository)}
        with self.destination.home.lock(f"mlflow-{self.destination.key}"):
            if run := self.find(info.id):
                return run
            started = self.by_id(project_run) if project_run else None  # it may be in another store
            home = self.client.get_experiment(started.info.experiment_id) if started else None
            home = home or self._experiment(experiment or info.repository)
            if OURS not in home.tags:
                self.client.set_experiment_tag(home.experiment_id, OURS, "true")
            if "mlflow.experimentKind" not in home.tags:
                self.client.set_experiment_tag(home.experiment_id, "mlflow.experimentKind", "genai_development")
            if started and RUN_KEY not in started.data.tags:
                self.client.update_run(started.info.run_id, name=info.name[:250])
                for key in reversed(tags):  # the key that marks it as taken goes last
                    self.client.set_tag(started.info.run_id, key, tags[key])
                return started
            return self.client.create_run(
                home.experiment_id, int(info.started_at.timestamp() * 1000), tags, info.name[:250]
            )

    def by_id(self, run_id: str) -> Run | None:
        try:
            return self.client.get_run(run_id)
        except Exception as error:
            if is_missing(error):
                return None
            raise

    def _experiment(self, name: str) -> Experiment:
        """A deleted experiment keeps its name, so its successor is numbered."""
        for number in count(1):
            numbered = name if number == 1 else f"{name} ({number})"
            found = self.client.get_experiment_by_name(numbered)
            if not found:
                return self.client.get_experiment(self.client.create_experiment(numbered, self._artifacts(numbered)))
            if found.lifecycle_stage == "active":
                return found
        raise AssertionError

    def _artifacts(self, experiment: str) -> str | None:
        """A server has its own place for files. With a bare database, MLflow would use the current folder."""
        if not self.is_database:
            return None
        return self.destination.home.folder("mlflow", "artifacts", digest(experiment)[:8]).as_uri()


def is_missing(error: Exception) -> bool:
    return getattr(error, "error_code", None) == "RESOURCE_DOES_NOT_EXIST"


def _embedded(destination: Destination) -> str:
    from sqlalchemy import Engine, event

    @event.listens_for(Engine, "connect")
    def skip_needless_syncs(connection: Any, _: object) -> None:
        if isinstance(connection, sqlite3.Connection):  # with a write-ahead log, this is as safe from corruption
            connection.execute("PRAGMA synchronous = NORMAL")

    with destination.home.lock("mlflow-embedded"):
        if not destination.database.exists():
            _create(destination.database, destination.home.folder("mlflow", "artifacts"))
    return _sqlite_uri(destination.database)


def _create(database: Path, artifacts: Path) -> None:
    """MLflow's migrations cannot resume after a kill, so they run on a draft."""
    from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore

    for stale in (*database.parent.glob("draft.db*"), *database.parent.glob(f"{database.name}-*")):
        stale.unlink()
    draft = database.with_name("draft.db")
    with closing(sqlite3.connect(draft)) as connection:
        connection.execute("PRAGMA journal_mode = WAL")  # the UI and several writers do not block each other
    SqlAlchemyStore(_sqlite_uri(draft), artifacts.as_uri()).engine.dispose()  # type: ignore[no-untyped-call]
    with closing(sqlite3.connect(draft)) as connection:
        connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    draft.replace(database)


def _sqlite_uri(path: Path) -> str:
    from sqlalchemy import URL

    return URL.create("sqlite", database=str(path)).render_as_string()
