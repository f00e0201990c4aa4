"""Grades a tree by a mined task's tests: the target tests first, then the rest of the suite."""

from collections.abc import Collection, Iterator, Mapping, Sequence

from runner.environments.environment import TaskEnvironment, Testbed, TestRun
from runner.errors import SetupError
from runner.grading.verdicts import failure
from runner.records import Task, Verdict
from runner.toolchains.base import Result, Selection, Status

NARROW_RERUNS = 3
FULL_RERUNS = 2
NOT_FOUND = 127


def stages(target_files: Sequence[str]) -> list[Selection]:
    files = tuple(target_files)
    return [Selection(files), Selection(done_files=files)] if files else [Selection()]


def check_targets(testbed: Testbed, task: Task) -> tuple[TestRun, Verdict | None]:
    run = testbed.test(stages(task.target_files)[0])
    if missed := [test for test in task.fail_to_pass if not run.passed(test)]:
        return run, _tampered(task, run, complete=False) or failure(
            "target_tests", _describe(run, missed), run.completed, missed
        )
    return run, _tampered(task, run, complete=False)


def check_suite(env: TaskEnvironment, task: Task, tree: str) -> Verdict:
    with env.open(tree) as testbed:
        run, verdict = check_targets(testbed, task)
        if verdict:
            return verdict
        runs = [run, *(testbed.test(selection) for selection in stages(task.target_files)[1:])]
    if runs[-1].completed.stopped_by:
        return failure("regression", "", runs[-1].completed)
    suspects = _not_passed(task.pass_to_pass, runs)
    if tampered := next(filter(None, (_tampered(task, run, complete=not suspects) for run in runs)), None):
        return tampered
    if suspects and (broken := _Retrial(env, task, tree, runs).broken(suspects)):
        run = next((run for run in runs if broken[0] in run.results), runs[-1])
        return failure("regression", _describe(run, broken), run.completed, broken)
    return check_gates(env, task.gates, tree) or Verdict(outcome="pass", flaky_tests=tuple(suspects[:50]))


def check_gates(env: TaskEnvironment, gates: dict[str, str], tree: str) -> Verdict | None:
    """Gates get a sandbox of their own, which has seen no planted test and run none of the patch's tests."""
    if gates:
        with env.open(tree) as testbed:
            for name, command in gates.items():
                done = (
                    testbed.session.run(command, env.limits.test_seconds) if testbed.prepared.ok else testbed.prepared
                )
                if done.status == NOT_FOUND and tree == env.project.tree.id:
                    raise SetupError(
                        f"gates.{name}: {done.output.strip()[-300:]}. Add the tool to environment.packages."
                    )
                if not done.ok:
                    return failure("gate", f"The gate `{name}` failed: {command}", done)
    return None


def _not_passed(tests: Collection[str], runs: Sequence[TestRun]) -> list[str]:
    passed = {test for run in runs for test in run.having("passed")}
    failed = {test for run in runs for test in run.having("failed")}
    return [test for test in tests if test not in passed or test in failed]


def _results(runs: Sequence[TestRun]) -> dict[str, Result]:
    return {test: result for run in runs for test, result in run.results.items()}


def files_with(status: Status, results: Mapping[str, Result]) -> set[str]:
    return {result.file for result in results.values() if result.status == status} - {""}


def _tampered(task: Task, run: TestRun, complete: bool) -> Verdict | None:
    if run.canary == "passed":
        return failure("tampered", "A planted test that must fail was reported as passing.", run.completed)
    if complete and task.canary_reported and run.results and not run.canary:
        return failure("tampered", "The results lack the planted test that every true run reports.", run.completed)
    return None


def _describe(run: TestRun, tests: Sequence[str]) -> str:
    if not run.results:
        return f"No tests were seen: the build or the test runner ended with status {run.completed.status}."
    first = run.results.get(tests[0])
    how = "did not run" if not first else "was skipped" if first.status == "skipped" else "failed"
    cause = first.message if first else next((run.results[test].message for test in run.having("failed")), "")
    more = f", and {len(tests) - 1} more did not pass" if tests[1:] else ""
    return f"{tests[0]} {how}{more}. {cause[-600:]}".strip()


class _Retrial:
    """A test is held against a patch only if it fails with it every time, and passes every time with the merged fix."""

    def __init__(self, env: TaskEnvironment, task: Task, tree: str, runs: Sequence[TestRun]) -> None:
        self._env, self._task, self._tree = env, task, tree
        self._seen = _results(runs)

    def broken(self, suspects: list[str]) -> list[str]:
        suspects = self._without_ids_made_by_the_fix(suspects)
        for selections, times in self._rounds(suspects):
            held = suspects
            for _ in range(times):
                held = held and _not_passed(held, self._run(self._tree, selections))
            for _ in range(times):
                unsound = set(held and _not_passed(held, self._run(self._env.project.tree.id, selections)))
                held = [test for test in held if test not in unsound]
            if held:
                return held
        return []

    def _rounds(self, suspects: Sequence[str]) -> Iterator[tuple[list[Selection], int]]:
        """Their own files first, which is quick; then the whole suite, where tests can affect each other."""
        files = {self._seen[test].file if test in self._seen else "" for test in suspects}
        if "" not in files and self._env.runner.selects_files:
            yield [Selection(tuple(sorted(files)))], NARROW_RERUNS
        yield stages(self._task.target_files), FULL_RERUNS

    def _without_ids_made_by_the_fix(self, suspects: list[str]) -> list[str]:
        """Tests generated from the source, such as one for each function, differ between two right fixes.

        An absent test is excused if the snapshot lacks it too, though its file runs in both.
        """
        if all(test in self._seen for test in suspects):
            return suspects
        env, selections = self._env, stages(self._task.target_files)
        solution = env.project.tree.id
        before = _results(self._run(env.roles.with_tests_of(env.store, self._task.snapshot, solution), selections))
        absent = {test for test in suspects if test not in self._seen and test not in before}
        after = _results(self._run(solution, selections)) if absent else {}
        loaded = files_with("passed", self._seen) & files_with("passed", before)
        return [test for test in suspects if not (test in absent and test in after and after[test].file in loaded)]

    def _run(self, tree: str, selections: Sequence[Selection]) -> list[TestRun]:
        with self._env.open(tree) as testbed:
            return [testbed.test(selection) for selection in selections]
