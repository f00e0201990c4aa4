"""Leads every missing trial of a sweep through generation and grading, which overlap."""

import errno
from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from datetime import UTC, datetime
from functools import partial
from queue import SimpleQueue
from typing import Any, NamedTuple

from runner.errors import InfrastructureError, SetupError
from runner.executors.base import Lane, Pool, WorkerLost
from runner.grading.grader import SET_ASIDE
from runner.harnesses.base import Submission
from runner.pipeline import jobs
from runner.pipeline.active_run import ActiveRun
from runner.providers.accounting.ledger import Account, Ledger, RunBudgetExhausted
from runner.records import Task, TrialKey, Verdict

MOST_ERRORS_IN_A_ROW = 12  # a provider that is down is not asked for every remaining trial
TRIES_AFTER_LOST_WORKERS = 3


class Slot(NamedTuple):
    evaluation: ActiveRun
    task: Task
    repeat: int

    @property
    def key(self) -> TrialKey:
        return self.task.id, self.repeat


def _unscored(error: Exception, reason: str) -> Verdict:
    if isinstance(error, RunBudgetExhausted | SetupError):
        reason = "setup" if isinstance(error, SetupError) else "budget"
    known = isinstance(error, InfrastructureError | SetupError)
    return Verdict(outcome="error", reason=reason, detail=(str(error) if known else repr(error))[-4000:])


