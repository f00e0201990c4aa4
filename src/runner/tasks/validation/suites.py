"""Proves a change to be a task: its tests fail on the snapshot and pass with the fix, and what passed still passes."""

from collections.abc import Mapping, Sequence
from datetime import UTC, date, datetime
from typing import Any

from runner.environments.environment import TaskEnvironment, Testbed, TestRun
from runner.environments.factory import EnvironmentFactory
from runner.grading.grader import Grader
from runner.grading.measures import counted_lines, without_tests
from runner.grading.suites import check_gates, stages
from runner.grading.verdicts import limit_of, log_of
from runner.records import Dropped, EnvironmentSpec, Record, Task
from runner.sandbox.layers import BuildError
from runner.sandbox.session import CommandResult, SandboxLostError
from runner.tasks.validation.targets import agrees, bystanders_among, missed, short_name
from runner.toolchains.base import UNFINISHED, Result, Selection
from runner.toolchains.file_roles import HELD_OUT

# These may come out otherwise on another try, so they are never cached.
PASSING_TROUBLE = ("environment", "limit", "sandbox")
SMALL_SUITE = 50  # tests beyond the changed files; so few cost less than starting the test runner twice
WORTH_A_WIDER_ENVIRONMENT = ("environment", "no_tests", "skipped", "fails_with_fix", "suite_broken")


class Validated(Record):
    task: Task | None = None
    dropped: Dropped | None = None


class UnusableError(Exception):
    def __init__(self, reason: str, detail: str, completed: CommandResult | None = None) -> None:
        self.reason, self.detail, self.log = reason, detail, log_of(completed) if completed else ""


def validate(
    environments: EnvironmentFactory, draft: Task, fallback: EnvironmentSpec | None, gates: Mapping[str, str]
) -> Validated:
    """`draft` has its trees and environment; `fallback` is tried if the fix's own tests do not work in that."""
    outcome = _validate(environments, draft, gates)
    if fallback and outcome.dropped and outcome.dropped.reason in WORTH_A_WIDER_ENVIRONMENT:
        wider = draft.model_copy(update={"environment": fallback})
        layers = environments.layers
        if layers.key(environments.for_task(wider).recipe) != layers.key(environments.for_task(draft).recipe):
            second = _validate(environments, wider, gates)
            return outcome if second.dropped and second.dropped.reason == "environment" else second
    return outcome


def _validate(environments: EnvironmentFactory, draft: Task, gates: Mapping[str, str]) -> Validated:
    env = environments.for_task(draft)
    try:
        found = _Validation(env, draft).run()
        passed = {
            name: command
            for name, command in gates.items()
            if not check_gates(env, {name: command}, env.project.tree.id)
        }
    except BuildError as error:
        reason, detail, log = "environment", error.message, error.log[-6000:]
    except SandboxLostError as error:
        reason, detail, log = "sandbox", str(error), ""
    except UnusableError as error:
        reason, detail, log = error.reason, error.detail, error.log
    else:
        task = draft.model_copy(update=found | {"gates": passed})
        Grader(environments, task).note_that_the_fix_passes()
        return Validated(task=task)
    title = draft.change.message.partition("\n")[0] if draft.change else ""
    return Validated(
        dropped=Dropped(commit=draft.commit or draft.id, reason=reason, detail=detail, title=title, log=log)
    )


