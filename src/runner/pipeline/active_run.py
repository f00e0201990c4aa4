"""One model on one set of tasks: what its journal says is done, and the writing of each step as it ends."""

import json
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from runner.config.root import Config
from runner.environments.factory import EnvironmentFactory
from runner.grading.measures import against_the_fix
from runner.pipeline.jobs import TimedSubmission
from runner.pipeline.replay import Replay
from runner.records import Attempt, Call, Task, TaskSet, Trial, TrialKey, Usage, Verdict
from runner.storage.journal import append_line, whole_lines
from runner.storage.runs import RunFolder, trial_file
from runner.tasks.labels.areas import area_finder


@dataclass(frozen=True)
class CheckpointFile:
    path: Path

    def read(self) -> list[dict[str, Any]]:
        return [json.loads(line) for line in whole_lines(self.path)]

    def append(self, note: dict[str, Any]) -> None:
        append_line(self.path, json.dumps(note).encode())

    def discard(self) -> None:
        self.path.unlink(missing_ok=True)


class ActiveRun:
    def __init__(
        self,
        config: Config,
        folder: RunFolder,
        task_set: TaskSet,
        environments: EnvironmentFactory,
        replay: Replay | None,
    ) -> None:
        self.config, self.folder, self.environments, self.replay = config, folder, environments, replay
        self.info = folder.info()
        self.tasks: Mapping[str, Task] = {task.id: task for task in task_set.tasks}
        self.problem: Exception | None = None  # why no more of its attempts are started
        self.errors_in_a_row = 0
        self.last_error = ""
        self.attempts: dict[TrialKey, Attempt] = {}
        self.scored: set[TrialKey] = set()
        self.calls: dict[TrialKey, list[Call]] = defaultdict(list)
        self._area_of = area_finder(task_set.areas)
        for entry in folder.journal:
            if isinstance(entry, Call):
                self.calls[entry.key].append(entry)
            elif isinstance(entry, Attempt):
                self.attempts[entry.key] = entry
                self.scored.discard(entry.key)
            elif isinstance(entry, Trial):
                (self.scored.discard if entry.outcome == "error" else self.scored.add)(entry.key)

    @property
    def size(self) -> int:
        return len(self.tasks) * self.info.repeats

    def notes(self, key: TrialKey) -> CheckpointFile:
        return CheckpointFile(self.folder.path / trial_file(".notes", key, ".jsonl"))

    def patch(self, key: TrialKey) -> bytes:
        diff = self.attempts[key].diff
        return (self.folder.path / diff).read_bytes() if diff else b""

    def record_call(self, call: Call) -> None:
        self.folder.journal.append(call)
        self.calls[call.key].append(call)

    def record_attempt(self, key: TrialKey, made: TimedSubmission) -> None:
        submission = made.submission
        attempt = Attempt(
            task=key[0],
            repeat=key[1],
            diff=self.folder.write_diff(key, submission.patch) if submission.patch.strip() else None,
            transcript=self.folder.write_transcript(key, submission.transcript) if submission.transcript else None,
            rejection=submission.rejection,
            stopped_by=submission.stopped_by,
            harness_version=submission.harness_version,
            prompt_digest=submission.prompt_digest,
            started_at=made.started_at,
            seconds=made.seconds,
        )
        self.folder.journal.append(attempt)
        self.attempts[key] = attempt
        if self.config.model.needs_provider:
            self.notes(key).discard()

    def record_verdict(self, key: TrialKey, verdict: Verdict) -> None:
        attempt = self.attempts.get(key) or Attempt(task=key[0], repeat=key[1], started_at=datetime.now(UTC))
        calls = self.calls.get(key, [])
        prices = [call.cost_usd for call in calls]
        # A patch from elsewhere cost something that is not known; the controls cost nothing.
        known = None not in prices and (bool(calls) or self.config.model.id != "patches")
        fields: dict[str, Any] = dict(verdict) | against_the_fix(self.tasks[key[0]], verdict, self._area_of)
        fields |= attempt.model_dump(exclude={"entry", "rejection", "seconds"})
        trial = Trial(
            **fields,
            attempt_seconds=attempt.seconds,
            cost_usd=sum(price or 0 for price in prices) if known else None,
            usage=Usage(**{name: sum(getattr(call.usage, name) for call in calls) for name in Usage.model_fields}),
            calls=len(calls),
            served_models=tuple(sorted({call.served_model for call in calls if call.served_model})),
        )
        self.folder.journal.append(trial)
        if verdict.outcome == "error":
            self.scored.discard(key)
            self.last_error = verdict.detail
        else:
            self.scored.add(key)
