"""Proves a change to be a task: its tests fail on the snapshot and pass with the fix, and what passed still passes."""

from collections.abc import Mapping, Sequence
from datetime import UTC, date, datetime
from functools import cached_property

from runner.environments.environment import TaskEnvironment
from runner.environments.testbed import Testbed, TestRun, files_with
from runner.grading.suites import suite_in_order
from runner.grading.verdicts import limit_message
from runner.tasks.drop_reasons import DropError, DropReason
from runner.tasks.validation.required import RequiredTests, as_published, red_on_snapshot, unchecked_tests
from runner.tasks.validation.targets import is_named_in, not_passed_before, short_name
from runner.toolchains.base import OUTSIDE, Result, Selection
from runner.toolchains.file_roles import HELD_OUT

SMALL_SUITE = 50  # tests beyond the changed files; so few cost less than starting the test runner twice
NO_TARGETS = (DropReason.PASSES_BEFORE, DropReason.NO_TESTS, DropReason.SKIPPED)
REGRESSION_RERUNS = 2


class SuiteValidation:
    """Runs the fix's tests twice on each side of the fix, and the rest of the suite once on each side."""

    def __init__(self, env: TaskEnvironment, published_targets: Sequence[str] = ()) -> None:
        self._env = env
        self._published_targets = published_targets
        self._snapshot = env.project.snapshot
        self._fixed = env.project.tree.id
        self._unfixed = env.with_held_out_tests(self._snapshot.id)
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
        first, *rest = suite_in_order(self._env, target_files)
        with self._env.open(self._fixed) as fixed, self._env.open(self._unfixed) as unfixed:
            after = _run_with_fix(fixed, first)
            if not after.having("passed"):
                raise _why_nothing_passes(after)
            # The fix may be for a hang, which need not be waited out in full.
            patience = min(self._env.limits.test_seconds, 30 + 10 * after.completed.seconds)
            before = unfixed.run_tests(first, patience)
            changed = not_passed_before(before, self._dependable(after))
            if not changed:
                raise self._why_no_targets(after, before)
            targets = self._targets_among(changed, after, before)

            runs = [after, *(_run_with_fix(fixed, selection) for selection in rest)]
            last = runs[-1]
            if not (last.results or last.canary or last.completed.ok):
                detail = "The rest of the suite does not run with the fix."
                raise DropError(DropReason.SUITE_BROKEN, detail, last.completed.output)
            as_one = _small_suite_as_one(fixed, runs) if rest and rest[0].done_files else None
            after_again = as_one or _run_with_fix(fixed, first)
            before_again = unfixed.run_tests(first, patience)

        still_passing = [after_again.results[test] for test in targets if after_again.passed(test)]
        targets = not_passed_before(before_again, still_passing)
        if not targets:
            detail = "The tests that tell the fix from the snapshot do not do so every time."
            raise DropError(DropReason.FLAKY, detail, after_again.completed.output)

        # With its own tests, which the held-out ones may not let load.
        on_snapshot = self._run_on_snapshot(patience=30 + 10 * sum(run.completed.seconds for run in runs))
        results = {test: one for run in (*runs, after_again) for test, one in run.results.items()}
        failing = {test: run.results[test] for run in runs for test in run.having("failed")}
        self._refuse_regressions(failing, after_again, [before, on_snapshot])
        if not before.having("passed"):
            self._refuse_broken_snapshot(on_snapshot, results)

        steady = {*before.having("passed"), *(test for test in changed if self._is_old(test, before))}
        unsteady = {test for test in after.results if test not in steady or not after_again.passed(test)}
        left_out = {*failing, *targets, *unsteady}
        others = {one.test: one for run in runs for one in self._dependable(run) if one.test not in left_out}
        red = red_on_snapshot({test: one for test, one in others.items() if not before.passed(test)}, on_snapshot)
        return RequiredTests(
            target_files=() if as_one else target_files,
            fail_to_pass=tuple(targets),
            pass_to_pass=tuple(test for test in others if test not in red),
            excused_tests=tuple(sorted({*failing, *red, *changed} - set(targets))),
            canary_reported=all(
                run.canary for one, run in zip((first, *rest), runs, strict=True) if run.results and one.wants_canary
            ),
            unchecked=unchecked_tests(results | failing),
        )

    def _targets_among(self, changed: list[str], after: TestRun, before: TestRun) -> list[str]:
        """Publishers strike unfair tests from their lists, so only those that they kept can be targets."""
        if not self._published_targets:
            return [test for test in changed if not self._is_old(test, before)] or changed
        confirmed = as_published(changed, self._published_targets)
        if confirmed:
            return confirmed
        if as_published(after.having("failed"), self._published_targets):
            raise _fails_with_fix(after)
        detail = "None of the tests in its FAIL_TO_PASS list fails without the fix and passes with it."
        raise DropError(DropReason.PASSES_BEFORE, detail, before.completed.output)

    def _is_old(self, test: str, before: TestRun) -> bool:
        """Whether the fix left a test as it was, which never ran without the fix as its file did not load or hung."""
        return test not in before.results and not is_named_in(self._test_diff, test)

    @cached_property
    def _test_diff(self) -> str:
        diff = self._env.store.diff(self._snapshot.id, self._fixed, list(self._changed_tests), context=0)
        return diff.decode(errors="replace")

    def _run_on_snapshot(self, patience: float) -> TestRun:
        with self._env.open(self._snapshot.id) as testbed:
            return testbed.run_tests(Selection(wants_canary=False), min(patience, self._env.limits.test_seconds))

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
        if set(after.having("failed")) - {OUTSIDE}:
            return _fails_with_fix(after)
        skipped = after.having("skipped")
        for test in skipped:
            file = after.results[test].file
            if file in self._changed_tests and short_name(test) not in self._snapshot.text(file):
                return DropError(DropReason.SKIPPED, f"Its new test {test} is skipped here.", after.completed.output)
        note = f" ({len(skipped)} skipped here)" if skipped else ""
        return DropError(DropReason.PASSES_BEFORE, f"Its tests pass without the fix{note}.", before.completed.output)

    def _refuse_regressions(
        self, failing: Mapping[str, Result], after_again: TestRun, without_fix: Sequence[TestRun]
    ) -> None:
        """Drop the change if a test that fails with the fix, every time, passed without it."""
        suspects = {test for test in failing if not after_again.passed(test)}
        before, on_snapshot = without_fix
        passed = [before.results[test] for test in before.having("passed")]
        unchanged = (on_snapshot.results[test] for test in on_snapshot.having("passed") if test not in before.results)
        passed += [one for one in unchanged if one.file not in self._changed_tests]
        # A file that no longer loads is reported as one failure, under its own name.
        broken = {one.test: one.file for one in passed if one.test in suspects or one.file in suspects}
        for _ in range(REGRESSION_RERUNS):
            if not broken:
                return
            files = () if "" in broken.values() else tuple(sorted(set(broken.values())))
            rerun = self._env.run_tests(self._fixed, Selection(files))
            broken = {test: file for test, file in broken.items() if not rerun.passed(test)}
        if broken:
            detail = f"The fix breaks {_first_of(list(broken))}."
            raise DropError(DropReason.BREAKS_TESTS, detail, rerun.completed.output)

    def _refuse_broken_snapshot(self, on_snapshot: TestRun, with_fix: Mapping[str, Result]) -> None:
        """Where nothing passes before the fix, the cause must be the new tests and not the environment."""
        old_files = files_with("passed", with_fix).intersection(self._snapshot) - self._changed_tests.keys()
        if old_files and not on_snapshot.having("passed") and not on_snapshot.completed.stopped_by:
            detail = "Not even the snapshot's own tests run in the fix's environment."
            raise DropError(DropReason.SNAPSHOT_BROKEN, detail, on_snapshot.completed.output)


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