class Scheduler:
    def __init__(
        self, evaluations: Sequence[ActiveRun], pool: Pool, ledger: Ledger, advance: Callable[[], None]
    ) -> None:
        self._evaluations, self._pool, self._ledger, self._advance = evaluations, pool, ledger, advance
        self._waiting: dict[Lane, deque[Slot]] = {"generate": deque(), "verify": deque()}
        self._running: Counter[Lane] = Counter()
        self._finished: SimpleQueue[tuple[Lane, Callable[[], None]]] = SimpleQueue()
        self._losses: Counter[tuple[str, TrialKey]] = Counter()
        self._set_aside: dict[str, Verdict] = {}

    def run(self) -> None:
        for slot in self._slots():
            self._admit(slot)
        while self._start_jobs():
            lane, take_result = self._finished.get()
            self._running[lane] -= 1
            take_result()
        # Keeping a broken task's passes while its failures go unscored would flatter every model.
        for slot in self._slots():
            if slot.task.digest in self._set_aside and slot.key in slot.evaluation.scored:
                slot.evaluation.record_verdict(slot.key, self._set_aside[slot.task.digest])

    def _slots(self) -> Iterator[Slot]:
        """A whole repeat at a time, the models taking turns, so that a budget that runs out cuts them off evenly."""
        for repeat in range(1, max(evaluation.info.repeats for evaluation in self._evaluations) + 1):
            due = [evaluation for evaluation in self._evaluations if repeat <= evaluation.info.repeats]
            places = ((place, Slot(one, task, repeat)) for one in due for place, task in enumerate(one.tasks.values()))
            yield from (slot for _, slot in sorted(places, key=lambda pair: pair[0]))

    def _admit(self, slot: Slot) -> None:
        evaluation = slot.evaluation
        if not evaluation.config.model.needs_provider:
            try:
                self._take_ready_made(slot)
            except InfrastructureError as error:
                return self._conclude(slot, _unscored(error, "generation"))
        if slot.key in evaluation.scored:
            return self._advance()
        return self._waiting["verify" if slot.key in evaluation.attempts else "generate"].append(slot)

    @staticmethod
    def _take_ready_made(slot: Slot) -> None:
        evaluation, submission = slot.evaluation, Submission()
        if evaluation.replay:
            replayed = evaluation.replay.get(slot.task, slot.repeat)
            submission = replayed.submission
            for call in replayed.calls[len(evaluation.calls.get(slot.key, ())) :]:
                evaluation.record_call(call)
        elif evaluation.config.model.id == "reference":
            submission = Submission(evaluation.folder.fix_path(slot.task.id).read_bytes())
        # A patch that was edited since the last try is graded afresh.
        if slot.key not in evaluation.attempts or evaluation.patch(slot.key).strip() != submission.patch.strip():
            evaluation.record_attempt(slot.key, jobs.TimedSubmission(submission, datetime.now(UTC)))
            evaluation.scored.discard(slot.key)

    def _start_jobs(self) -> bool:
        """Few jobs are handed over at a time, so that a stop takes effect and patches do not pile up in memory."""
        starts: dict[Lane, tuple[Callable[[Slot], None], int]] = {
            "generate": (self._generate, 1),
            "verify": (self._verify, 2),
        }
        for lane, (start, depth) in starts.items():
            while self._waiting[lane] and self._running[lane] < depth * self._pool.size(lane):
                start(self._waiting[lane].popleft())
        return self._running.total() > 0

    def _submit(
        self, lane: Lane, then: Callable[[Future[Any]], None], job: Callable[..., Any], *arguments: Any
    ) -> None:
        self._running[lane] += 1
        future = self._pool.submit(lane, job, *arguments)
        future.add_done_callback(lambda done: self._finished.put((lane, partial(then, done))))

    def _generate(self, slot: Slot) -> None:
        evaluation, config = slot.evaluation, slot.evaluation.config
        if broken := self._set_aside.get(slot.task.digest):
            return self._conclude(slot, broken)
        if evaluation.problem:
            return self._conclude(slot, _unscored(evaluation.problem, "generation"))
        earlier = tuple(evaluation.calls.get(slot.key, ()))
        account = self._ledger.account(
            slot.key, evaluation.record_call, config.model, config.pricing, earlier, config.limits
        )
        shared = self._pool.share(account), self._pool.share(evaluation.notes(slot.key))
        then = partial(self._generated, slot, account)
        return self._submit(
            "generate", then, jobs.attempt, evaluation.environments, slot.task, config.harness, config.model, *shared
        )

    def _generated(self, slot: Slot, account: Account, future: Future[jobs.TimedSubmission]) -> None:
        account.close()
        evaluation = slot.evaluation
        try:
            made = future.result()
        except Exception as error:
            if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
                raise  # every further reply would be paid for and lost
            self._losses[evaluation.info.id, slot.key] += 1
            if isinstance(error, WorkerLost) and self._losses[evaluation.info.id, slot.key] < TRIES_AFTER_LOST_WORKERS:
                return self._waiting["generate"].appendleft(slot)
            evaluation.errors_in_a_row += 1
            if isinstance(error, SetupError | RunBudgetExhausted) or evaluation.errors_in_a_row >= MOST_ERRORS_IN_A_ROW:
                evaluation.problem = evaluation.problem or error
            return self._conclude(slot, _unscored(error, "generation"))
        evaluation.errors_in_a_row = 0
        evaluation.record_attempt(slot.key, made)
        return self._waiting["verify"].append(slot)

    def _verify(self, slot: Slot) -> None:
        evaluation = slot.evaluation
        attempt = evaluation.attempts[slot.key]
        if attempt.rejection:
            return self._conclude(slot, Verdict(outcome="patch_rejected", detail=attempt.rejection))
        if not attempt.diff:
            return self._conclude(slot, Verdict(outcome="no_patch"))
        if broken := self._set_aside.get(slot.task.digest):
            return self._conclude(slot, broken)
        return self._submit(
            "verify",
            partial(self._verified, slot),
            jobs.grade,
            evaluation.environments,
            slot.task,
            evaluation.patch(slot.key),
        )

    def _verified(self, slot: Slot, future: Future[Verdict]) -> None:
        try:
            verdict = future.result()
        except Exception as error:
            verdict = _unscored(error, "grading")
            if isinstance(error, SetupError):
                slot.evaluation.problem = slot.evaluation.problem or error
        if verdict.reason == SET_ASIDE:
            self._set_aside[slot.task.digest] = Verdict(
                **verdict.model_dump(include={"outcome", "reason", "detail", "log"})
            )
        self._conclude(slot, verdict)

    def _conclude(self, slot: Slot, verdict: Verdict) -> None:
        slot.evaluation.record_verdict(slot.key, verdict)
        self._advance()
