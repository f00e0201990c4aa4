"""Where runs are logged."""

from pydantic import field_serializer

from runner.redaction import without_credentials
from runner.settings import Settings, setting


class TrackingSettings(Settings):
    enabled: bool = setting(True, "Log every run to MLflow.")
    uri: str | None = setting(
        None, "A tracking server or database. Unset: `MLFLOW_TRACKING_URI`, else SQLite in `home`.", repr=False
    )
    shared: bool = setting(False, "Refuse to fall back on SQLite in `home` when no URI is given.")
    experiment: str | None = setting(None, "The MLflow experiment. Unset: the repository's name.", max_length=480)
    port: int = setting(5000, "Loopback port for `ui`; a free one is taken if it is busy.", ge=0, le=65535)
    patience_seconds: float = setting(
        10, "How long a finished command waits for a store that does not answer. The rest is logged later.", gt=0
    )

    @field_serializer("uri")
    def _never_store_credentials(self, uri: str | None) -> str | None:
        return without_credentials(uri) if uri else uri
