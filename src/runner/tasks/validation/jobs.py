"""The validation of one candidate, as an executor runs it. Each job gives a `Validation` or raises `DropError`."""

import logging
from collections.abc import Mapping

from runner.environments.dating import EnvironmentChoices
from runner.environments.environment import TaskEnvironment
from runner.environments.factory import EnvironmentFactory
from runner.errors import SetupError
from runner.grading.grader import Grader
from runner.grading.measures import counted_lines, without_tests
from runner.grading.scripts import check_scripts
from runner.grading.spec import VERIFY, GradingSpec
from runner.grading.suites import check_gates
from runner.grading.verdicts import hit_a_limit
from runner.log import phase
from runner.sandbox.layers import BuildError
from runner.sandbox.session import SandboxLostError
from runner.tasks.drop_reasons import DropError, DropReason
from runner.tasks.stages import Candidate, FixFiles, Validation
from runner.tasks.validation.suites import SuiteValidation
from runner.toolchains.base import Selection

logger = logging.getLogger(__name__)


def validate_change(
    environments: EnvironmentFactory, candidate: Candidate, specs: EnvironmentChoices, gates: Mapping[str, str]
) -> Validation:
    """If the fix's own tests do not work in the shared environment, the wide one is tried."""
    shared = environments.for_trees(specs.shared, candidate.snapshot, candidate.solution)
    with phase(f"Validating {candidate.id}"):
        try:
            validation = _validate_in(shared, candidate, gates)
        except DropError as first:
            wide = environments.for_trees(specs.wide, candidate.snapshot, candidate.solution)
            if not first.reason.value.widen or _set_up(environments, wide) == _set_up(environments, shared):
                raise
            logger.warning("Trying %s again with more dependencies, after: %s", candidate.id, first.detail)
            try:
                validation = _validate_in(wide, candidate, gates)
            except DropError as second:
                if second.reason is DropReason.ENVIRONMENT:
                    first.transient = True  # the wide environment may build another day
                    raise first from None
                raise
    Grader(environments, validation.grading).record_passing_control()
    return validation


def _set_up(environments: EnvironmentFactory, env: TaskEnvironment) -> tuple[str, str]:
    return environments.layers.key(env.recipe), env.test_runner.test(env.project, Selection()).script


def _validate_in(env: TaskEnvironment, candidate: Candidate, gates: Mapping[str, str]) -> Validation:
    solution = env.project.tree.id
    suite = SuiteValidation(env, candidate.published_targets)
    try:
        tests = suite.find_required_tests()
        passed_gates = {name: script for name, script in gates.items() if _passes_gate(env, name, script)}
    except BuildError as error:
        raise DropError(DropReason.ENVIRONMENT, error.message, error.log) from None
    except SandboxLostError as error:
        raise DropError(DropReason.SANDBOX, str(error)) from None
    grading = GradingSpec(
        id=candidate.id,
        snapshot=candidate.snapshot,
        solution=solution,
        environment=env.project.environment,
        target_files=tests.target_files,
        fail_to_pass=tests.fail_to_pass,
        pass_to_pass=tests.pass_to_pass,
        excused_tests=tests.excused_tests,
        canary_reported=tests.canary_reported,
        gates=passed_gates,
    )
    files = _fix_files(candidate, counted_lines(env, without_tests(env, solution)), suite.held_out_files())
    evidence = env.test_runner.evidence(env.project.settings)
    return Validation(grading=grading, files=files, evidence=evidence, unchecked=tests.unchecked)


def _passes_gate(env: TaskEnvironment, name: str, script: str) -> bool:
    """A gate that the merged fix fails is not required. One that was cut short must not be let off so."""
    failure = check_gates(env, {name: script}, env.project.tree.id)
    if failure and hit_a_limit(failure):
        raise DropError(
            DropReason.LIMIT, f"The gate `{name}` did not finish with the fix. {failure.detail}", failure.log
        )
    return not failure


def validate_folder(environments: EnvironmentFactory, candidate: Candidate) -> Validation:
    """A task folder is sound if it fails untouched, and passes with its solution if it has one."""
    spec = GradingSpec(
        id=candidate.id,
        snapshot=candidate.snapshot,
        solution=candidate.solution,
        environment=candidate.environment,
        scripts=candidate.scripts,
    )
    grader = Grader(environments, spec)
    try:
        with phase(f"Validating {candidate.id}"):
            lines = _check_solution(grader, spec, spec.solution) if spec.solution else {}
            untouched = check_scripts(grader.env, spec, spec.snapshot, needs_tools=not spec.solution)
    except BuildError as error:
        raise SetupError(f"The environment of the task {candidate.id} cannot be built. {error}") from None
    except SandboxLostError as error:
        raise DropError(DropReason.SANDBOX, str(error)) from None
    if untouched.verdict.outcome == "pass":
        raise DropError(DropReason.PASSES_UNTOUCHED, "It passes with no change made, so it would measure nothing.")
    spec = spec.model_copy(update={"fail_to_pass": untouched.failing_tests or (VERIFY,)})
    if spec.solution:
        Grader(environments, spec).record_passing_control()
    return Validation(grading=spec, files=_fix_files(candidate, lines))


def _check_solution(grader: Grader, spec: GradingSpec, solution: str) -> dict[str, int]:
    """Gives the lines that it changes in each file."""
    env = grader.env
    verdict = check_scripts(env, spec, grader.with_held_out_tests(solution), needs_tools=True).verdict
    if verdict.outcome != "pass":
        reason = DropReason.LIMIT if hit_a_limit(verdict) else DropReason.SOLUTION_FAILS
        raise DropError(reason, f"With solution.diff: {verdict.detail}", verdict.log)
    return counted_lines(env, solution if spec.writes_tests else without_tests(env, solution))


def _fix_files(candidate: Candidate, lines: Mapping[str, int], test_files: tuple[str, ...] = ()) -> FixFiles:
    return FixFiles(
        commit=candidate.commit,
        snapshot=candidate.snapshot,
        solution=candidate.solution,
        source_files=tuple(lines),
        test_files=test_files,
        fix_lines=sum(lines.values()),
    )
