"""`run`. The pipeline is imported only once MLflow's process has started, so that the two load side by side."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from runner.cli.invocation import Invocation
from runner.cli.log_file import LogFile
from runner.cli.status import ExitStatus
from runner.config.loading.building import load_toolchains
from runner.errors import InfrastructureError, SetupError
from runner.reporting.terminal.progress import notice, say
from runner.storage.catalogue import new_folder
from runner.tracking.mlflow_logger import MlflowLogger

if TYPE_CHECKING:
    from runner.pipeline.active_run import ActiveRun


def run(invocation: Invocation, log: LogFile) -> ExitStatus:
    with MlflowLogger(invocation.config.tracking, invocation.config.open_home()) as mlflow:
        status = _run(invocation, log, mlflow)
    for warning in mlflow.warnings:
        notice(warning)
    return status


def _run(invocation: Invocation, log: LogFile, mlflow: MlflowLogger) -> ExitStatus:
    from runner.pipeline import planning, sweep
    from runner.pipeline.resources import shared_resources
    from runner.pipeline.results import publish

    config = invocation.config
    home = config.open_home()
    planned = [planning.plan_run(name, one, home) for name, one in invocation.configs.items()]
    origin = planned[0].origin
    if origin.notice:
        notice(origin.notice)
    ready, any_refused = planning.runnable(planned)
    out = config.out or new_folder(home, origin.store.rpartition("-")[0])
    with sweep.claim(out):
        folders = planning.run_folders(planned, out)
        log.write_in(out)
        invocation.save_config(out, folders)
        try:
            with shared_resources(config, load_toolchains()) as resources:
                runs = sweep.evaluate(ready, folders, resources, mlflow)
            publish([run.folder for run in runs], out, config, mlflow)
        except (KeyboardInterrupt, InfrastructureError, OSError):
            notice(f"\nStopped; nothing finished is lost. To go on:\n  {invocation.again(out)}")
            raise
        _explain_unscored(invocation, runs, out, log)
        is_worse = config.then_compare and _is_worse(invocation, runs, out)
    _show_next_steps(invocation, out)

    if is_worse:
        return ExitStatus.WORSE
    if not any(run.unscored for run in runs):
        return ExitStatus.UNFINISHED if any_refused else ExitStatus.FINISHED
    if all(isinstance(run.stopped_by, SetupError) for run in runs):
        return ExitStatus.BAD_INPUT
    return ExitStatus.UNFINISHED


def _explain_unscored(invocation: Invocation, runs: Sequence["ActiveRun"], out: Path, log: LogFile) -> None:
    unfinished = [run for run in runs if run.unscored]
    for run in unfinished:
        cause = run.stopped_by or run.last_error
        notice(f"\n{run.info.name}: {run.unscored} of {run.size} trials are unscored. {cause}")
    if unfinished:
        notice(f"The log is {log.path}. To finish them:\n  {invocation.again(out)}")


def _is_worse(invocation: Invocation, runs: Sequence["ActiveRun"], out: Path) -> bool:
    """A sweep's last run is compared with its first, and a single run with `baseline`."""
    from runner.pipeline.finding import NoRunError, find_runs
    from runner.pipeline.results import compare_runs

    config = invocation.config
    candidate = runs[-1].folder
    if len(runs) > 1:
        return compare_runs(config, [runs[0].folder], [candidate], out=None).verdict == "worse"
    try:
        baseline = find_runs(config, "baseline", candidate)
    except NoRunError:
        say("\nThere is no earlier run to compare with; this one will be the next one's baseline.")
        return False
    return compare_runs(config, baseline, [candidate], out).verdict == "worse"


def _show_next_steps(invocation: Invocation, out: Path) -> None:
    this_run = [f"out={out}"] if invocation.config.out else []
    say(f"\nReport   {out / 'report.html'}")
    say(f"Review   {invocation.suggest('review', *this_run)}")
    if invocation.config.tracking.enabled:
        say(f"MLflow   {invocation.suggest('ui', *this_run)}")
