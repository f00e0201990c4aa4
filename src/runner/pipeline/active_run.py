"""A run in progress: what its journal says is done, and the writing of each step as it ends."""

import json
import logging
from collections import defaultdict
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from runner.config.root import Config
from runner.environments.factory import EnvironmentFactory
from runner.grading.measures import relative_size
from runner.pipeline.jobs import TimedSubmission
from runner.pipeline.replay import Replay
from runner.records import Attempt, Call, TaskSet, Trial, TrialKey, Usage, Verdict
from runner.storage.journal import append_line, whole_lines
from runner.storage.runs import RunFolder, trial_file
from runner.tasks.labels.areas import area_finder

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class CheckpointFile:
    """One unfinished attempt's `Checkpoint`, in the run's folder."""

    path: Path

    def read(self) -> list[dict[str, Any]]:
        return [json.loads(line) for line in whole_lines(self.path)]

    def append(self, entry: dict[str, Any]) -> None:
        append_line(self.path, json.dumps(entry).encode())

    def discard(self) -> None:
        self.path.unlink(missing_ok=True)


class ActiveRun:
    """One model on one set of tasks. Only the driver holds it, and only it appends to the run's journal."""

    def __init__(
        self,
        config: Config,
        folder: RunFolder,
        task_set: TaskSet,
        environments: EnvironmentFactory,
        replay: Replay | None,
    ) -> None:
        self.config = config
        self.folder = folder
        self.environments = environments
        self.replay = replay
        self.info = folder.info()
        self.tasks = {task.id: task for task in task_set.tasks}
        self.stopped_by: Exception | None = None  # why no more of its attempts are started
        self.errors_in_a_row = 0
        self.last_error = ""
        self.attempts: dict[TrialKey, Attempt] = {}
        self.scored: set[TrialKey] = set()
        self.calls: dict[TrialKey, list[Call]] = defaultdict(list)
        self._area_of = area_finder(task_set.areas)
        for entry in folder.journal:
            if isinstance(entry, Call | Attempt | Trial):
                self._remember(entry)

    @property
    def size(self) -> int:
        return len(self.tasks) * self.info.repeats

    @property
    def unscored(self) -> int:
        return self.size - len(self.scored)

    def checkpoint(self, key: TrialKey) -> CheckpointFile:
        return CheckpointFile(self.folder.path / trial_file(".notes", key, ".jsonl"))

    def patch(self, key: TrialKey) -> bytes:
        diff = self.attempts[key].diff
        return (self.folder.path / diff).read_bytes() if diff else b""

    def record_call(self, call: Call) -> None:
        self._record(call)

    def record_attempt(self, key: TrialKey, timed: TimedSubmission) -> None:
        submission = timed.submission
        attempt = Attempt(
            task=key[0],
            repeat=key[1],
            diff=self.folder.write_diff(key, submission.patch) if submission.patch.strip() else None,
            transcript=self.folder.write_transcript(key, submission.transcript) if submission.transcript else None,
            rejection=submission.rejection,
            stopped_by=submission.stopped_by,
            harness_version=submission.harness_version,
            prompt_digest=submission.prompt_digest,
            started_at=timed.started_at,
            seconds=timed.seconds,
        )
        self._record(attempt)
        if self.config.model.needs_provider:
            self.checkpoint(key).discard()

    def record_verdict(self, key: TrialKey, verdict: Verdict) -> None:
        task_id, repeat = key
        attempt = self.attempts.get(key) or Attempt(task=task_id, repeat=repeat, started_at=datetime.now(UTC))
        calls = self.calls.get(key, [])
        trial = Trial(
            **verdict.model_dump(exclude={"format"}),
            **attempt.model_dump(exclude={"entry", "rejection", "seconds"}),
            **relative_size(self.tasks[task_id], verdict, self._area_of)._asdict(),
            attempt_seconds=attempt.seconds,
            cost_usd=self._cost(calls),
            usage=Usage(**{name: sum(getattr(call.usage, name) for call in calls) for name in Usage.model_fields}),
            calls=len(calls),
            served_models=tuple(sorted({call.served_model for call in calls if call.served_model})),
        )
        self._record(trial)
        if verdict.outcome == "error":
            self.last_error = verdict.detail
        explanation = " ".join(filter(None, (verdict.outcome, verdict.reason, verdict.detail)))
        logger.info("Trial %s/%d of %s: %s", task_id, repeat, self.info.name, explanation)

    def _cost(self, calls: list[Call]) -> float | None:
        if not calls and self.config.model.id == "patches":
            return None  # a patch from elsewhere cost something that is not known
        if any(call.cost_usd is None for call in calls):
            return None
        return sum(call.cost_usd or 0 for call in calls)

    def _record(self, entry: Call | Attempt | Trial) -> None:
        self.folder.journal.append(entry)
        self._remember(entry)

    def _remember(self, entry: Call | Attempt | Trial) -> None:
        if isinstance(entry, Call):
            self.calls[entry.key].append(entry)
        elif isinstance(entry, Attempt):
            self.attempts[entry.key] = entry
            self.scored.discard(entry.key)
        elif entry.outcome == "error":
            self.scored.discard(entry.key)
        else:
            self.scored.add(entry.key)
