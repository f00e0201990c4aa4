"""Runs the jobs of one command together: one pool, one ledger, and tasks and environments shared."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from runner.config.root import Config
from runner.errors import SetupError
from runner.pipeline.active_run import ActiveRun
from runner.pipeline.opening import PlannedRun, open_evaluation, refuse_another_config
from runner.pipeline.resources import SharedResources
from runner.pipeline.scheduler import Scheduler
from runner.providers import preflight
from runner.providers.accounting.ledger import Ledger
from runner.reporting.terminal.progress import notice, progress, say
from runner.storage.files import locked
from runner.storage.runs import RunFolder, runs_in
from runner.toolchains.base import Toolchain
from runner.tracking.mirror import MlflowLogger


@contextmanager
def claim(out: Path) -> Iterator[None]:
    try:
        out.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise SetupError(f"out: cannot use {out}: {error.strerror}.") from None
    with locked(out / ".lock", busy=f"Another ownbench is working in {out}."):
        yield


@contextmanager
def supplied(config: Config, toolchains: Mapping[str, Toolchain]) -> Iterator[SharedResources]:
    resources = None
    try:
        with config.open_home().in_use(), config.executor.start(config.workers) as pool:
            yield (resources := SharedResources(config.open_home(), pool, toolchains))
    finally:
        for sandbox in resources.sandboxes.values() if resources else ():
            sandbox.sweep()


def runnable(jobs: Sequence[PlannedRun], need_key: bool) -> tuple[list[PlannedRun], bool]:
    """The jobs that can start, and whether any could not for a fault. In a sweep, the others go on."""
    ready, faults, warned = [], [], set()
    for job in jobs:
        model, harness = job.config.model, job.config.harness
        try:
            warnings = preflight.check(model, job.config.pricing, job.config.limits, need_key=need_key)
        except SetupError as error:
            faults.append(f"{job.name}: {error}" if jobs[1:] else str(error))
            continue
        if model.needs_provider and not harness.speaks_to(model):
            notice(f"Skipped: the harness {harness.name} cannot speak to {model.id}.")
            continue
        for warning in (warning for warning in warnings if warning not in warned):
            notice(warning)
        warned.update(warnings)
        ready.append(job)
    if not ready:
        raise SetupError("\n".join(faults) or "No harness here can speak to its model's provider. Try harness=agent.")
    for fault in faults:
        notice(f"Skipped {fault}")
    return ready, bool(faults)


def folders_of(jobs: Sequence[PlannedRun], out: Path) -> dict[str, Path]:
    folders = {job.name: out / f"{number}-{job.slug}" if jobs[1:] else out for number, job in enumerate(jobs, 1)}
    if other := next((run for run in runs_in(out) if run.path not in folders.values()), None):
        raise SetupError(f"{out} holds a run with another config, in {other.path.name}. Give a new out.")
    for job in jobs:
        refuse_another_config(job, RunFolder(folders[job.name]))
    return folders


def evaluate(
    jobs: Sequence[PlannedRun], folders: Mapping[str, Path], resources: SharedResources, mirror: MlflowLogger
) -> list[ActiveRun]:
    evaluations = [open_evaluation(job, folders[job.name], resources) for job in jobs]
    paid = [evaluation for evaluation in evaluations if evaluation.config.model.needs_provider]
    spent = [call for evaluation in paid for calls in evaluation.calls.values() for call in calls]
    ledger = Ledger(jobs[0].config.limits, spent)
    if paid:
        limits = paid[0].config.limits
        so_far = f"; ${ledger.spent.usd:,.2f} is spent" if spent else ""
        priced = any(preflight.is_priced(one.config.model, one.config.pricing) for one in paid)
        if priced:
            say(f"Caps: ${limits.trial_usd:,.2f} a trial and ${limits.run_usd:,.2f} in all{so_far}.")
    for evaluation in evaluations:
        mirror.follow(evaluation.folder)
    with progress("Trials", sum(evaluation.size for evaluation in evaluations)) as advance:
        Scheduler(evaluations, resources.pool, ledger, advance).run()
    return evaluations
