"""The patches that await review, in an order that tells nothing of who wrote them."""

import hashlib
import random
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from itertools import zip_longest
from pathlib import Path
from typing import Literal

from pydantic import Field

from runner.analysis.results import grouped, latest_reviews
from runner.records import Record, Review, Task, TrialKey
from runner.storage.runs import RunFolder

LONGEST_REVIEW_MINUTES = 24 * 60


class ReviewForm(Record):
    """What a reviewer says of one patch, on the page or in a CSV."""

    decision: Literal["merge", "request_changes", "reject"]
    minutes: float | None = Field(None, ge=0, le=LONGEST_REVIEW_MINUTES)
    rounds: int | None = Field(None, ge=1, le=100)
    comment: str = ""
    reviewer: str = ""

    def as_review(self, key: TrialKey) -> Review:
        """Asking for changes takes a second round, unless the reviewer counted them."""
        task, repeat = key
        default_rounds = 2 if self.decision == "request_changes" else 1
        said = self.model_dump(exclude={"rounds"})
        rounds = self.rounds or default_rounds
        return Review(**said, rounds=rounds, task=task, repeat=repeat, reviewed_at=datetime.now(UTC))


@dataclass
class PatchToReview:
    """A diff for a task. It is reviewed once for all the trials that gave exactly that diff."""

    task: Task
    diff: Path
    sample: bool
    suspicions: tuple[str, ...]
    trials: list[tuple[RunFolder, TrialKey]] = field(default_factory=list)
    form: ReviewForm | None = None  # None until it is reviewed

    def record(self, form: ReviewForm) -> None:
        for folder, key in self.trials:
            folder.journal.append(form.as_review(key))
        self.form = form


def awaiting_review(folders: Sequence[RunFolder], failing: bool) -> list[PatchToReview]:
    outcomes = ("pass", "fail") if failing else ("pass",)
    patches: dict[tuple[str, bytes], PatchToReview] = {}
    for folder in folders:
        run = folder.load()
        tasks = {task.id: task for task in run.tasks}
        reviewed = latest_reviews(run)
        for trial in run.trials:
            if trial.outcome not in outcomes or trial.key in reviewed or not trial.diff:
                continue
            task, diff = tasks[trial.task], folder.path / trial.diff
            if diff.is_file():
                content = (task.digest, hashlib.sha256(diff.read_bytes()).digest())
                patch = patches.setdefault(content, PatchToReview(task, diff, run.info.sample, trial.suspicions))
                patch.trials.append((folder, trial.key))
    return _in_review_order(list(patches.values()))


def _in_review_order(patches: list[PatchToReview]) -> list[PatchToReview]:
    """Suspected passes, then at random but each task once before any twice, so that stopping early is still fair."""
    random.shuffle(patches)
    ordered = []
    for one_of_each_task in zip_longest(*grouped(patches, lambda patch: patch.task.digest).values()):
        batch = [patch for patch in one_of_each_task if patch]
        ordered += random.sample(batch, len(batch))
    return sorted(ordered, key=lambda patch: not patch.suspicions)
