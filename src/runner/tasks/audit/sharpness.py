"""Measures how much of a fix its tests notice, by undoing it one hunk at a time."""

from collections import defaultdict
from collections.abc import Callable, Sequence

from runner.grading.spec import GradingSpec
from runner.records import Record, digest
from runner.storage.git import GitStore
from runner.storage.home import Home
from runner.tasks.audit.partial_fixes import MOST_HUNKS, partial_fixes
from runner.tasks.parsing.fix import Fix
from runner.tasks.stages import Validation

# Says, for each pair, whether the task's tests fail on the tree.
TreeTester = Callable[[Sequence[tuple[GradingSpec, str]]], list[bool]]


class NoticedHunks(Record):
    noticed: int
    hunks: int


def sharpness_of(
    tasks: Sequence[Validation], store: GitStore, home: Home, fails: TreeTester | None
) -> dict[str, float]:
    """By task id. Without `fails`, only what was measured earlier."""
    cache = home.cache("sharpness")
    if not fails and not any(cache.path.iterdir()):
        return {}
    measurable = [task for task in tasks if task.files.solution]
    measured = {task.grading.id: cache.get(_key(task), NoticedHunks) for task in measurable}
    if fails:
        new = [task for task in measurable if not measured[task.grading.id]]
        trees = [(task.grading, tree) for task in new for tree in partial_fixes(Fix(task.files, store))]
        noticed = defaultdict(list)
        for (spec, _), failed in zip(trees, fails(trees) if trees else [], strict=True):
            noticed[spec.id].append(failed)
        for task in new:
            failures = noticed[task.grading.id]
            sharpness = NoticedHunks(noticed=sum(failures), hunks=len(failures))
            cache.put(_key(task), sharpness)
            measured[task.grading.id] = sharpness
    return {task_id: found.noticed / found.hunks for task_id, found in measured.items() if found and found.hunks}


def _key(task: Validation) -> str:
    spec = task.grading
    scripts = (spec.scripts.verify, spec.scripts.intent) if spec.scripts else (None, None)
    graded_by = (spec.fail_to_pass, spec.pass_to_pass, spec.gates, *scripts, spec.environment)
    return digest(spec.snapshot, spec.solution, task.files.source_files, graded_by, MOST_HUNKS)
