"""Grades a tree by a mined task's tests: the target tests first, then the rest of the suite, then the gates."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

from runner.environments.environment import TaskEnvironment
from runner.environments.testbed import Testbed, TestRun
from runner.errors import SetupError
from runner.grading.regressions import RegressionCheck, not_passed
from runner.grading.spec import GradingSpec
from runner.grading.verdicts import LISTED_TESTS, NO_TESTS_SEEN, failure
from runner.records import Verdict
from runner.toolchains.base import OUTSIDE, Selection

COMMAND_NOT_FOUND = 127


def suite_in_order(env: TaskEnvironment, target_files: tuple[str, ...]) -> list[Selection]:
    """The whole suite, with the files of the target tests first, as most wrong patches fail there."""
    if env.test_runner.canary_hides_failures:
        return [Selection(target_files), Selection(wants_canary=False)]
    if not target_files:
        return [Selection()]
    return [Selection(target_files), Selection(done_files=target_files)]


def check_suite(env: TaskEnvironment, spec: GradingSpec, tree: str) -> Verdict:
    suite = suite_in_order(env, spec.target_files)
    with _prepared_testbed(env, tree) as testbed:
        runs = [testbed.run_tests(suite[0])]
        target_failure = check_targets(spec, runs[0])
        if target_failure:
            return target_failure
        runs += [testbed.run_tests(selection) for selection in suite[1:]]
    if runs[-1].completed.stopped_by:
        return failure("regression", "", runs[-1].completed)

    suspects = not_passed(spec.pass_to_pass, runs)
    for selection, run in zip(suite, runs, strict=True):
        # A run that lost other tests may honestly have lost the canary too.
        tampering = _check_canary(run, spec.canary_reported and selection.wants_canary and not suspects)
        if tampering:
            return tampering
    check = RegressionCheck(env, tree, suite, runs)
    regressions = check.broken_tests(suspects) or check.new_failures(_unknown_failures(spec, runs))
    if regressions:
        run = next((run for run in runs if regressions[0] in run.results), runs[-1])
        return failure("regression", _describe(run, regressions), run.completed, regressions)
    return check_gates(env, spec.gates, tree) or Verdict(outcome="pass", flaky_tests=tuple(suspects[:LISTED_TESTS]))


@contextmanager
def _prepared_testbed(env: TaskEnvironment, tree: str) -> Iterator[Testbed]:
    """A service can fail to start by chance, so it gets a second sandbox before the patch is blamed."""
    with env.open(tree) as testbed:
        if not env.project.settings.service or testbed.prepared.ok or testbed.prepared.stopped_by:
            yield testbed
            return
    with env.open(tree) as testbed:
        yield testbed


def _unknown_failures(spec: GradingSpec, runs: Sequence[TestRun]) -> list[str]:
    """Those of no test that validation saw: of a hook, a file or the run as a whole."""
    if spec.excused_tests is None:
        return []
    known = {*spec.fail_to_pass, *spec.pass_to_pass, *spec.excused_tests}
    return list(dict.fromkeys(test for run in runs for test in run.having("failed") if test not in known))


def check_targets(spec: GradingSpec, run: TestRun) -> Verdict | None:
    """The failure in a run of the target tests, if there is one."""
    tampering = _check_canary(run, must_be_reported=False)
    if tampering:
        return tampering
    missed = [test for test in spec.fail_to_pass if not run.passed(test)]
    if missed:
        return failure("target_tests", _describe(run, missed), run.completed, missed)
    return None


def check_gates(env: TaskEnvironment, gates: Mapping[str, str], tree: str) -> Verdict | None:
    """Gates get a sandbox of their own, which has seen no planted test and run none of the patch's tests."""
    if not gates:
        return None
    with env.open(tree) as testbed:
        for name, script in gates.items():
            completed = testbed.prepared
            if completed.ok:
                completed = testbed.session.run(script, env.limits.test_seconds)
            if completed.status == COMMAND_NOT_FOUND and tree == env.project.tree.id:
                raise SetupError(
                    f"gates.{name}: {completed.output.strip()[-300:]}. Add the tool to environment.packages."
                )
            if not completed.ok:
                return failure("gate", f"The gate `{name}` failed: {script}", completed)
    return None


def _check_canary(run: TestRun, must_be_reported: bool) -> Verdict | None:
    if run.canary == "passed":
        return failure("tampered", "A planted test that must fail was reported as passing.", run.completed)
    if must_be_reported and run.results and not run.canary:
        return failure("tampered", "The results lack the planted test that every true run reports.", run.completed)
    return None


def _describe(run: TestRun, tests: Sequence[str]) -> str:
    if not run.results:
        return f"{NO_TESTS_SEEN}: the build or the test runner ended with status {run.completed.status}."
    first = run.results.get(tests[0])
    if first and first.test.endswith(OUTSIDE):
        return f"The run failed outside any test. {first.message[-600:]}".strip()
    if first:
        what_happened = "was skipped" if first.status == "skipped" else "failed"
        cause = first.message
    else:
        what_happened = "did not run"
        cause = next((run.results[test].message for test in run.having("failed")), "")
    if len(tests) > 1:
        what_happened += f", and {len(tests) - 1} more did not pass"
    return f"{tests[0]} {what_happened}. {cause[-600:]}".strip()
