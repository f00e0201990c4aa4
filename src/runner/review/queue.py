"""The patches that await review, in an order that tells nothing of who wrote them."""

import hashlib
import random
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

from pydantic import Field

from runner.analysis.results import standing_reviews
from runner.records import Record, Review, Task, TrialKey
from runner.storage.runs import RunFolder

LONGEST_REVIEW_MINUTES = 24 * 60


class Judgement(Record):
    """What a reviewer says of one patch, on the page or in a CSV."""

    decision: Literal["merge", "request_changes", "reject"]
    minutes: float | None = Field(None, ge=0, le=LONGEST_REVIEW_MINUTES)
    rounds: int | None = Field(None, ge=1, le=100)
    comment: str = ""
    reviewer: str = ""

    def of(self, key: TrialKey) -> Review:
        """Asking for changes takes a second round, unless the reviewer counted them."""
        rounds = self.rounds or (2 if self.decision == "request_changes" else 1)
        said = self.model_dump(exclude={"rounds"})
        return Review(**said, rounds=rounds, task=key[0], repeat=key[1], reviewed_at=datetime.now(UTC))


@dataclass
class Patch:
    """Trials that gave the very same diff for a task are reviewed once."""

    task: Task
    diff: Path
    sample: bool
    trials: list[tuple[RunFolder, TrialKey]] = field(default_factory=list)
    judgement: Judgement | None = None

    def record(self, judgement: Judgement) -> None:
        for folder, key in self.trials:
            folder.journal.append(judgement.of(key))
        self.judgement = judgement


def awaiting_review(folders: Sequence[RunFolder], failing: bool) -> list[Patch]:
    patches: dict[tuple[str, bytes], Patch] = {}
    for folder in folders:
        run = folder.load()
        tasks, reviewed = {task.id: task for task in run.tasks}, standing_reviews(run)
        for trial in run.trials:
            wanted = trial.outcome == "pass" or (failing and trial.outcome == "fail")
            if wanted and trial.key not in reviewed and trial.diff and (diff := folder.path / trial.diff).is_file():
                task = tasks[trial.task]
                content = (task.digest, hashlib.sha256(diff.read_bytes()).digest())
                patches.setdefault(content, Patch(task, diff, run.info.sample)).trials.append((folder, trial.key))
    return _spread_over_tasks(list(patches.values()))


def _spread_over_tasks(patches: list[Patch]) -> list[Patch]:
    """At random, but each task once before any twice, so that stopping early leaves a wide and fair sample."""
    random.shuffle(patches)
    seen = Counter[str]()
    rounds: dict[int, list[Patch]] = defaultdict(list)
    for patch in patches:
        seen[patch.task.digest] += 1
        rounds[seen[patch.task.digest]].append(patch)
    return [patch for each in rounds.values() for patch in random.sample(each, len(each))]
