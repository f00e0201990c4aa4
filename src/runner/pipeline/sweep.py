"""Evaluates the runs of one command together, on one pool and under one budget."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from runner.errors import SetupError
from runner.log import phase
from runner.pipeline.active_run import ActiveRun
from runner.pipeline.opening import open_run
from runner.pipeline.planning import PlannedRun
from runner.pipeline.resources import SharedResources
from runner.pipeline.scheduler import Scheduler
from runner.providers import preflight
from runner.providers.accounting.ledger import Ledger
from runner.reporting.terminal.progress import progress, say
from runner.storage.files import locked
from runner.tracking.mlflow_logger import MlflowLogger


@contextmanager
def claim(out: Path) -> Iterator[None]:
    """Create a command's folder, and keep other commands out of it."""
    try:
        out.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise SetupError(f"out: cannot use {out}: {error.strerror}.") from None
    with locked(out / ".lock", busy=f"Another ownbench is working in {out}."):
        yield


def evaluate(
    planned: Sequence[PlannedRun], folders: Mapping[str, Path], resources: SharedResources, mlflow: MlflowLogger
) -> list[ActiveRun]:
    runs = [open_run(run, folders[run.name], resources) for run in planned]
    paid = [run for run in runs if run.config.model.needs_provider]
    earlier_calls = [call for run in paid for calls in run.calls.values() for call in calls]
    ledger = Ledger(planned[0].config.limits, earlier_calls)
    if any(preflight.is_priced(run.config.model, run.config.pricing) for run in paid):
        limits = paid[0].config.limits
        so_far = f"; ${ledger.spent.usd:,.2f} is spent" if earlier_calls else ""
        say(f"Caps: ${limits.trial_usd:,.2f} a trial and ${limits.run_usd:,.2f} in all{so_far}.")
    for run in runs:
        mlflow.follow(run.folder)
    with phase("Trials"), progress("Trials", sum(run.size for run in runs)) as advance:
        Scheduler(runs, resources.pool, ledger, advance).run()
    return runs
