"""Loads only the part of MLflow that writing to SQLite needs, which halves the writer's start-up."""

import importlib.util
import sys
from importlib.metadata import version

TRIED_WITH = "3.19."

# Their __init__ files load the model, judge and gateway code, and with it SciPy and FastAPI.
BARE_PACKAGES = (
    "mlflow",
    "mlflow.gateway",
    "mlflow.genai",
    "mlflow.genai.judges",
    "mlflow.genai.scorers",
    "mlflow.genai.scorers.online",
)
OPTIONAL_TO_MLFLOW = ("numpy", "pandas", "pyarrow")


def trim_mlflow() -> None:
    """For a process that does nothing else. It leans on MLflow's layout, so other releases are loaded whole."""
    installed = version("mlflow")
    if not installed.startswith(TRIED_WITH):
        return
    for name in BARE_PACKAGES:
        if spec := importlib.util.find_spec(name):
            sys.modules[name] = importlib.util.module_from_spec(spec)
    vars(sys.modules["mlflow"])["__version__"] = installed
    sys.modules.update(dict.fromkeys(OPTIONAL_TO_MLFLOW))  # type: ignore[arg-type]
    importlib.import_module("mlflow.tracking")  # first, as in MLflow's own __init__: its imports run in circles
