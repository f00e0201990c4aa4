"""Proves a change to be a task: its tests fail on the snapshot and pass with the fix, and what passed still passes."""

from collections.abc import Mapping, Sequence
from datetime import UTC, date, datetime
from typing import NamedTuple

from runner.environments.environment import TaskEnvironment
from runner.environments.testbed import Testbed, TestRun
from runner.grading.suites import suite_in_order
from runner.grading.verdicts import limit_message
from runner.tasks.drop_reasons import DropError, DropReason
from runner.tasks.validation.targets import never_reached, not_passed_before, short_name
from runner.toolchains.base import UNFINISHED, Result, Selection
from runner.toolchains.file_roles import HELD_OUT

SMALL_SUITE = 50  # tests beyond the changed files; so few cost less than starting the test runner twice
NO_TARGETS = (DropReason.PASSES_BEFORE, DropReason.NO_TESTS, DropReason.SKIPPED)
REGRESSION_RERUNS = 2


class RequiredTests(NamedTuple):
    """What a patch must pass. The fields are those of a `GradingSpec`."""

    target_files: tuple[str, ...]
    fail_to_pass: tuple[str, ...]
    pass_to_pass: tuple[str, ...]
    canary_reported: bool


class SuiteValidation:
    """Runs the fix's tests twice on each side of the fix, and the rest of the suite once after it."""

    def __init__(self, env: TaskEnvironment) -> None:
        self._env = env
        self._snapshot = env.project.snapshot
        self._fixed = env.project.tree.id
        self._unfixed = env.roles.with_tests_of(env.store, self._snapshot.id, self._fixed)
        changes = env.store.changes(self._snapshot.id, self._fixed)
        self._changed_roles = {change.path: env.roles.role(change.path) for change in changes}
        test_roles = {change.path: env.roles.test_change(env.store, change) for change in changes}
        self._changed_tests = {path: role for path, role in test_roles.items() if role}

    def held_out_files(self) -> tuple[str, ...]:
        held_out = {path for path, role in self._changed_roles.items() if role in HELD_OUT}
        return tuple(sorted(held_out | self._changed_tests.keys()))

    def find_required_tests(self) -> RequiredTests:
        inside = f"{self._env.project.root}/".lstrip("/")
        files = tuple(path for path, role in self._changed_tests.items() if role == "test" and path.startswith(inside))
        if not files or not self._env.test_runner.selects_files:
            return self._compare_sides(())
        try:
            return self._compare_sides(files)
        except DropError as drop:
            if drop.reason not in NO_TARGETS or "support" not in self._changed_tests.values():
                raise
        return self._compare_sides(())  # changed data or helpers can make tests in other files fail

    def _compare_sides(self, target_files: tuple[str, ...]) -> RequiredTests:
        first, *rest = suite_in_order(target_files)
        with self._env.open(self._fixed) as fixed, self._env.open(self._unfixed) as unfixed:
            after = _run_with_fix(fixed, first)
            if not after.having("passed"):
                raise _why_nothing_passes(after)
            # The fix may be for a hang, which need not be waited out in full.
            patience = min(self._env.limits.test_seconds, 30 + 10 * after.completed.seconds)
            before = unfixed.run_tests(first, patience)
            targets = not_passed_before(before, self._dependable(after))
            if not targets:
                raise self._why_no_targets(after, before)

            runs = [after, *(_run_with_fix(fixed, selection) for selection in rest)]
            last = runs[-1]
            if not (last.results or last.canary or last.completed.ok):
                detail = "The rest of the suite does not run with the fix."
                raise DropError(DropReason.SUITE_BROKEN, detail, last.completed.output)
            after_again = _small_suite_as_one(fixed, runs)
            if after_again:
                target_files = ()
            else:
                after_again = _run_with_fix(fixed, first)
            before_again = unfixed.run_tests(first, patience)

        still_passing = [after_again.results[test] for test in targets if after_again.passed(test)]
        targets = not_passed_before(before_again, still_passing)
        if not targets:
            detail = "The tests that tell the fix from the snapshot do not do so every time."
            raise DropError(DropReason.FLAKY, detail, after_again.completed.output)
        failing = {test: run.results[test] for run in runs for test in run.having("failed")}
        self._refuse_regressions(failing, first, before, after_again)

        unsteady = {test for test in after.results if not (after_again.passed(test) and before.passed(test))}
        left_out = {*failing, *targets, *unsteady}
        others = {one.test: one for run in runs for one in self._dependable(run) if one.test not in left_out}
        if not before.having("passed"):
            self._refuse_broken_snapshot(list(others.values()), before)
        test_diff = self._env.store.diff(self._snapshot.id, self._fixed, list(self._changed_tests), context=0)
        unreached = never_reached(targets, before, test_diff.decode(errors="replace"))
        return RequiredTests(
            target_files=target_files,
            fail_to_pass=tuple(test for test in targets if test not in unreached),
            pass_to_pass=(*sorted(unreached), *others),
            canary_reported=all(run.canary for run in runs if run.results),
        )

    def _dependable(self, run: TestRun) -> list[Result]:
        """Passing tests that every right fix must pass too, on any day."""
        days = {f"{day:%Y-%m-%d}" for day in (date.today(), datetime.now(UTC))}
        own_files = {path for path in self._changed_roles if self._holds_the_authors_own_tests(path)}
        passing = [run.results[test] for test in run.having("passed")]
        return [one for one in passing if one.file not in own_files and not any(day in one.test for day in days)]

    def _holds_the_authors_own_tests(self, path: str) -> bool:
        """Another fix may rewrite the examples in source and docs, and need not create the same source files."""
        role = self._changed_roles[path]
        if role == "mixed":
            return path not in self._snapshot and path not in self._changed_tests
        return role in ("source", "docs", "notes")

    def _why_no_targets(self, after: TestRun, before: TestRun) -> DropError:
        if after.having("failed"):
            return _fails_with_fix(after)
        skipped = after.having("skipped")
        for test in skipped:
            file = after.results[test].file
            if file in self._changed_tests and short_name(test) not in self._snapshot.text(file):
                return DropError(DropReason.SKIPPED, f"Its new test {test} is skipped here.", after.completed.output)
        note = f" ({len(skipped)} skipped here)" if skipped else ""
        return DropError(DropReason.PASSES_BEFORE, f"Its tests pass without the fix{note}.", before.completed.output)

    def _refuse_regressions(
        self, failing: Mapping[str, Result], first: Selection, before: TestRun, after_again: TestRun
    ) -> None:
        """Drop the change if a test that fails with the fix, every time, passed without it."""
        suspects = {test for test in failing if test != UNFINISHED and not after_again.passed(test)}
        other_files = {failing[test].file for test in suspects} - set(first.files) if first.files else set()
        elsewhere = Selection() if "" in other_files else Selection(tuple(sorted(other_files)))
        unfixed_runs = [before]
        if other_files:
            unfixed_runs.append(self._env.run_tests(self._unfixed, elsewhere))
        # A file that no longer loads is reported as one failure, under its own name.
        broken = [
            test
            for run in unfixed_runs
            for test in run.having("passed")
            if test in suspects or run.results[test].file in suspects
        ]
        for _ in range(REGRESSION_RERUNS):
            if not broken:
                return
            selection = elsewhere if other_files and not before.passed(broken[0]) else first
            rerun = self._env.run_tests(self._fixed, selection)
            broken = [test for test in broken if not rerun.passed(test)]
        if broken:
            raise DropError(DropReason.BREAKS_TESTS, f"The fix breaks {_first_of(broken)}.", rerun.completed.output)

    def _refuse_broken_snapshot(self, others: Sequence[Result], before: TestRun) -> None:
        """Where nothing passes before the fix, the cause must be the new tests and not the environment."""
        old_files = [result.file for result in others if result.file in self._snapshot]
        if old_files or (others and not before.results):
            run = self._env.run_tests(self._snapshot.id, Selection(tuple(old_files[:1])))
            if not run.having("passed") and not run.completed.stopped_by:
                detail = "Not even the snapshot's own tests run in the fix's environment."
                raise DropError(DropReason.SNAPSHOT_BROKEN, detail, run.completed.output)


