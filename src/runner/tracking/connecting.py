"""Loads MLflow, on first use and with our settings, and opens a store."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from runner.errors import SetupError
from runner.tracking.location import TrackingLocation

if TYPE_CHECKING:
    from runner.tracking.store import TrackingStore

logger = logging.getLogger(__name__)
logging.getLogger("mlflow").addHandler(logging.NullHandler())  # keeps its messages, which can hold the URI, off stderr

MLFLOW_VARIABLES = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "MLFLOW_CONFIGURE_LOGGING": "false",
    "MLFLOW_ENABLE_ASYNC_LOGGING": "false",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
}


def open_store(location: TrackingLocation) -> "TrackingStore":
    os.environ.update(MLFLOW_VARIABLES)  # MLflow reads some of them as it is imported
    os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "1")  # its own 7 take four minutes to give up
    os.environ.setdefault("MLFLOW_HTTP_REQUEST_TIMEOUT", "30")
    from runner.tracking.store import TrackingStore

    return TrackingStore(location)


@contextmanager
def required_store(location: TrackingLocation) -> Iterator["TrackingStore"]:
    """For commands that cannot do without the store: any fault in the block becomes a SetupError."""
    try:
        yield open_store(location)
    except SetupError:
        raise
    except Exception as error:
        logger.warning("MLflow at %s failed", location.name, exc_info=True)
        reason = location.explain(error)
        raise SetupError(f"Cannot use MLflow at {location.name}: {reason}. Check tracking.uri.") from None
