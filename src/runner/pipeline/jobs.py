"""The jobs that executors run. They write nothing but caches; their results go back to the driver."""

import time
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import TYPE_CHECKING

from tenacity import retry, retry_if_exception, stop_after_attempt, wait_exponential

from runner.errors import InfrastructureError
from runner.grading import grader
from runner.harnesses.base import Assignment, Harness, Submission
from runner.records import Task, Verdict
from runner.sandbox.layers import BuildError
from runner.toolchains.workshop import Site
from runner.toolchains.workspace import Workspaces

if TYPE_CHECKING:
    from runner.providers.ledger import Account
    from runner.providers.notebook import Notebook
    from runner.providers.settings import ModelSettings


@dataclass(frozen=True)
class Made:
    submission: Submission
    started_at: datetime
    seconds: float = 0


def attempt(
    site: Site, task: Task, harness: Harness, model: "ModelSettings", account: "Account", notebook: "Notebook"
) -> Made:
    bench = site.bench_of(task)
    _ = bench.layer  # nothing is spent on a task whose environment no longer builds
    started_at, started = datetime.now(UTC), time.monotonic()
    assignment = Assignment(
        task.statement, bench.project.snapshot, Workspaces(bench), model, account, notebook, site.limits
    )
    return Made(harness.attempt(assignment), started_at, time.monotonic() - started)


# The waits add up to half a minute, in which an engine can restart.
@retry(
    retry=retry_if_exception(
        lambda error: isinstance(error, InfrastructureError) and not isinstance(error, BuildError)
    ),
    stop=stop_after_attempt(6),
    wait=wait_exponential(),
    reraise=True,
)
def grade(site: Site, task: Task, patch: bytes) -> Verdict:
    return grader.grade(site, task, patch)
