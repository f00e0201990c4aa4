"""Proves a task folder sound: it fails untouched, and passes with its solution if it has one."""

from runner.environments.factory import EnvironmentFactory
from runner.errors import SetupError
from runner.grading.applying import apply_patch
from runner.grading.grader import Grader
from runner.grading.measures import counted_lines, without_tests, writes_tests
from runner.grading.reading import PatchError
from runner.grading.scripts import VERIFY, check_scripts
from runner.grading.verdicts import hit_a_limit
from runner.records import Dropped, Task
from runner.sandbox.layers import BuildError
from runner.tasks.validation.suites import Validated


def validate_folder(environments: EnvironmentFactory, draft: Task, solution: bytes | None) -> Validated:
    try:
        return _validate(environments, draft, solution)
    except BuildError as error:
        raise SetupError(f"The environment of the task {draft.id} cannot be built. {error}") from None


def _validate(environments: EnvironmentFactory, task: Task, solution: bytes | None) -> Validated:
    def drop(reason: str, detail: str, log: str = "") -> Validated:
        return Validated(dropped=Dropped(commit=task.id, reason=reason, detail=detail, log=log))

    if solution is not None:
        try:
            solved, _ = apply_patch(environments.for_task(task).store, task.snapshot, solution)
        except PatchError as error:
            return drop("solution_rejected", f"solution.diff does not apply: {error}")
        task = task.model_copy(update={"solution": solved})
    grader = Grader(environments, task)
    env = grader.env
    if task.solution:
        verdict, _ = check_scripts(env, task, grader.tree_to_test(task.solution), needs_tools=True)
        if verdict.outcome != "pass":
            reason = "limit" if hit_a_limit(verdict) else "solution_fails"
            return drop(reason, f"With solution.diff: {verdict.detail}", verdict.log)
        lines = counted_lines(env, task.solution if writes_tests(task) else without_tests(env, task.solution))
        task = task.model_copy(update={"source_files": tuple(lines), "fix_lines": sum(lines.values())})
    untouched, run = check_scripts(env, task, task.snapshot, needs_tools=not task.solution)
    if untouched.outcome == "pass":
        return drop("passes_untouched", "It passes with no change made, so it would measure nothing.")
    task = task.model_copy(update={"fail_to_pass": tuple(run.having("failed")) or (VERIFY,)})
    if task.solution:
        Grader(environments, task).note_that_the_fix_passes()
    return Validated(task=task)
