"""Which MLflow store the settings mean, and how to speak of it without its password."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self
from urllib.parse import unquote

from runner.config.schema.tracking import TrackingSettings
from runner.errors import SetupError
from runner.records import digest
from runner.redaction import MASK, hide, without_credentials
from runner.storage.home import Home

_SERVER_OR_DATABASE = re.compile(r"databricks(-uc)?$|(?!file:)[a-z][a-z0-9+.-]*://.|arn:")
# Not urlsplit: a database's password may hold an unescaped `/` or `?`.
_PASSWORD_OR_TOKEN = re.compile(r"://(?!/)(?:[^:/]*:)?(.+)@")


@dataclass(frozen=True)
class TrackingLocation:
    """Where runs are logged: a server, a database, or the SQLite file in `home`."""

    home: Home
    uri: str = field(repr=False)  # empty for the SQLite file in `home`

    @classmethod
    def of(cls, settings: TrackingSettings, home: Home) -> Self:
        if not settings.enabled:
            raise SetupError("This needs MLflow, but tracking is off. Leave out `tracking=none`.")
        uri = (settings.uri or os.environ.get("MLFLOW_TRACKING_URI", "")).strip().rstrip("/")
        if settings.shared and not uri:
            raise SetupError("`tracking=server` needs an address: set tracking.uri=https://... or MLFLOW_TRACKING_URI.")
        if uri and not _SERVER_OR_DATABASE.match(uri):
            raise SetupError(
                f"{'tracking.uri' if settings.uri else 'MLFLOW_TRACKING_URI'} is not a server or a database. "
                "Write it as http://HOST:PORT, https://HOST or sqlite:///FILE; MLflow no longer stores runs in folders."
            )
        if uri.startswith("sqlite:///"):
            uri = f"sqlite:///{Path(uri.removeprefix('sqlite:///')).expanduser().absolute()}"
        location = cls(Home(home.path.absolute()), uri)
        for secret in location._secrets():
            hide(secret)
        return location

    @property
    def is_server(self) -> bool:
        return self.uri.startswith(("http://", "https://"))

    @property
    def is_database(self) -> bool:
        return not self.uri or self.uri.startswith(("sqlite", "postgresql", "mysql", "mssql"))

    @property
    def local_database(self) -> Path:
        return self.home.path / "mlflow" / "mlflow.db"

    @property
    def name(self) -> str:
        """Safe to print."""
        return without_credentials(self.uri) or str(self.local_database)

    @property
    def key(self) -> str:
        """Names the store's lock and its folder of backlogs."""
        return digest(self.name) if self.uri else "embedded"

    def without_secrets(self, text: str) -> str:
        """Unlike `redact`, this also masks a short password."""
        text = without_credentials(text)
        for secret in self._secrets():
            text = text.replace(secret, MASK)
        return text

    def explain(self, error: BaseException) -> str:
        """One line on the first cause of an error."""
        while cause := error.__cause__ or error.__context__:
            error = cause
        first_line = str(error).strip().partition("\n")[0] or type(error).__name__
        return self.without_secrets(first_line)[:300].rstrip(".")

    def _secrets(self) -> list[str]:
        secrets = [os.environ.get("MLFLOW_TRACKING_TOKEN"), os.environ.get("MLFLOW_TRACKING_PASSWORD")]
        if login := _PASSWORD_OR_TOKEN.search(self.uri):
            secrets += [login[1], unquote(login[1])]
        return [secret for secret in secrets if secret]
