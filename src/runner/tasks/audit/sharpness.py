"""Measures how much of a fix its tests notice, by undoing it one hunk at a time."""

from collections.abc import Callable, Sequence

from runner.records import Record, Task, digest
from runner.storage.git import GitStore
from runner.storage.home import Home
from runner.tasks.audit.partial_fixes import MOST_HUNKS, partial_fixes
from runner.tasks.parsing.fix import Fix
from runner.tasks.stages import FixFiles


class Sharpness(Record):
    noticed: int
    hunks: int


def sharpness_of(
    tasks: Sequence[Task], store: GitStore, home: Home, fails: Callable[[Sequence[tuple[Task, str]]], list[bool]] | None
) -> dict[str, float]:
    """By task id. Without `fails`, only what was measured earlier."""
    cache = home.cache("sharpness")
    if not fails and not any(cache.path.iterdir()):
        return {}
    keys = {task.id: _key(task) for task in tasks if task.solution}
    known = {name: found for name, key in keys.items() if (found := cache.get(key, Sharpness))}
    if fails:
        new = [task for task in tasks if task.id in keys and task.id not in known]
        jobs = [
            (task, tree)
            for task in new
            for tree in partial_fixes(Fix(FixFiles.model_validate(task, from_attributes=True), store))
        ]
        results = list(zip(jobs, fails(jobs) if jobs else [], strict=True))
        for task in new:
            noticed = [failed for (graded, _), failed in results if graded is task]
            known[task.id] = Sharpness(noticed=sum(noticed), hunks=len(noticed))
            cache.put(keys[task.id], known[task.id])
    return {name: found.noticed / found.hunks for name, found in known.items() if found.hunks}


def _key(task: Task) -> str:
    graded_by = (task.fail_to_pass, task.pass_to_pass, task.gates, task.verify, task.intent, task.environment)
    return digest(task.snapshot, task.solution, task.source_files, graded_by, MOST_HUNKS)
