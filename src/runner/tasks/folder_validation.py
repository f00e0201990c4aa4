"""Proves a task folder sound: it fails untouched, and passes with its solution if it has one."""

from runner.errors import SetupError
from runner.grading.applying import apply_patch
from runner.grading.grader import Grader
from runner.grading.measures import counted_lines, without_tests, writes_tests
from runner.grading.reading import PatchError
from runner.grading.scripts import VERIFY, check_scripts
from runner.grading.verdicts import hit_a_limit
from runner.records import Dropped, Task
from runner.sandbox.layers import BuildError
from runner.tasks.validation import Validated
from runner.toolchains.workshop import Site


def validate_folder(site: Site, draft: Task, solution: bytes | None) -> Validated:
    try:
        return _validate(site, draft, solution)
    except BuildError as error:
        raise SetupError(f"The environment of the task {draft.id} cannot be built. {error}") from None


def _validate(site: Site, task: Task, solution: bytes | None) -> Validated:
    def drop(reason: str, detail: str, log: str = "") -> Validated:
        return Validated(dropped=Dropped(commit=task.id, reason=reason, detail=detail, log=log))

    if solution is not None:
        try:
            solved, _ = apply_patch(site.bench_of(task).store, task.snapshot, solution)
        except PatchError as error:
            return drop("solution_rejected", f"solution.diff does not apply: {error}")
        task = task.model_copy(update={"solution": solved})
    grader = Grader(site, task)
    bench = grader.bench
    if task.solution:
        verdict, _ = check_scripts(bench, task, grader.tree_to_test(task.solution), needs_tools=True)
        if verdict.outcome != "pass":
            reason = "limit" if hit_a_limit(verdict) else "solution_fails"
            return drop(reason, f"With solution.diff: {verdict.detail}", verdict.log)
        lines = counted_lines(bench, task.solution if writes_tests(task) else without_tests(bench, task.solution))
        task = task.model_copy(update={"source_files": tuple(lines), "fix_lines": sum(lines.values())})
    untouched, run = check_scripts(bench, task, task.snapshot, needs_tools=not task.solution)
    if untouched.outcome == "pass":
        return drop("passes_untouched", "It passes with no change made, so it would measure nothing.")
    task = task.model_copy(update={"fail_to_pass": tuple(run.having("failed")) or (VERIFY,)})
    if task.solution:
        Grader(site, task).note_that_the_fix_passes()
    return Validated(task=task)
