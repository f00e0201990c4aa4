"""A run regrouped by task, which is the unit of every rate."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import fsum
from typing import NamedTuple

from runner.records import Review, Run, Task, Trial, TrialKey


class Scored(NamedTuple):
    trial: Trial
    review: Review | None
    cost_usd: float | None

    @property
    def passed(self) -> bool:
        return self.trial.outcome == "pass"


@dataclass(frozen=True)
class TaskResult:
    task: Task
    scored: tuple[Scored, ...]
    errors: int
    cost_usd: float | None  # of every call, those of unscored and unfinished trials too

    @cached_property
    def passes(self) -> int:
        return sum(each.passed for each in self.scored)

    @property
    def pass_rate(self) -> float:
        return self.passes / len(self.scored)


def total_cost(costs: Iterable[float | None]) -> float | None:
    """Unknown if any part is."""
    parts = list(costs)
    return None if None in parts else fsum(part or 0 for part in parts)


def standing_reviews(run: Run) -> dict[TrialKey, Review]:
    return {review.key: review for review in run.reviews}


def _trial_costs(run: Run) -> dict[TrialKey, float | None]:
    """Calls are the record. A trial without any brings its own cost, as replayed patches do."""
    calls: dict[TrialKey, list[float | None]] = defaultdict(list)
    for call in run.calls:
        calls[call.key].append(call.cost_usd)
    own = {trial.key: trial.cost_usd for trial in run.trials if trial.outcome != "error" or trial.cost_usd}
    return own | {key: total_cost(costs) for key, costs in calls.items()}


def task_results(run: Run) -> list[TaskResult]:
    costs, reviews = _trial_costs(run), standing_reviews(run)
    trials: dict[str, list[Trial]] = defaultdict(list)
    spent: dict[str, list[float | None]] = defaultdict(list)
    for trial in run.trials:
        trials[trial.task].append(trial)
    for (task, _), cost in costs.items():
        spent[task].append(cost)
    return [
        TaskResult(
            task,
            tuple(Scored(t, reviews.get(t.key), costs[t.key]) for t in trials[task.id] if t.outcome != "error"),
            errors=sum(trial.outcome == "error" for trial in trials[task.id]),
            cost_usd=total_cost(spent[task.id]),
        )
        for task in run.tasks
    ]


def pooled_results(runs: Sequence[Run]) -> dict[str, TaskResult]:
    """By task digest. A task that several runs tried is one task with more repeats."""
    alike: dict[str, list[TaskResult]] = defaultdict(list)
    for run in runs:
        for result in task_results(run):
            alike[result.task.digest].append(result)
    return {
        digest: TaskResult(
            results[-1].task,
            tuple(each for result in results for each in result.scored),
            errors=sum(result.errors for result in results),
            cost_usd=total_cost(result.cost_usd for result in results),
        )
        for digest, results in alike.items()
    }


def all_scored(results: Iterable[TaskResult]) -> list[Scored]:
    return [each for result in results for each in result.scored]


def ratio(part: float | None, whole: float) -> float | None:
    return part / whole if part is not None and whole else None
