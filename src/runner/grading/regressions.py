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
CUT_SHORT = "The merged fix's tests were cut short, so the patch cannot be judged."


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
    """A failure counts only if the patch has it every time, and neither the merged fix nor the snapshot has it."""

    def __init__(self, env: TaskEnvironment, patched: str, suite: Sequence[Selection], runs: Sequence[TestRun]) -> None:
        """`runs` are the patched tree's first results for the selections in `suite`."""
        self._env = env
        self._patched = patched
        self._merged_fix = env.project.tree.id
        self._suite = suite
        self._first_results = _results(runs)

    def broken_tests(self, suspects: list[str]) -> list[str]:
        """Their own files are run first, which is quick; then the whole suite, where tests can affect each other."""
        if not suspects:
            return []
        logger.info("Running again %d tests that did not pass, such as %s", len(suspects), suspects[0])
        suspects = self._without_tests_of_the_source(suspects)
        own_files = self._own_files(suspects)
        if own_files:
            try:
                regressions = self._regressions(suspects, [Selection(own_files)], NARROW_RERUNS)
            except ControlRunError:
                regressions = []  # the whole suite may yet decide
            if regressions:
                return regressions
        return self._regressions(suspects, self._suite, FULL_RERUNS)

    def new_failures(self, failures: list[str]) -> list[str]:
        """Of failures that belong to no required test, those for which the project's own command would go red."""
        for _ in range(FULL_RERUNS):
            if failures:
                again = self._run(self._patched, self._suite)
                failures = [test for test in failures if any(test in run.having("failed") for run in again)]
        for _ in range(FULL_RERUNS):
            if failures:
                # A test that the merged fix has too was left out on purpose.
                with_fix = _results(self._finished_control_run(self._run(self._merged_fix, self._suite)))
                failures = [test for test in failures if test not in with_fix]
        return self._not_failing_before(failures, self._suite)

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
        return self._not_failing_before(suspects, selections)

    def _not_failing_before(self, tests: list[str], selections: Sequence[Selection]) -> list[str]:
        """Only what worked can regress. A file that the fix changed is another test there, whatever its ids."""
        if not tests:
            return []
        snapshot = self._env.project.snapshot
        before = _results(self._run(snapshot.id, selections))
        edited = {change.path for change in self._env.store.changes(snapshot.id, self._merged_fix)}
        failed = {test for test, one in before.items() if one.status == "failed" and one.file not in edited}
        return [test for test in tests if test not in failed]

    def _control_run(self, suspects: Sequence[str], selections: Sequence[Selection]) -> list[TestRun]:
        """A run that never came to a test says nothing of it, and must not excuse it."""
        runs = self._run(self._merged_fix, selections)
        if _results(runs).keys() >= set(suspects):
            return runs
        if UNFINISHED in _results(runs):
            raise ControlRunError(f"{CUT_SHORT} {runs[-1].completed.output[-1000:]}")
        return self._finished_control_run(runs)

    def _finished_control_run(self, runs: list[TestRun]) -> list[TestRun]:
        for run in runs:
            if run.completed.stopped_by:
                raise ControlRunError(f"{CUT_SHORT} {limit_message(run.completed.stopped_by)}")
        if not _results(runs):
            raise ControlRunError(f"{CUT_SHORT} {runs[-1].completed.output[-1000:]}")
        return runs

    def _without_tests_of_the_source(self, suspects: list[str]) -> list[str]:
        """Some tests follow the source, and so differ between two right fixes. They are excused where they are absent.

        These are the examples in a file that the patch edited, and tests that the snapshot lacks although their file
        runs there, such as one for each function.
        """
        absent = {test for test in suspects if test not in self._first_results}
        if not absent:
            return suspects
        env = self._env
        snapshot = env.project.snapshot.id
        after = _results(self._finished_control_run(self._run(self._merged_fix, self._suite)))
        files = {test: after[test].file for test in absent if test in after}
        edited = {change.path for change in env.store.changes(snapshot, self._patched)}
        edited_sources = {path for path in edited if env.roles.role(path) in ("source", "docs")}
        excused = {test for test, file in files.items() if file in edited_sources}

        still_running = files_with("passed", self._first_results)
        if still_running.intersection(files.values()):
            before = _results(self._run(env.with_held_out_tests(snapshot), self._suite))
            ran_in_both = still_running & files_with("passed", before)
            excused |= {test for test, file in files.items() if file in ran_in_both and test not in before}
        return [test for test in suspects if test not in excused]

    def _run(self, tree: str, selections: Sequence[Selection]) -> list[TestRun]:
        with self._env.open(tree) as testbed:
            return [testbed.run_tests(selection) for selection in selections]
