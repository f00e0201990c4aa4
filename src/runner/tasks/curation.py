"""Turns validated changes into tasks that are fair to ask: statements, flags, labels, overrides and retirement."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from runner.records import Task, TaskSet
from runner.storage.git import Store
from runner.storage.home import Home
from runner.tasks.areas import area_finder, find_areas, work_mix
from runner.tasks.curation_settings import CurationSettings


@dataclass(frozen=True)
class CurationContext:
    store: Store
    home: Home
    head: str | None  # the commit mined from
    remote_url: str | None  # the repository's origin
    folder: Path  # the user's checkout or working folder
    recent_changes: Sequence[Sequence[str]]  # source paths of every scanned change
    notices: Callable[[str], None]
    fails: Callable[[Sequence[tuple[Task, str]]], list[bool]]  # whether each task's tests fail on a tree
    ask: Callable[[str, str], str] | None = None  # (system, prompt) to the model that rewrites statements
    partial: bool = False  # only some of the repository's tasks are given


def curate(task_set: TaskSet, settings: CurationSettings, context: CurationContext) -> TaskSet:
    areas = find_areas(settings, context.recent_changes, context.store, context.head)
    area_of = area_finder(areas)
    tasks = []
    for task in task_set.tasks:
        statement = task.statement or (task.change.message if task.change else "")
        area = task.area or area_of(next(iter(task.source_files), ""))
        tasks.append(Task(**dict(task) | {"statement": statement, "title": statement.partition("\n")[0], "area": area}))
    mix = work_mix(areas, context.recent_changes)
    return TaskSet(**dict(task_set) | {"tasks": tuple(tasks), "areas": areas, "work_mix": mix})
