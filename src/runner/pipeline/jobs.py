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
from runner.grading.grader import Grader
from runner.grading.regressions import ControlRunError
from runner.grading.spec import GradingSpec
from runner.harnesses.base import Assignment, Harness, Submission
from runner.log import phase
from runner.providers.checkpoint import Checkpoint
from runner.records import Task, Verdict
from runner.sandbox.layers import BuildError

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
    return verdict.model_copy(update={"grading_seconds": time.monotonic() - started})


def tests_fail(environments: EnvironmentFactory, spec: GradingSpec, tree: str) -> bool:
    environments.fetch([tree])
    return Grader(environments, spec).grade_tree(tree).outcome == "fail"
