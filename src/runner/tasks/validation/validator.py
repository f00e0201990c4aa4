"""Validates candidates in parallel, and never the same one twice."""

import logging
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future, as_completed
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property

from pydantic import Field

from runner.environments.dating import dated
from runner.environments.factory import EnvironmentFactory
from runner.executors.base import Pool
from runner.grading.applying import apply_patch
from runner.grading.diffs import PatchError
from runner.grading.grader import GRADING_LIMITS
from runner.records import Dropped, Record, digest
from runner.tasks.code_digest import code_digest, toolchains_digest
from runner.tasks.drop_reasons import DropError, DropReason, traits_of
from runner.tasks.stages import Candidate, ValidatedCandidate, Validation
from runner.tasks.validation.jobs import validate_change, validate_folder

logger = logging.getLogger(__name__)


class ValidationOutcome(Record):
    """As it is cached: one of the two is set."""

    validation: Validation | None = None
    dropped: Dropped | None = None
    limits: dict[str, float] = {}
    day: date = Field(default_factory=date.today)
    repeatable: bool = True  # another try would end the same way


@dataclass(frozen=True)
class Validator:
    """Hands each candidate whose outcome is not cached to the executor."""

    environments: EnvironmentFactory
    pool: Pool
    gates: Mapping[str, str]
    progress: Callable[[str, int], AbstractContextManager[Callable[[], None]]]
    try_again: bool  # the candidates that were dropped for what may be the machine's fault

    def validate(self, candidates: Sequence[Candidate]) -> tuple[list[ValidatedCandidate], list[Dropped]]:
        cache = self.environments.home.cache("validations")
        outcomes = {one.id: cache.get(self._key(one), ValidationOutcome) for one in candidates}
        new = [candidate for candidate in candidates if not self._still_stands(outcomes[candidate.id])]
        logger.info("%d candidates, of which %d are not yet validated", len(candidates), len(new))
        if new:
            with self.progress("Validating", len(new)) as advance:
                futures = {self._submit(candidate): candidate for candidate in new}
                for future in as_completed(futures):
                    candidate = futures[future]
                    outcome = outcomes[candidate.id] = _outcome(candidate, future)
                    if outcome.repeatable:
                        cache.put(self._key(candidate), outcome.model_copy(update={"limits": self._limits}))
                    advance()

        validated, dropped = [], []
        for candidate in candidates:
            known = outcomes[candidate.id]
            if known and known.validation:
                validated.append(ValidatedCandidate(candidate, known.validation))
            elif known and known.dropped:
                dropped.append(known.dropped)
        return validated, dropped

    def _still_stands(self, outcome: ValidationOutcome | None) -> bool:
        if outcome is None:
            return False
        if outcome.dropped and traits_of(outcome.dropped).advice and (self.try_again or outcome.day != date.today()):
            return False
        # Tests that failed may have been short of memory, disk or time.
        lost_tests = not outcome.validation or outcome.validation.unchecked.failed
        return not (lost_tests and any(self._limits[name] > limit for name, limit in outcome.limits.items()))

    @cached_property
    def _limits(self) -> dict[str, float]:
        return self.environments.limits.model_dump(include=GRADING_LIMITS)

    @cached_property
    def _conditions(self) -> str:
        environments = self.environments
        rules = code_digest("tasks/validation", "grading", "environments"), toolchains_digest(environments.toolchains)
        return digest(rules, environments.store_name, environments.sandbox, dict(self.gates))

    def _key(self, candidate: Candidate) -> str:
        """A statement or a label can be edited without running anything again."""
        code = (candidate.snapshot, candidate.solution, candidate.solution_patch, candidate.scripts)
        history = (candidate.id, candidate.base_commit, candidate.change, candidate.published_targets)
        return digest(self._conditions, code, history, candidate.environment)

    def _submit(self, candidate: Candidate) -> Future[Validation]:
        """What needs history, or must leave a tree in the driver's store, is done here rather than in the job."""
        environments = self.environments
        if candidate.scripts:
            try:
                return self.pool.submit("verify", validate_folder, environments, self._with_solution(candidate))
            except DropError as drop:
                refused: Future[Validation] = Future()
                refused.set_exception(drop)
                return refused
        assert candidate.base_commit
        env = environments.for_trees(candidate.environment, candidate.snapshot, candidate.solution)
        specs = dated(env.toolchain, env.project, candidate.commit or candidate.base_commit, candidate.base_commit)
        return self.pool.submit("verify", validate_change, environments, candidate, specs, dict(self.gates))

    def _with_solution(self, folder: Candidate) -> Candidate:
        if folder.solution_patch is None:
            return folder
        try:
            solution, _ = apply_patch(self.environments.store, folder.snapshot, folder.solution_patch)
        except PatchError as error:
            raise DropError(DropReason.SOLUTION_REJECTED, f"solution.diff does not apply: {error}") from None
        return replace(folder, solution=solution)


def _outcome(candidate: Candidate, future: Future[Validation]) -> ValidationOutcome:
    try:
        return ValidationOutcome(validation=future.result())
    except DropError as drop:
        logger.info("Candidate %s is dropped (%s): %s", candidate.id, drop.reason.code, drop.detail)
        title = candidate.change.message.partition("\n")[0] if candidate.change else ""
        dropped = drop.record(candidate.commit or candidate.id, title)
        return ValidationOutcome(dropped=dropped, repeatable=not drop.transient)