class _Validation:
    def __init__(self, env: TaskEnvironment, draft: Task) -> None:
        self._env, self._draft = env, draft
        self._solution = env.project.tree.id
        self._before = env.roles.with_tests_of(env.store, draft.snapshot, self._solution)
        changes = env.store.changes(draft.snapshot, self._solution)
        self._changed = {change.path for change in changes}
        self._tests = {change.path: role for change in changes if (role := env.roles.test_change(env.store, change))}

    def run(self) -> dict[str, Any]:
        env = self._env
        lines = counted_lines(env, without_tests(env, self._solution))
        inside = f"{env.project.root}/".lstrip("/")
        runnable = [path for path, role in self._tests.items() if role == "test" and path.startswith(inside)]
        files = tuple(runnable) if env.runner.selects_files else ()
        try:
            found = self._prove(files)
        except UnusableError as error:
            # Changed data or helpers can make tests in other files fail.
            if not (
                files and error.reason in ("passes_before", "no_tests", "skipped") and "support" in self._tests.values()
            ):
                raise
            found = self._prove(())
        held_out = {path for path in self._changed if env.roles.role(path) in HELD_OUT} | self._tests.keys()
        return found | {
            "source_files": tuple(lines),
            "fix_lines": sum(lines.values()),
            "test_files": tuple(sorted(held_out)),
            "evidence": env.runner.evidence(env.project.settings),
        }

    def _prove(self, files: tuple[str, ...]) -> dict[str, Any]:
        first, *rest = stages(files)
        with self._env.open(self._solution) as fixed, self._env.open(self._before) as unfixed:
            after = self._with_fix(fixed, first)
            if not after.having("passed"):
                raise self._nothing_passes(after)
            # The fix may be for a hang, which need not be waited out in full.
            patience = min(self._env.limits.test_seconds, 30 + 10 * after.completed.seconds)
            before = unfixed.test(first, patience)
            targets = missed(before, [after.results[test] for test in self._required(after)])
            if not targets:
                raise self._no_targets(after, before)
            runs = [after, *(self._with_fix(fixed, selection) for selection in rest)]
            if not (runs[-1].results or runs[-1].canary or runs[-1].completed.ok):
                raise UnusableError(
                    "suite_broken", "The rest of the suite does not run with the fix.", runs[-1].completed
                )
            whole = fixed.test(Selection()) if rest and len(runs[-1].results) <= SMALL_SUITE else None
            if whole and agrees(whole, runs):
                again, files = whole, ()
            else:
                again = self._with_fix(fixed, first)
            before_again = unfixed.test(first, patience)
        targets = missed(before_again, [again.results[test] for test in targets if again.passed(test)])
        if not targets:
            raise UnusableError(
                "flaky", "The tests that tell the fix from the snapshot do not do so every time.", again.completed
            )
        failing = {test: result for run in runs for test, result in run.results.items() if result.status == "failed"}
        self._refuse_regressions(failing, first, before, again)
        unsteady = {
            *failing,
            *targets,
            *(test for test in after.results if not (again.passed(test) and before.passed(test))),
        }
        others = {test: run.results[test] for run in runs for test in self._required(run) if test not in unsteady}
        if not before.having("passed"):
            self._refuse_broken_snapshot(list(others.values()), before)
        diff = self._env.store.diff(self._draft.snapshot, self._solution, list(self._tests), context=0)
        bystanders = bystanders_among(targets, before, diff.decode(errors="replace"))
        return {
            "target_files": files,
            "fail_to_pass": tuple(test for test in targets if test not in bystanders),
            "pass_to_pass": (*sorted(bystanders), *others),
            "canary_reported": all(run.canary for run in runs if run.results),
        }

    @staticmethod
    def _with_fix(testbed: Testbed, selection: Selection) -> TestRun:
        run = testbed.test(selection)
        if run.completed.stopped_by:
            raise UnusableError(
                "limit", f"The tests did not finish with the fix. {limit_of(run.completed)}", run.completed
            )
        if run.canary == "passed":
            raise UnusableError("cannot_fail", "A planted test that must fail is reported as passing.", run.completed)
        return run

    def _required(self, run: TestRun) -> list[str]:
        """Passing tests that every right fix must pass too, on any day."""
        days = {f"{day:%Y-%m-%d}" for day in (date.today(), datetime.now(UTC))}
        # Examples inside the source and docs that the fix changed are one author's, and a patch may rewrite them.
        authored = {path for path in self._changed if self._env.roles.role(path) in ("source", "docs", "notes")}
        # So are the tests inside a source file that the fix created, which another fix need not have.
        authored |= {path for path in self._changed - self._tests.keys() if self._is_new_source(path)}
        return [
            test
            for test in run.having("passed")
            if run.results[test].file not in authored and not any(day in test for day in days)
        ]

    def _is_new_source(self, path: str) -> bool:
        return self._env.roles.role(path) == "mixed" and path not in self._env.project.snapshot

    @staticmethod
    def _nothing_passes(run: TestRun) -> UnusableError:
        if failed := run.having("failed"):
            return UnusableError("fails_with_fix", _first_failure(run, failed), run.completed)
        if run.results:
            return UnusableError("skipped", "The changed tests are skipped in this environment.", run.completed)
        return UnusableError("no_tests", "No tests were seen with the fix.", run.completed)

    def _no_targets(self, after: TestRun, before: TestRun) -> UnusableError:
        if failed := after.having("failed"):
            return UnusableError("fails_with_fix", _first_failure(after, failed), after.completed)
        skipped, snapshot = after.having("skipped"), self._env.project.snapshot
        for test in skipped:
            file = after.results[test].file
            if file in self._tests and short_name(test) not in snapshot.text(file):
                return UnusableError("skipped", f"Its new test {test} is skipped here.", after.completed)
        note = f" ({len(skipped)} skipped here)" if skipped else ""
        return UnusableError("passes_before", f"Its tests pass without the fix{note}.", before.completed)

    def _refuse_regressions(
        self, failing: Mapping[str, Result], first: Selection, before: TestRun, again: TestRun
    ) -> None:
        suspects = {test: result for test, result in failing.items() if test != UNFINISHED and not again.passed(test)}
        elsewhere = {result.file for result in suspects.values() if first.files and result.file not in first.files}
        selection = Selection() if "" in elsewhere else Selection(tuple(sorted(elsewhere)))
        earlier = [before, *([self._env.test(self._before, selection)] if elsewhere else [])]
        # A file that no longer loads is reported as one failure, under its own name.
        broken = [
            test for run in earlier for test in run.having("passed") if {test, run.results[test].file} & suspects.keys()
        ]
        for _ in range(2):
            if not broken:
                return
            rerun = self._env.test(self._solution, selection if elsewhere and not before.passed(broken[0]) else first)
            broken = [test for test in broken if not rerun.passed(test)]
        if broken:
            raise UnusableError("breaks_tests", f"The fix breaks {broken[0]}{_and_more(broken)}.", rerun.completed)

    def _refuse_broken_snapshot(self, others: Sequence[Result], before: TestRun) -> None:
        """Where nothing passes before the fix, the cause must be the new tests and not the environment."""
        snapshot = self._env.project.snapshot
        known = [result.file for result in others if result.file in snapshot]
        if known or (others and not before.results):
            run = self._env.test(snapshot.id, Selection(tuple(known[:1])))
            if not run.having("passed") and not run.completed.stopped_by:
                raise UnusableError(
                    "snapshot_broken", "Not even the snapshot's own tests run in the fix's environment.", run.completed
                )


def _and_more(tests: Sequence[str]) -> str:
    return f" and {len(tests) - 1} more" if tests[1:] else ""


def _first_failure(run: TestRun, failed: Sequence[str]) -> str:
    cause = run.results[failed[0]].message.strip().rpartition("\n")[2][:300]
    return f"With the fix, {failed[0]}{_and_more(failed)} fail. {cause}".strip()
