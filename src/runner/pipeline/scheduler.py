"""Leads every missing trial of a sweep through its attempt and its grading. The two kinds of job overlap."""

import errno
import logging
from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from datetime import UTC, datetime
from functools import partial
from itertools import zip_longest
from queue import SimpleQueue
from typing import Any, NamedTuple

from runner.errors import InfrastructureError, SetupError
from runner.executors.base import Lane, Pool, WorkerLost
from runner.grading.grader import TASK_BROKEN
from runner.harnesses.base import Submission
from runner.pipeline import jobs
from runner.pipeline.active_run import ActiveRun
from runner.providers.accounting.ledger import Account, Ledger, RunBudgetExhausted
from runner.records import Task, TrialKey, Verdict
from runner.redaction import redact

logger = logging.getLogger(__name__)

MOST_ERRORS_IN_A_ROW = 12  # a provider that is down is not asked for every remaining trial
TRIES_AFTER_LOST_WORKERS = 3
# Few jobs are handed over at a time, so that a stop takes effect and patches do not pile up in memory.
JOBS_PER_WORKER: dict[Lane, int] = {"generate": 1, "verify": 2}


class PendingTrial(NamedTuple):
    run: ActiveRun
    task: Task
    repeat: int

    @property
    def key(self) -> TrialKey:
        return self.task.id, self.repeat


def _unscored(error: Exception, stage: str) -> Verdict:
    if isinstance(error, SetupError):
        return Verdict(outcome="error", reason="setup", detail=str(error)[-4000:])
    if isinstance(error, InfrastructureError):
        reason = "budget" if isinstance(error, RunBudgetExhausted) else stage
        return Verdict(outcome="error", reason=reason, detail=str(error)[-4000:])
    logger.error("Unexpected error during %s", stage, exc_info=error)
    return Verdict(outcome="error", reason=stage, detail=redact(repr(error))[-4000:])


