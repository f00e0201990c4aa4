"""Starts a job's run folder, or takes up the one that is there."""

import re
import secrets
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from runner.config.root import FREE_ON_RESUME, Config
from runner.environments.factory import EnvironmentFactory
from runner.errors import SetupError
from runner.grading.measures import reference_patch
from runner.pipeline.active_run import ActiveRun
from runner.pipeline.replay import EarlierRun, Replay, open_replay
from runner.pipeline.resources import SharedResources, runs_model_code
from runner.records import RunInfo, Task, TaskSet
from runner.reporting.terminal.funnel import print_funnel
from runner.reporting.terminal.progress import notice
from runner.sandbox.session import MB
from runner.storage.catalogue import RunCatalogue
from runner.storage.files import replace
from runner.storage.home import Home
from runner.storage.runs import RunFolder
from runner.tasks.selection import select
from runner.tasks.sources.origins import Origin


@dataclass(frozen=True)
class PlannedRun:
    """A job whose input has been checked, at no cost."""

    name: str
    config: Config
    origin: Origin
    replay: Replay | None

    @property
    def slug(self) -> str:
        return re.sub(r"[^\w.=-]+", "_", self.name).strip("._")[:120]

    @property
    def repeats(self) -> int:
        chosen = "repeats" in self.config.model_fields_set
        return (self.replay.repeats if self.replay and not chosen else None) or self.config.repeats


def prepare(name: str, config: Config, home: Home) -> PlannedRun:
    model, replay = config.model, None
    if model.id == "patches":
        path = model.path
        if model.sample and not path:
            from runner.tasks.sources.demo import build_demo

            path = build_demo(home) / "patches" / str(model.label)
        replay = open_replay(path, int(config.limits.patch_mb * MB))
    elif model.path:
        raise SetupError(f"model.path is for model=patches, and the model is {model.id}.")
    return PlannedRun(name, config, config.tasks.origin(config.repo, home), replay)


def _differences(old: Any, new: Any, free: Any, key: str = "") -> Iterator[str]:
    if free is True:
        return
    if isinstance(old, dict) and isinstance(new, dict):
        for name in old.keys() & new.keys() if key in ("", "limits.") else {*old, *new}:
            inner = free.get(name) if isinstance(free, Mapping) else name in (free or ())
            yield from _differences(old.get(name), new.get(name), inner, f"{key}{name}.")
    elif old != new:
        yield f"{key[:-1]} was {old!r} and is now {new!r}"


def refuse_another_config(job: PlannedRun, folder: RunFolder) -> None:
    if not folder.exists():
        return
    changes = sorted(_differences(folder.info().config, job.config.as_stored(), FREE_ON_RESUME))
    if folder.task_set().store != job.origin.store:
        changes.append(f"its tasks came from {folder.info().repository}")
    if changes:
        raise SetupError(f"{folder.path} holds a run with another config: {'; '.join(changes[:3])}. Give a new out.")


def open_evaluation(job: PlannedRun, path: Path, resources: SharedResources) -> ActiveRun:
    config, folder = job.config, RunFolder(path)
    environments = resources.environments(config, job.origin, runs_model_code(config))
    keeps_its_tasks = folder.exists() and config.tasks.follows_history
    task_set = folder.task_set() if keeps_its_tasks else _tasks(job, resources, environments)
    if not folder.exists():
        _start(job, folder, task_set, environments)
        RunCatalogue(resources.home).add(folder)
    elif (info := folder.info()).task_set != task_set.digest:
        raise SetupError(f"The tasks have changed since the run in {path} began. Give a new out.")
    elif info.sandbox != environments.sandbox.name:
        raise SetupError(f"The run in {path} began under sandbox={info.sandbox}, which does not work now.")
    return ActiveRun(config, folder, task_set, environments, job.replay)


def _tasks(job: PlannedRun, resources: SharedResources, environments: EnvironmentFactory) -> TaskSet:
    config = job.config
    whole = resources.task_set(config, job.origin, environments)
    if not config.only and resources.first_sight_of(whole):
        print_funnel(whole, brief=bool(whole.tasks))
    task_set = select(whole, config.select, config.only)
    if config.model.id == "reference":
        return _keep(
            task_set, [task for task in task_set.tasks if task.solution], "no solution.diff for model=reference to use"
        )
    if job.replay:
        covered = [task for task in task_set.tasks if job.replay.covers(task)]
        if not covered:
            raise SetupError(
                f"model.path: {config.model.path} has no patch for any task. Their ids are like {task_set.tasks[0].id}."
            )
        if isinstance(job.replay, EarlierRun):
            return _keep(task_set, covered, "no attempt in the earlier run")
    return task_set


def _keep(task_set: TaskSet, tasks: list[Task], lack: str) -> TaskSet:
    if not tasks:
        raise SetupError(f"Every task has {lack}.")
    if left_out := len(task_set.tasks) - len(tasks):
        notice(f"Left out, having {lack}: {left_out} of {len(task_set.tasks)} tasks.")
    return task_set.with_tasks(tasks)


def _start(job: PlannedRun, folder: RunFolder, task_set: TaskSet, environments: EnvironmentFactory) -> None:
    config, model = job.config, job.config.model
    folder.write_task_set(task_set)
    for task in task_set.tasks:
        if task.solution:
            replace(folder.fix_path(task.id), reference_patch(environments.for_task(task), task))
    folder.write_info(
        RunInfo(
            id=secrets.token_hex(8),
            name=job.name,
            repository=task_set.repository,
            model=model.id if model.needs_provider else model.label or model.id,
            harness=config.harness.name if model.needs_provider else "",
            sandbox=environments.sandbox.name,
            sample=model.sample,
            training_cutoff=model.training_cutoff,
            repeats=job.repeats,
            task_set=task_set.digest,
            work_mix=task_set.work_mix,
            started_at=datetime.now(UTC),
            config=config.as_stored(),
        )
    )
