"""Starts a run's folder, or takes up the one that is there."""

import logging
import secrets
from datetime import UTC, datetime
from pathlib import Path

from runner.environments.factory import EnvironmentFactory
from runner.errors import SetupError
from runner.grading.measures import reference_patch
from runner.pipeline.active_run import ActiveRun
from runner.pipeline.planning import PlannedRun
from runner.pipeline.replay import EarlierRun
from runner.pipeline.resources import SharedResources
from runner.records import RunInfo, Task, TaskSet
from runner.reporting.terminal.progress import notice
from runner.storage.catalogue import RunCatalogue
from runner.storage.files import replace
from runner.storage.runs import RunFolder
from runner.tasks.selection import select

logger = logging.getLogger(__name__)


def open_run(planned: PlannedRun, path: Path, resources: SharedResources) -> ActiveRun:
    config = planned.config
    folder = RunFolder(path)
    runs_model_code = config.model.id not in ("reference", "noop") and not config.model.sample
    environments = resources.environments(config, planned.origin, runs_model_code)
    if folder.exists() and config.tasks.follows_history:
        task_set = folder.task_set()
    else:
        task_set = _tasks(planned, resources, environments)

    if folder.exists():
        info = folder.info()
        if info.task_set != task_set.digest:
            raise SetupError(f"The tasks have changed since the run in {path} began. Give a new out.")
        if info.sandbox != environments.sandbox.name:
            raise SetupError(f"The run in {path} began under sandbox={info.sandbox}, which does not work now.")
    else:
        _start(planned, folder, task_set, environments)
        RunCatalogue(resources.home).add(folder)
    run = ActiveRun(config, folder, task_set, environments, planned.replay)
    logger.info("Run %s in %s: %d trials, of which %d are to do", planned.name, path, run.size, run.unscored)
    return run


def _tasks(planned: PlannedRun, resources: SharedResources, environments: EnvironmentFactory) -> TaskSet:
    config = planned.config
    whole = resources.task_set(config, planned.origin, environments, announce=not config.only)
    task_set = select(whole, config.select, config.only)
    if config.model.id == "reference":
        solved = [task for task in task_set.tasks if task.solution]
        return _keep(task_set, solved, "no solution.diff for model=reference to use")
    if planned.replay:
        covered = [task for task in task_set.tasks if planned.replay.covers(task)]
        if not covered:
            raise SetupError(
                f"model.path: {config.model.path} has no patch for any task. Their ids are like {task_set.tasks[0].id}."
            )
        if isinstance(planned.replay, EarlierRun):
            return _keep(task_set, covered, "no attempt in the earlier run")
    return task_set


def _keep(task_set: TaskSet, tasks: list[Task], others_have: str) -> TaskSet:
    if not tasks:
        raise SetupError(f"Every task has {others_have}.")
    left_out = len(task_set.tasks) - len(tasks)
    if left_out:
        notice(f"Left out, having {others_have}: {left_out} of {len(task_set.tasks)} tasks.")
    return task_set.with_tasks(tasks)


def _start(planned: PlannedRun, folder: RunFolder, task_set: TaskSet, environments: EnvironmentFactory) -> None:
    config = planned.config
    model = config.model
    folder.write_task_set(task_set)
    for task in task_set.tasks:
        if task.solution:
            replace(folder.fix_path(task.id), reference_patch(environments.for_task(task), task))
    folder.write_info(
        RunInfo(
            id=secrets.token_hex(8),
            name=planned.name,
            repository=task_set.repository,
            model=model.id if model.needs_provider else (model.label or model.id),
            harness=config.harness.name if model.needs_provider else "",
            sandbox=environments.sandbox.name,
            sample=model.sample,
            training_cutoff=model.training_cutoff,
            repeats=planned.repeats,
            task_set=task_set.digest,
            work_mix=task_set.work_mix,
            started_at=datetime.now(UTC),
            config=config.as_stored(),
        )
    )
