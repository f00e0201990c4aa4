"""A run regrouped by task, which is the unit of every rate."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import fsum
from statistics import fmean
from typing import NamedTuple, TypeVar

from runner.records import Review, Run, Task, Trial, TrialKey

Item = TypeVar("Item")
Key = TypeVar("Key")


class ScoredTrial(NamedTuple):
    """A trial that did not end in an error, with its latest review and the cost of its calls."""

    trial: Trial
    review: Review | None
    cost_usd: float | None

    @property
    def passed(self) -> bool:
        return self.trial.outcome == "pass"

    @property
    def is_suspected(self) -> bool:
        """A pass with signs of gaming the tests, which no reviewer has cleared."""
        return self.passed and bool(self.trial.suspicions) and not (self.review and self.review.decision == "merge")


@dataclass(frozen=True)
class TaskResult:
    """How one task went over all its repeats."""

    task: Task
    scored: tuple[ScoredTrial, ...]
    errors: int
    cost_usd: float | None  # of every call, those of unscored and unfinished trials too

    @cached_property
    def passes(self) -> int:
        return sum(each.passed for each in self.scored)

    @property
    def pass_rate(self) -> float:
        return self.passes / len(self.scored)


def grouped(items: Iterable[Item], key: Callable[[Item], Key]) -> defaultdict[Key, list[Item]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return groups


def ratio(part: float | None, whole: float) -> float | None:
    return None if part is None or whole == 0 else part / whole


def mean_or_none(values: Sequence[float]) -> float | None:
    return fmean(values) if values else None


def total_cost(costs: Iterable[float | None]) -> float | None:
    """The sum, which is unknown if any part is."""
    parts = list(costs)
    return None if None in parts else fsum(filter(None, parts))


def latest_reviews(run: Run) -> dict[TrialKey, Review]:
    return {review.key: review for review in run.reviews}


def _trial_costs(run: Run) -> dict[TrialKey, float | None]:
    """A trial costs what its calls did. One without calls, such as a replayed patch, states its own cost."""
    costs = {trial.key: trial.cost_usd for trial in run.trials if trial.outcome != "error" or trial.cost_usd}
    for key, calls in grouped(run.calls, lambda call: call.key).items():
        costs[key] = total_cost(call.cost_usd for call in calls)
    return costs


def task_results(run: Run) -> list[TaskResult]:
    costs = _trial_costs(run)
    reviews = latest_reviews(run)
    trials_by_task = grouped(run.trials, lambda trial: trial.task)
    costed_by_task = grouped(costs, lambda key: key[0])
    results = []
    for task in run.tasks:
        trials = trials_by_task[task.id]
        scored = [ScoredTrial(t, reviews.get(t.key), costs[t.key]) for t in trials if t.outcome != "error"]
        cost = total_cost(costs[key] for key in costed_by_task[task.id])
        results.append(TaskResult(task, tuple(scored), errors=len(trials) - len(scored), cost_usd=cost))
    return results


def pooled_results(runs: Sequence[Run]) -> dict[str, TaskResult]:
    """Results by task digest. A task that several runs tried counts as one task with more repeats."""
    every_result = [result for run in runs for result in task_results(run)]
    return {
        digest: TaskResult(
            task=results[-1].task,
            scored=tuple(scored_trials(results)),
            errors=sum(result.errors for result in results),
            cost_usd=total_cost(result.cost_usd for result in results),
        )
        for digest, results in grouped(every_result, lambda result: result.task.digest).items()
    }


def scored_trials(results: Iterable[TaskResult]) -> list[ScoredTrial]:
    return [each for result in results for each in result.scored]
