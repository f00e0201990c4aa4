"""`run` and `mine`."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from runner.cli.invocation import Invocation
from runner.cli.program import BAD_INPUT, FINISHED, UNFINISHED, WORSE
from runner.config.loading.building import load_toolchains
from runner.errors import InfrastructureError, SetupError
from runner.reporting.terminal.progress import notice, say
from runner.storage.catalogue import new_folder
from runner.tracking.mirror import MlflowLogger

if TYPE_CHECKING:
    from runner.pipeline.active_run import ActiveRun


def run(command: Invocation) -> int:
    # The mirror starts first, so that MLflow loads while everything else does.
    with MlflowLogger(command.config.tracking, command.config.open_home()) as mirror:
        status = _run(command, mirror)
    for warning in mirror.warnings:
        notice(warning)
    return status


def _run(command: Invocation, mirror: MlflowLogger) -> int:
    from runner.pipeline import sweep
    from runner.pipeline.opening import prepare
    from runner.pipeline.results import publish

    config, home = command.config, command.config.open_home()
    jobs = [prepare(name, one, home) for name, one in command.configs.items()]
    if jobs[0].origin.notice:
        notice(jobs[0].origin.notice)
    ready, any_fault = sweep.runnable(jobs, need_key=True)
    out = config.out or new_folder(home, jobs[0].origin.store.rpartition("-")[0])
    with sweep.claim(out):
        folders = sweep.folders_of(jobs, out)
        command.save_config(out, folders)
        try:
            with sweep.supplied(config, load_toolchains()) as resources:
                evaluations = sweep.evaluate(ready, folders, resources, mirror)
            publish([evaluation.folder for evaluation in evaluations], out, config, mirror)
        except (KeyboardInterrupt, InfrastructureError, OSError):
            notice(f"\nStopped; nothing finished is lost. To go on:\n  {command.again(out)}")
            raise
        status = _account_for_the_unscored(command, evaluations, out) or (UNFINISHED if any_fault else FINISHED)
        if config.then_compare and _is_worse(command, evaluations, out):
            status = WORSE
    _show_the_way(command, out)
    return status


def _account_for_the_unscored(command: Invocation, evaluations: Sequence["ActiveRun"], out: Path) -> int:
    unfinished = [evaluation for evaluation in evaluations if len(evaluation.scored) < evaluation.size]
    for evaluation in unfinished:
        missing, cause = evaluation.size - len(evaluation.scored), evaluation.problem or evaluation.last_error
        notice(f"\n{evaluation.info.name}: {missing} of {evaluation.size} trials are unscored. {cause}")
    if not unfinished:
        return FINISHED
    notice(f"To finish them:\n  {command.again(out)}")
    return BAD_INPUT if all(isinstance(evaluation.problem, SetupError) for evaluation in evaluations) else UNFINISHED


def _is_worse(command: Invocation, evaluations: Sequence["ActiveRun"], out: Path) -> bool:
    """A sweep's last job is compared with its first, and a single run with `baseline`."""
    from runner.cli.verbs.results import compare_folders
    from runner.pipeline.finding import NoRunError, find_runs

    candidate = [evaluations[-1].folder]
    try:
        baseline = [evaluations[0].folder] if evaluations[1:] else find_runs(command.config, "baseline", candidate[0])
    except NoRunError:
        say("\nThere is no earlier run to compare with; this one will be the next one's baseline.")
        return False
    return compare_folders(command.config, baseline, candidate, None if evaluations[1:] else out) == WORSE


def _show_the_way(command: Invocation, out: Path) -> None:
    say(f"\nReport   {out / 'report.html'}")
    say(f"Review   {command.suggest('review', *([f'out={out}'] if command.config.out else []))}")
    if command.config.tracking.enabled:
        say(f"MLflow   {command.suggest('ui', *([f'out={out}'] if command.config.out else []))}")


def mine(command: Invocation) -> int:
    from runner.pipeline import sweep
    from runner.reporting.terminal.funnel import print_funnel, print_tasks
    from runner.storage.runs import RunFolder, runs_in
    from runner.tasks.selection import missing_kinds, select

    config, home = command.config, command.config.open_home()
    origin = config.tasks.origin(config.repo, home)
    if origin.notice:
        notice(origin.notice)
    out = config.out or new_folder(home, "tasks")
    with sweep.claim(out), sweep.supplied(config, load_toolchains()) as resources:
        if runs_in(out):
            raise SetupError(f"{out} holds a run. Give a new out.")
        command.save_config(out)
        task_set = resources.task_set(config, origin, resources.environments(config, origin, model_code=False))
        chosen = select(task_set, config.select, config.only) if task_set.tasks else task_set
        RunFolder(out).write_task_set(chosen)
    print_funnel(task_set)
    print_tasks(chosen)
    if chosen.tasks and (lacking := missing_kinds(chosen)):
        say(f"No task is of the kind: {', '.join(lacking)}. Results will say nothing of such work.")
    if version := resources.versions.get(origin.store):
        say(f"\nVersion  {version} (use it again with tasks.version={version})")
    say(f"Files    {out / 'tasks.jsonl'}, and dropped.jsonl beside it")
    return UNFINISHED if any(dropped.reason == "sandbox" for dropped in task_set.dropped) else FINISHED