class Scheduler:
    """Runs on the driver's main thread. A job that ends puts its next step on a queue, which `run` works through."""

    def __init__(self, runs: Sequence[ActiveRun], pool: Pool, ledger: Ledger, advance: Callable[[], None]) -> None:
        self._runs = runs
        self._pool = pool
        self._ledger = ledger
        self._advance = advance  # moves the progress bar by one trial
        self._waiting: dict[Lane, deque[PendingTrial]] = {"generate": deque(), "verify": deque()}
        self._running: Counter[Lane] = Counter()
        self._finished: SimpleQueue[tuple[Lane, Callable[[], None]]] = SimpleQueue()
        self._failed_attempts: Counter[tuple[str, TrialKey]] = Counter()
        self._broken_tasks: dict[str, Verdict] = {}  # by task digest

    def run(self) -> None:
        for trial in self._trials():
            self._admit(trial)
        self._start_jobs()
        while self._running.total():
            lane, next_step = self._finished.get()
            self._running[lane] -= 1
            next_step()
            self._start_jobs()
        # Keeping a broken task's passes while its failures go unscored would flatter every model.
        for trial in self._trials():
            if trial.task.digest in self._broken_tasks and trial.key in trial.run.scored:
                trial.run.record_verdict(trial.key, self._broken_tasks[trial.task.digest])

    def _trials(self) -> Iterator[PendingTrial]:
        """A whole repeat at a time, the runs taking turns, so that a budget that runs out cuts them off evenly."""
        for repeat in range(1, max(run.info.repeats for run in self._runs) + 1):
            due = [run for run in self._runs if repeat <= run.info.repeats]
            for one_task_each in zip_longest(*(run.tasks.values() for run in due)):
                yield from (
                    PendingTrial(run, task, repeat) for run, task in zip(due, one_task_each, strict=True) if task
                )

    def _admit(self, trial: PendingTrial) -> None:
        if not trial.run.config.model.needs_provider:
            try:
                _record_ready_made_attempt(trial)
            except InfrastructureError as error:
                self._conclude(trial, _unscored(error, "generation"))
                return
        if trial.key in trial.run.scored:
            self._advance()
        elif trial.key in trial.run.attempts:
            self._waiting["verify"].append(trial)
        else:
            self._waiting["generate"].append(trial)

    def _start_jobs(self) -> None:
        for lane, waiting in self._waiting.items():
            start = self._start_attempt if lane == "generate" else self._start_grading
            while waiting and self._running[lane] < JOBS_PER_WORKER[lane] * self._pool.size(lane):
                start(waiting.popleft())

    def _when_done(self, lane: Lane, future: Future[Any], next_step: Callable[[Future[Any]], None]) -> None:
        self._running[lane] += 1
        future.add_done_callback(lambda done: self._finished.put((lane, partial(next_step, done))))

    def _start_attempt(self, trial: PendingTrial) -> None:
        run = trial.run
        if trial.task.digest in self._broken_tasks:
            self._conclude(trial, self._broken_tasks[trial.task.digest])
            return
        if run.stopped_by:
            self._conclude(trial, _unscored(run.stopped_by, "generation"))
            return
        config = run.config
        paid_for = tuple(run.calls.get(trial.key, ()))
        account = self._ledger.account(
            trial.key, run.record_call, config.model, config.pricing, paid_for, config.limits
        )
        shared = self._pool.share(account), self._pool.share(run.checkpoint(trial.key))
        future = self._pool.submit(
            "generate", jobs.attempt, run.environments, trial.task, trial.repeat, config.harness, config.model, *shared
        )
        self._when_done("generate", future, partial(self._finish_attempt, trial, account))

    def _finish_attempt(self, trial: PendingTrial, account: Account, future: Future[jobs.TimedSubmission]) -> None:
        account.close()
        try:
            submission = future.result()
        except Exception as error:
            self._handle_failed_attempt(trial, error)
            return
        trial.run.errors_in_a_row = 0
        trial.run.record_attempt(trial.key, submission)
        self._waiting["verify"].append(trial)

    def _handle_failed_attempt(self, trial: PendingTrial, error: Exception) -> None:
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise error  # every further reply would be paid for and lost
        run = trial.run
        self._failed_attempts[run.info.id, trial.key] += 1
        tries = self._failed_attempts[run.info.id, trial.key]
        if isinstance(error, WorkerLost) and tries < TRIES_AFTER_LOST_WORKERS:
            logger.warning("Attempt %s/%d lost its worker on try %d, and starts again", *trial.key, tries)
            self._waiting["generate"].appendleft(trial)
            return
        run.errors_in_a_row += 1
        if isinstance(error, SetupError | RunBudgetExhausted) or run.errors_in_a_row >= MOST_ERRORS_IN_A_ROW:
            run.stopped_by = run.stopped_by or error
        self._conclude(trial, _unscored(error, "generation"))

    def _start_grading(self, trial: PendingTrial) -> None:
        run = trial.run
        attempt = run.attempts[trial.key]
        if attempt.rejection:
            self._conclude(trial, Verdict(outcome="patch_rejected", detail=attempt.rejection))
        elif not attempt.diff:
            self._conclude(trial, Verdict(outcome="no_patch"))
        elif trial.task.digest in self._broken_tasks:
            self._conclude(trial, self._broken_tasks[trial.task.digest])
        else:
            patch = run.patch(trial.key)
            future = self._pool.submit("verify", jobs.grade, run.environments, trial.task, trial.repeat, patch)
            self._when_done("verify", future, partial(self._finish_grading, trial))

    def _finish_grading(self, trial: PendingTrial, future: Future[Verdict]) -> None:
        try:
            verdict = future.result()
        except Exception as error:
            verdict = _unscored(error, "grading")
            if isinstance(error, SetupError):
                trial.run.stopped_by = trial.run.stopped_by or error
        if verdict.reason == TASK_BROKEN:
            without_measures = Verdict(outcome="error", reason=TASK_BROKEN, detail=verdict.detail, log=verdict.log)
            self._broken_tasks[trial.task.digest] = without_measures
        self._conclude(trial, verdict)

    def _conclude(self, trial: PendingTrial, verdict: Verdict) -> None:
        trial.run.record_verdict(trial.key, verdict)
        self._advance()


def _record_ready_made_attempt(trial: PendingTrial) -> None:
    """For `model=patches`, `reference` and `noop`, whose attempts need no job."""
    run = trial.run
    submission = Submission()
    if run.replay:
        submission, calls = run.replay.get(trial.task, trial.repeat)
        already_recorded = len(run.calls.get(trial.key, ()))
        for call in calls[already_recorded:]:
            run.record_call(call)
    elif run.config.model.id == "reference":
        submission = Submission(run.folder.fix_path(trial.task.id).read_bytes())
    # A patch that was edited since the last try is graded afresh.
    if trial.key not in run.attempts or run.patch(trial.key).strip() != submission.patch.strip():
        run.record_attempt(trial.key, jobs.TimedSubmission(submission, datetime.now(UTC)))