def _run_with_fix(testbed: Testbed, selection: Selection) -> TestRun:
    run = testbed.run_tests(selection)
    if run.completed.stopped_by:
        detail = f"The tests did not finish with the fix. {limit_message(run.completed.stopped_by)}"
        raise DropError(DropReason.LIMIT, detail, run.completed.output)
    if run.canary == "passed":
        detail = "A planted test that must fail is reported as passing."
        raise DropError(DropReason.CANNOT_FAIL, detail, run.completed.output)
    return run


def _small_suite_as_one(fixed: Testbed, parts: Sequence[TestRun]) -> TestRun | None:
    """A run of the whole suite, if that is small and passes all that its parts passed."""
    if len(parts) == 1 or len(parts[-1].results) > SMALL_SUITE:
        return None
    whole = fixed.run_tests(Selection())
    passes_the_same = all(whole.passed(test) for part in parts for test in part.having("passed"))
    return whole if passes_the_same and whole.canary == parts[0].canary else None


def _why_nothing_passes(run: TestRun) -> DropError:
    if run.having("failed"):
        return _fails_with_fix(run)
    if run.results:
        return DropError(DropReason.SKIPPED, "The changed tests are skipped in this environment.", run.completed.output)
    return DropError(DropReason.NO_TESTS, "No tests were seen with the fix.", run.completed.output)


def _fails_with_fix(run: TestRun) -> DropError:
    failed = run.having("failed")
    cause = run.results[failed[0]].message.strip().rpartition("\n")[2][:300]
    detail = f"With the fix, {_first_of(failed)} fail. {cause}".strip()
    return DropError(DropReason.FAILS_WITH_FIX, detail, run.completed.output)


def _first_of(tests: Sequence[str]) -> str:
    return f"{tests[0]} and {len(tests) - 1} more" if len(tests) > 1 else tests[0]
