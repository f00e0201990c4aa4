"""The jobs that executors run. They write nothing but caches; their results go back to the driver."""

import logging
import time
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import TYPE_CHECKING

from tenacity import before_sleep_log, retry, retry_if_exception, stop_after_attempt, wait_exponential

from runner.config.schema.model import ModelSettings
from runner.environments.factory import EnvironmentFactory
from runner.environments.workspace import WorkspaceFactory
from runner.errors import InfrastructureError
from runner.grading.applying import apply_patch
from runner.grading.grader import Grader
from runner.grading.regressions import ControlRunError
from runner.grading.spec import GradingSpec
from runner.harnesses.base import Assignment, Harness, Submission
from runner.log import phase
from runner.providers.checkpoint import Checkpoint
from runner.records import Task, Verdict
from runner.sandbox.layers import BuildError
from runner.tasks.audit.suspicions import Suspicions, suspicions
from runner.tasks.cached_fix import CachedFix
from runner.tasks.parsing.fix import Fix
from runner.tasks.stages import FixFiles

if TYPE_CHECKING:
    from runner.providers.accounting.ledger import Account

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class TimedSubmission:
    submission: Submission
    started_at: datetime
    seconds: float = 0


def attempt(
    environments: EnvironmentFactory,
    task: Task,
    repeat: int,
    harness: Harness,
    model: ModelSettings,
    account: "Account",
    checkpoint: Checkpoint,
) -> TimedSubmission:
    env = environments.for_task(task)
    environments.layers.get(env.recipe)  # nothing is spent on a task whose environment no longer builds
    assignment = Assignment(
        task.statement, env.project.snapshot, WorkspaceFactory(env), model, account, checkpoint, environments.limits
    )
    started_at = datetime.now(UTC)
    started = time.monotonic()
    with phase(f"Attempt {task.id}/{repeat} by {model.id}"):
        submission = harness.attempt(assignment)
    return TimedSubmission(submission, started_at, time.monotonic() - started)


def _may_pass_soon(error: BaseException) -> bool:
    return isinstance(error, InfrastructureError) and not isinstance(error, BuildError | ControlRunError)


# The waits add up to half a minute, in which an engine can restart.
@retry(
    retry=retry_if_exception(_may_pass_soon),
    stop=stop_after_attempt(6),
    wait=wait_exponential(),
    before_sleep=before_sleep_log(logger, logging.WARNING),
    reraise=True,
)
def grade(environments: EnvironmentFactory, task: Task, repeat: int, patch: bytes) -> Verdict:
    started = time.monotonic()
    with phase(f"Grading {task.id}/{repeat}"):
        verdict = Grader(environments, GradingSpec.of(task)).grade(patch)
        if verdict.outcome == "pass":
            verdict = verdict.model_copy(update={"suspicions": _suspicions(environments, task, patch, verdict)})
    return verdict.model_copy(update={"grading_seconds": time.monotonic() - started})


def _suspicions(environments: EnvironmentFactory, task: Task, patch: bytes, verdict: Verdict) -> tuple[str, ...]:
    if task.kind == "test-writing":
        return ()
    store = environments.store

    def inspect() -> Suspicions:
        patched, _ = apply_patch(store, task.snapshot, patch)
        files = FixFiles(snapshot=task.snapshot, solution=patched, source_files=verdict.changed_files)
        return Suspicions(signs=suspicions(Fix(files, store), merged.parsed, task.statement))

    merged = CachedFix(FixFiles.model_validate(task, from_attributes=True), store, environments.home)
    return merged.cached(Suspicions, inspect, task.statement, patch).signs


def tests_fail(environments: EnvironmentFactory, spec: GradingSpec, tree: str) -> bool:
    environments.fetch([tree])
    return Grader(environments, spec).grade_tree(tree).outcome == "fail"
