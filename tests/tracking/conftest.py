import pytest

from runner.storage.home import Home


@pytest.fixture(autouse=True)
def no_store_from_the_shell(monkeypatch):
    for name in ("MLFLOW_TRACKING_URI", "MLFLOW_RUN_ID"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """Its name holds what a URI would misread."""
    return Home(tmp_path_factory.mktemp("tracking") / "hôme 100%41?#")
