"""Tells tests that a patch broke from tests that are flaky, by running them again with the patch and the merged fix."""

import logging
from collections.abc import Collection, Sequence

from runner.environments.environment import TaskEnvironment
from runner.environments.testbed import TestRun, files_with
from runner.errors import InfrastructureError
from runner.grading.verdicts import limit_message
from runner.toolchains.base import UNFINISHED, Result, Selection

logger = logging.getLogger(__name__)

NARROW_RERUNS = 3
FULL_RERUNS = 2


class ControlRunError(InfrastructureError):
    """The merged fix's own run was cut short, so there is nothing to compare the patch with."""


def not_passed(tests: Collection[str], runs: Sequence[TestRun]) -> list[str]:
    """Those that no run passed, or that any run failed."""
    passed = {test for run in runs for test in run.having("passed")}
    failed = {test for run in runs for test in run.having("failed")}
    return [test for test in tests if test not in passed or test in failed]


def _results(runs: Sequence[TestRun]) -> dict[str, Result]:
    return {test: result for run in runs for test, result in run.results.items()}


class RegressionCheck:
    """A test is held against a patch only if it fails with it every time, and passes every time with the merged fix."""

    def __init__(self, env: TaskEnvironment, patched: str, suite: Sequence[Selection], runs: Sequence[TestRun]) -> None:
        """`runs` are the patched tree's first results for the selections in `suite`."""
        self._env = env
        self._patched = patched
        self._merged_fix = env.project.tree.id
        self._suite = suite
        self._first_results = _results(runs)

    def confirm(self, suspects: list[str]) -> list[str]:
        """Their own files are run first, which is quick; then the whole suite, where tests can affect each other."""
        logger.info("Running again %d tests that did not pass, such as %s", len(suspects), suspects[0])
        suspects = self._without_generated_tests(suspects)
        own_files = self._own_files(suspects)
        if own_files:
            try:
                regressions = self._regressions(suspects, [Selection(own_files)], NARROW_RERUNS)
            except ControlRunError:
                regressions = []  # the whole suite may yet decide
            if regressions:
                return regressions
        return self._regressions(suspects, self._suite, FULL_RERUNS)

    def _own_files(self, suspects: Sequence[str]) -> tuple[str, ...]:
        """Empty unless every suspect can be run through its file."""
        results = [self._first_results.get(test) for test in suspects]
        if not self._env.test_runner.selects_files or not all(result and result.file for result in results):
            return ()
        return tuple(sorted({result.file for result in results if result}))

    def _regressions(self, suspects: list[str], selections: Sequence[Selection], reruns: int) -> list[str]:
        for _ in range(reruns):
            if suspects:
                suspects = not_passed(suspects, self._run(self._patched, selections))
        for _ in range(reruns):
            if suspects:
                flaky = set(not_passed(suspects, self._control_run(suspects, selections)))
                suspects = [test for test in suspects if test not in flaky]
        return suspects

    def _control_run(self, suspects: Sequence[str], selections: Sequence[Selection]) -> list[TestRun]:
        """A run that never came to a test says nothing of it, and must not excuse it."""
        runs = self._run(self._merged_fix, selections)
        results = _results(runs)
        if all(test in results for test in suspects):
            return runs
        problem = "The merged fix's tests were cut short, so the patch cannot be judged."
        for run in runs:
            if run.completed.stopped_by:
                raise ControlRunError(f"{problem} {limit_message(run.completed.stopped_by)}")
        if not results or UNFINISHED in results:
            raise ControlRunError(f"{problem} {runs[-1].completed.output[-1000:]}")
        return runs

    def _without_generated_tests(self, suspects: list[str]) -> list[str]:
        """Tests generated from the source, such as one for each function, differ between two right fixes.

        An absent test is excused if the snapshot lacks it too, though its file runs in both.
        """
        absent = {test for test in suspects if test not in self._first_results}
        if not absent:
            return suspects
        env = self._env
        unfixed = env.roles.with_tests_of(env.store, env.project.snapshot.id, self._merged_fix)
        before = _results(self._run(unfixed, self._suite))
        absent -= before.keys()
        if not absent:
            return suspects
        after = _results(self._run(self._merged_fix, self._suite))
        files_that_ran = files_with("passed", self._first_results) & files_with("passed", before)
        generated = {test for test in absent if test in after and after[test].file in files_that_ran}
        return [test for test in suspects if test not in generated]

    def _run(self, tree: str, selections: Sequence[Selection]) -> list[TestRun]:
        with self._env.open(tree) as testbed:
            return [testbed.run_tests(selection) for selection in selections]
