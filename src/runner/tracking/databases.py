"""Gets a database ready for MLflow to open."""

import logging
import os
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from mlflow import MlflowClient
from sqlalchemy import URL, Engine, NullPool, create_engine, event, make_url

from runner.tracking.location import TrackingLocation

logger = logging.getLogger(__name__)


def prepare_database(location: TrackingLocation) -> str:
    """Returns the URI of a database that answers. The one in `home` is made if it is missing."""
    if not location.uri:
        event.listen(Engine, "connect", _sync_less_often)
        if not location.local_database.exists():
            _create(location.local_database)
    uri = location.uri or _sqlite_uri(location.local_database)
    _check_connection(make_url(uri))
    return uri


def _check_connection(url: URL) -> None:
    """Fails at once for a database that is down, where MLflow would go on trying for 100 s."""
    if any(name.startswith("MLFLOW_MYSQL_SSL_") for name in os.environ):
        return  # only MLflow connects with these certificates
    if url.get_backend_name() == "sqlite" and url.database:
        Path(url.database).parent.mkdir(parents=True, exist_ok=True)
    create_engine(url, poolclass=NullPool).connect().close()


def _sync_less_often(connection: object, _: object) -> None:
    if isinstance(connection, sqlite3.Connection):
        connection.execute("PRAGMA synchronous = NORMAL")  # with a write-ahead log, as safe from corruption as FULL


def _create(database: Path) -> None:
    """MLflow's migrations cannot resume after a kill, so they run on a draft, and a copy of it is moved in whole."""
    logger.info("Creating %s", database)
    database.parent.mkdir(exist_ok=True)
    for stale_log in database.parent.glob(f"{database.name}-*"):
        stale_log.unlink()
    for stale_folder in database.parent.glob("draft-*"):
        shutil.rmtree(stale_folder)
    with TemporaryDirectory(prefix="draft-", dir=database.parent, ignore_cleanup_errors=True) as folder:
        draft = Path(folder, "draft.db")
        copy = Path(folder, "copy.db")
        with closing(sqlite3.connect(draft)) as source, closing(sqlite3.connect(copy)) as target:
            source.execute("PRAGMA journal_mode = WAL")  # the UI and several writers do not block each other
            MlflowClient(_sqlite_uri(draft))  # makes the tables, and never closes the file
            source.backup(target)
        copy.replace(database)


def _sqlite_uri(path: Path) -> str:
    return URL.create("sqlite", database=str(path)).render_as_string()
