"""The jobs that executors run. They write nothing but caches; their results go back to the driver."""

import time
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import TYPE_CHECKING

from tenacity import retry, retry_if_exception, stop_after_attempt, wait_exponential

from runner.environments.factory import EnvironmentFactory
from runner.environments.workspace import Workspaces
from runner.errors import InfrastructureError
from runner.grading import grader
from runner.harnesses.base import Assignment, Harness, Submission
from runner.records import Task, Verdict
from runner.sandbox.layers import BuildError

if TYPE_CHECKING:
    from runner.config.schema.model import ModelSettings
    from runner.providers.accounting.ledger import Account
    from runner.providers.checkpoint import Checkpoint


@dataclass(frozen=True)
class TimedSubmission:
    submission: Submission
    started_at: datetime
    seconds: float = 0


def attempt(
    environments: EnvironmentFactory,
    task: Task,
    harness: Harness,
    model: "ModelSettings",
    account: "Account",
    checkpoint: "Checkpoint",
) -> TimedSubmission:
    env = environments.for_task(task)
    _ = env.layer  # nothing is spent on a task whose environment no longer builds
    started_at, started = datetime.now(UTC), time.monotonic()
    assignment = Assignment(
        task.statement, env.project.snapshot, Workspaces(env), model, account, checkpoint, environments.limits
    )
    return TimedSubmission(harness.attempt(assignment), started_at, time.monotonic() - started)


# The waits add up to half a minute, in which an engine can restart.
@retry(
    retry=retry_if_exception(
        lambda error: isinstance(error, InfrastructureError) and not isinstance(error, BuildError)
    ),
    stop=stop_after_attempt(6),
    wait=wait_exponential(),
    reraise=True,
)
def grade(environments: EnvironmentFactory, task: Task, patch: bytes) -> Verdict:
    return grader.grade(environments, task, patch)
