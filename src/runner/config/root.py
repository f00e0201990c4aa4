"""The whole typed config: each part's settings under its key."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import BaseModel, PlainSerializer, SkipValidation

from runner.config.schema.decision import DecisionSettings
from runner.config.schema.environment import EnvironmentSettings
from runner.config.schema.export import ExportSettings
from runner.config.schema.limits import Limits, Workers
from runner.config.schema.model import ModelSettings, PricingSettings
from runner.config.schema.review import ReviewSettings
from runner.config.schema.tasks import SelectSettings
from runner.config.schema.tracking import TrackingSettings
from runner.executors.base import Executor
from runner.redaction import without_credentials
from runner.settings import Settings, ShellCode, setting

if TYPE_CHECKING:  # a command imports only the plug-ins that it chooses
    from runner.harnesses.base import Harness
    from runner.sandbox.auto import AutoSandbox
    from runner.sandbox.base import Sandbox
    from runner.storage.home import Home
    from runner.tasks.sources import TaskSource
else:
    Harness = Sandbox = AutoSandbox = TaskSource = object

PLUGINS = ("tasks", "harness", "sandbox", "executor")
# What may differ when a run is resumed: none of it changes what a trial means.
FREE_ON_RESUME = {
    **dict.fromkeys(("workers", "executor", "tracking", "decision", "review", "out", "baseline", "candidate"), True),
    **dict.fromkeys(("reuse_verdicts", "then_compare", "home", "export"), True),
    "limits": {"run_usd", "run_tokens", "build_seconds"},
    "model": {"api_key_env", "retries"},
    "pricing": {"reviewer_hourly_usd"},
}


def _dump_plugin(plugin: object) -> dict[str, Any]:
    keys = plugin.model_dump(mode="json") if isinstance(plugin, BaseModel) else {}
    return {"_target_": f"{type(plugin).__module__}.{type(plugin).__qualname__}", **keys}


AS_PLUGIN = SkipValidation, PlainSerializer(_dump_plugin)


class Config(Settings, arbitrary_types_allowed=True):
    """The settings of one run."""

    repo: str | None = setting(None, "A path, a git URL or `demo`. Unset: the repository you stand in, else the demo.")
    only: tuple[str, ...] = setting((), "Ids of the tasks to run; the start of a fix's commit hash will do.")
    repeats: int = setting(3, "Attempts at each task.", ge=1, le=1000)
    gates: dict[str, ShellCode] = setting(
        {}, "Named commands, such as a linter, that a patch must pass if the merged fix does."
    )
    reuse_verdicts: bool = setting(True, "Take the verdict on a tree that was graded before from the cache.")
    home: Path | None = setting(None, "Task sets, environments, runs and the MLflow store. Unset: your data folder.")
    out: Path | None = setting(None, "This command's folder. Unset: a new one in `home`. Give it again to resume.")
    baseline: tuple[str, ...] = setting(("previous",), "For `compare`: run folders, MLflow run ids or `previous`.")
    candidate: tuple[str, ...] = setting(("latest",), "For `compare`: run folders, MLflow run ids or `latest`.")
    then_compare: bool = setting(False, "End a run by comparing it with `baseline`; exit 3 if it is worse.")

    tasks: Annotated[TaskSource, *AS_PLUGIN] = setting(..., "Where tasks come from.")
    harness: Annotated[Harness, *AS_PLUGIN] = setting(..., "How a model attempts a task.")
    sandbox: Annotated[Sandbox | AutoSandbox, *AS_PLUGIN] = setting(..., "Where code runs.")
    executor: Annotated[Executor, *AS_PLUGIN] = setting(..., "Where jobs run.")
    model: ModelSettings = setting(ModelSettings.model_construct(), "The model under test.")
    select: SelectSettings = setting(SelectSettings.model_construct(), "Which tasks to run.")
    environment: EnvironmentSettings = setting(
        EnvironmentSettings.model_construct(), "How the project is built and tested."
    )
    limits: Limits = setting(Limits.model_construct(), "Caps on money, time and resources.")
    workers: Workers = setting(Workers.model_construct(), "How much runs at once.")
    pricing: PricingSettings = setting(PricingSettings.model_construct(), "Prices of calls and of review.")
    decision: DecisionSettings = setting(DecisionSettings.model_construct(), "Thresholds and assumptions of the map.")
    review: ReviewSettings = setting(ReviewSettings.model_construct(), "The review page, and reviews made elsewhere.")
    export: ExportSettings = setting(ExportSettings.model_construct(), "What `export` writes.")
    tracking: TrackingSettings = setting(TrackingSettings.model_construct(), "Where runs are logged.")

    def open_home(self) -> "Home":
        from platformdirs import user_data_path

        from runner.storage.home import Home

        return Home((self.home or user_data_path("ownbench")).resolve())

    def task_settings(self) -> str:
        """A digest of the settings that decide which tasks there are."""
        from runner.records import digest

        return digest(_dump_plugin(self.tasks), self.environment, self.gates)

    def as_stored(self) -> dict[str, Any]:
        """The form in run.json, with which a resumed run is compared."""
        stored = self.model_dump(mode="json")
        if self.repo:
            stored["repo"] = without_credentials(self.repo)
        if self.model.base_url:
            stored["model"]["base_url"] = without_credentials(self.model.base_url)
        return stored
