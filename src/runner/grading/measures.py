"""The size and reach of a change, with tests, changelogs and lock files left out."""

from collections.abc import Callable
from typing import NamedTuple

from runner.environments.environment import TaskEnvironment
from runner.records import Task, Verdict
from runner.toolchains.file_roles import LOCK


class RelativeSize(NamedTuple):
    """A patch beside the merged fix."""

    lines_ratio: float | None = None
    files_ratio: float | None = None
    files_outside_area: int | None = None


def counted_lines(env: TaskEnvironment, changed: str) -> dict[str, int]:
    """Added plus removed lines of each file that differs from the snapshot."""
    counts = env.store.changed_lines(env.project.snapshot.id, changed)
    return {path: lines for path, lines in counts.items() if env.roles.role(path) != "notes" and not LOCK.search(path)}


def without_tests(env: TaskEnvironment, changed: str) -> str:
    """A tree with the snapshot's tests in place of its own."""
    return env.roles.with_tests_of(env.store, changed, env.project.snapshot.id)


def reference_patch(env: TaskEnvironment, task: Task) -> bytes:
    """The merged fix, without the tests that are held out."""
    if not task.solution:
        return b""
    fix = task.solution if task.source == "dir" else without_tests(env, task.solution)
    return env.store.diff(task.snapshot, fix)


def relative_size(task: Task, verdict: Verdict, area_of: Callable[[str], str]) -> RelativeSize:
    if verdict.outcome not in ("pass", "fail") or not task.source_files:
        return RelativeSize()
    areas = {area_of(path) for path in task.source_files}
    return RelativeSize(
        lines_ratio=verdict.changed_lines / task.fix_lines if task.fix_lines else None,
        files_ratio=len(verdict.changed_files) / len(task.source_files),
        files_outside_area=sum(area_of(path) not in areas for path in verdict.changed_files),
    )
