"""Narrows a task set to the tasks of one run."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, date
from difflib import get_close_matches
from typing import get_args

from runner.config.schema.tasks import Kind, SelectSettings
from runner.errors import SetupError
from runner.records import Task, TaskSet, digest

LABELS = ("area", "size", "kind", "context_size", "trap", "statement_source")
SHORTEST_HASH = 7


def is_named(task_id: str, commit: str | None, name: str) -> bool:
    """People name a task by its id or by the start of its commit's hash."""
    if name == task_id:
        return True
    return commit is not None and len(name) >= SHORTEST_HASH and commit.startswith(name.lower())


def select(task_set: TaskSet, settings: SelectSettings, only: Sequence[str]) -> TaskSet:
    tasks = list(task_set.tasks)
    if only:
        chosen = {_find(task_set, name).id for name in only}
        tasks = [task for task in tasks if task.id in chosen]
    if not tasks:
        reasons = Counter(dropped.reason for dropped in task_set.dropped).most_common()
        why = ", ".join(f"{count} {reason}" for reason, count in reasons) or "nothing"
        raise SetupError(f"{task_set.repository} has no tasks (dropped: {why}). `mine` shows each reason.")
    for key, keeps in _filters(task_set, settings):
        kept = [task for task in tasks if keeps(task)]
        if not kept:
            raise SetupError(f"select.{key} leaves none of {len(tasks)} tasks. Widen the selection.")
        tasks = kept
    if settings.sample:
        tasks = _sample(tasks, settings.sample, settings.seed)
    return task_set.with_tasks(tasks)


def missing_kinds(task_set: TaskSet) -> list[str]:
    present = {task.kind for task in task_set.tasks}
    return [kind for kind in get_args(Kind) if kind not in present]


def _find(task_set: TaskSet, name: str) -> Task:
    found = [task for task in task_set.tasks if task.id == name]
    if not found:
        found = [task for task in task_set.tasks if is_named(task.id, task.commit, name)]
    if len(found) == 1:
        return found[0]
    if found:
        raise SetupError(f"only: {name} names {len(found)} tasks. Use an id: {', '.join(task.id for task in found)}.")
    for dropped in task_set.dropped:
        if is_named(dropped.commit, dropped.commit, name):
            raise SetupError(f"only: {name} was dropped ({dropped.reason}). {dropped.detail}".strip())
    close = get_close_matches(name, [task.id for task in task_set.tasks], n=1)
    hint = f"Did you mean {close[0]}?" if close else "`mine` lists them."
    raise SetupError(f"only: there is no task {name}. {hint}")


def _filters(task_set: TaskSet, settings: SelectSettings) -> Iterator[tuple[str, Callable[[Task], bool]]]:
    for label in LABELS:
        if wanted := getattr(settings, label):
            yield label, _has_label(task_set, label, wanted)
    if settings.unflagged:
        yield "unflagged", lambda task: not task.flags
    if settings.without_flags:
        yield "without_flags", lambda task: set(task.flags).isdisjoint(settings.without_flags)
    if (least := settings.min_sharpness) is not None:
        if all(task.sharpness is None for task in task_set.tasks):
            raise SetupError("select.min_sharpness needs measured tasks. Add tasks.sharpness=true.")
        yield "min_sharpness", lambda task: task.sharpness is not None and task.sharpness >= least
    if since := settings.since:
        yield "since", lambda task: _merged_on(task) >= since
    if until := settings.until:
        yield "until", lambda task: _merged_on(task) <= until


def _has_label(task_set: TaskSet, label: str, wanted: Sequence[str]) -> Callable[[Task], bool]:
    present = {getattr(task, label) for task in task_set.tasks} - {None}
    unknown = [one for one in wanted if one not in present]
    # Sizes and kinds are checked by their types, and one that the set lacks is no typo.
    if unknown and label not in ("size", "kind", "context_size"):
        known = ", ".join(sorted(present)) or "none"
        raise SetupError(f"select.{label}: no task has {unknown[0]!r}. The tasks have: {known}.")
    return lambda task: getattr(task, label) in wanted


def _merged_on(task: Task) -> date:
    if not task.change:
        raise SetupError(f"select.since and select.until need mined tasks; {task.id} has no merge date.")
    return task.change.merged_at.astimezone(UTC).date()


def _sample(tasks: Sequence[Task], count: int, seed: int) -> list[Task]:
    """Areas take turns. Order comes from hashes, so a larger sample holds the smaller one."""
    taken: Counter[str] = Counter()
    turns = {}
    for task in sorted(tasks, key=lambda task: digest(seed, task.id)):
        turns[task.id] = taken[task.area]
        taken[task.area] += 1
    chosen = set(sorted(turns, key=lambda task_id: turns[task_id])[:count])
    return [task for task in tasks if task.id in chosen]
