"""Which store the settings mean, and the way into it."""

import logging
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import unquote

from runner.config.schema.tracking import TrackingSettings
from runner.errors import SetupError
from runner.records import digest
from runner.redaction import without_credentials
from runner.storage.home import Home

if TYPE_CHECKING:
    from runner.tracking.store import TrackingStore

_SCHEME = re.compile(r"databricks(-uc)?$|(?!file:)[a-z][a-z0-9+.-]*://.|arn:")


@dataclass(frozen=True)
class Destination:
    home: Home
    uri: str | None = field(repr=False)  # None is the SQLite file in `home`

    @classmethod
    def of(cls, settings: TrackingSettings, home: Home) -> "Destination":
        if not settings.enabled:
            raise SetupError("This needs MLflow, but tracking is off. Leave out `tracking=none`.")
        uri = (settings.uri or os.environ.get("MLFLOW_TRACKING_URI", "")).strip().rstrip("/")
        if settings.shared and not uri:
            raise SetupError("`tracking=server` needs an address: set tracking.uri=https://... or MLFLOW_TRACKING_URI.")
        if uri and not _SCHEME.match(uri):
            raise SetupError(
                f"{'tracking.uri' if settings.uri else 'MLFLOW_TRACKING_URI'} is not a server or a database. "
                "Write it as http://HOST:PORT, https://HOST or sqlite:///FILE; MLflow no longer stores runs in folders."
            )
        if uri.startswith("sqlite:///"):
            uri = f"sqlite:///{Path(uri.removeprefix('sqlite:///')).expanduser().absolute()}"
        return cls(Home(home.path.absolute()), uri or None)

    @property
    def is_server(self) -> bool:
        return (self.uri or "").startswith(("http://", "https://"))

    @property
    def database(self) -> Path:
        return self.home.path / "mlflow" / "mlflow.db"

    @property
    def name(self) -> str:
        """Safe to print."""
        return without_credentials(self.uri) if self.uri else str(self.database)

    @property
    def key(self) -> str:
        return digest(self.name) if self.uri else "embedded"

    def explain(self, error: BaseException) -> str:
        """One line on the first cause of an error, with no credential in it."""
        while cause := error.__cause__ or error.__context__:
            error = cause
        text = without_credentials(str(error).strip().partition("\n")[0] or type(error).__name__)
        if login := re.search(r"://(?:[^:/]*:)?(.+)@", self.uri or ""):
            text = text.replace(login[1], "***").replace(unquote(login[1]), "***")
        return text[:300].rstrip(".")

    @contextmanager
    def reading(self) -> Iterator["TrackingStore"]:
        """For commands that cannot do without the store."""
        try:
            yield self.connect()
        except SetupError:
            raise
        except Exception as error:
            raise SetupError(f"Cannot use MLflow at {self.name}: {self.explain(error)}. Check tracking.uri.") from None

    def connect(self) -> "TrackingStore":
        """Imports MLflow, which reads these variables as it loads."""
        os.environ.update(
            MLFLOW_DISABLE_TELEMETRY="true", MLFLOW_MODEL_CATALOG_URI="", MLFLOW_CONFIGURE_LOGGING="false"
        )
        os.environ.update(MLFLOW_ENABLE_ASYNC_LOGGING="false", MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR="false")
        os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "1")  # its own 7 take four minutes to give up
        os.environ.setdefault("MLFLOW_HTTP_REQUEST_TIMEOUT", "30")
        logging.getLogger("mlflow").setLevel(logging.CRITICAL)  # its messages can hold the URI
        from runner.tracking.store import TrackingStore

        return TrackingStore(self)
