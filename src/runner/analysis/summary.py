"""Everything measured of one run: summary.json."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from datetime import datetime
from typing import get_args

from runner.analysis.decisions import Area, map_area
from runner.analysis.intervals import Scores, rate_interval
from runner.analysis.measures import Measures, measure
from runner.analysis.merging import Assumptions
from runner.analysis.results import TaskResult, task_results
from runner.config.schema.decision import DecisionSettings
from runner.config.schema.tasks import Size
from runner.records import Record, Run, Stored, Task


class Weighted(Record):
    """The pass rate if tasks came in the team's real mix."""

    pass_rate: float
    pass_rate_low: float
    pass_rate_high: float
    by: str
    from_history: bool
    covered: float  # share of the mix that has a scored task; the rate speaks only of that share
    uncovered: tuple[str, ...]


class Summary(Measures, Stored):
    run: str
    name: str
    sample: bool
    control: bool  # the merged fixes or no change at all, which try the tasks and not a model
    started_at: datetime
    task_set: str
    served_models: tuple[str, ...]
    planned_trials: int
    estimated_calls: int  # priced from an estimate, as the provider gave no usage
    tokens: int
    settings: DecisionSettings
    weighted: Weighted | None
    areas: dict[str, Area]
    sizes: dict[str, Measures]
    kinds: dict[str, Measures]
    flagged_tasks: int
    unflagged: Measures
    training_cutoff: str | None
    before_cutoff: Measures | None
    after_cutoff: Measures | None

    def metrics(self) -> dict[str, float]:
        """The few overall figures worth a trend line. Unknown ones are left out."""
        merged_name = "cost_per_merged_usd_estimate" if self.merging.estimated else "cost_per_merged_usd"
        figures = {
            "pass_rate": self.pass_rate,
            "pass_rate_low": self.pass_rate_low,
            "pass_rate_high": self.pass_rate_high,
            "pass_rate_weighted": self.weighted.pass_rate if self.weighted else None,
            "pass_rate_unflagged": self.unflagged.pass_rate,
            "flaky_tasks": self.flaky_tasks,
            "apply_rate": self.apply_rate,
            "no_patch_rate": self.no_patch_rate,
            "lines_ratio_median": self.lines_ratio.median if self.lines_ratio else None,
            "cost_usd": self.cost_usd,
            "cost_per_pass_usd": self.cost_per_pass_usd,
            "merge_share": self.merging.merge_share,
            "review_minutes": self.merging.review_minutes,
            merged_name: self.merging.cost_per_merged_usd,
            "errors": self.errors,
        }
        return {name: float(value) for name, value in figures.items() if value is not None}


def served_models(runs: Iterable[Run]) -> tuple[str, ...]:
    names: set[str] = set()
    for run in runs:
        names.update(call.served_model for call in run.calls if call.served_model)
        names.update(name for trial in run.trials for name in trial.served_models)
    return tuple(sorted(names))


def _grouped(results: Iterable[TaskResult], label: Callable[[Task], str]) -> dict[str, list[TaskResult]]:
    groups: dict[str, list[TaskResult]] = defaultdict(list)
    for result in results:
        groups[label(result.task)].append(result)
    return dict(sorted(groups.items()))


def _weighted(results: Sequence[TaskResult], settings: DecisionSettings, history: dict[str, float]) -> Weighted | None:
    mix = {name: weight for name, weight in (settings.work_mix or history).items() if weight > 0}
    groups = _grouped((each for each in results if each.scored), lambda task: getattr(task, settings.work_mix_by))
    covered = {name: group for name, group in groups.items() if name in mix}
    if not covered:
        return None
    scores = Scores.of(
        [result.pass_rate for group in covered.values() for result in group],
        [mix[name] / len(group) for name, group in covered.items() for _ in group],
    )
    low, high = rate_interval(scores)
    return Weighted(
        pass_rate=scores.mean,
        pass_rate_low=low,
        pass_rate_high=high,
        by=settings.work_mix_by,
        from_history=not settings.work_mix,
        covered=sum(mix[name] for name in covered) / sum(mix.values()),
        uncovered=tuple(sorted(mix.keys() - covered.keys(), key=lambda name: (-mix[name], name))),
    )


def _side_of_cutoff(task: Task, cutoff: str | None) -> str:
    """A cutoff given as a month or a year includes all of it."""
    if not cutoff or not task.change:
        return "undated"
    return "before" if task.change.merged_at.date().isoformat()[: len(cutoff)] <= cutoff else "after"


def summarise(run: Run, settings: DecisionSettings, hourly_usd: float) -> Summary:
    results = task_results(run)
    assumptions = Assumptions.configured(settings, hourly_usd).informed_by(results)
    sizes = _grouped(results, lambda task: task.size)
    sides = _grouped(results, lambda task: _side_of_cutoff(task, run.info.training_cutoff))
    dated = "before" in sides or "after" in sides
    return Summary(
        **dict(measure(results, assumptions)),
        run=run.info.id,
        name=run.info.name,
        sample=run.info.sample,
        control=run.info.model in ("reference", "noop"),
        started_at=run.info.started_at,
        task_set=run.info.task_set,
        served_models=served_models([run]),
        planned_trials=len(run.tasks) * run.info.repeats,
        estimated_calls=sum(call.estimated for call in run.calls),
        tokens=sum(call.usage.total for call in run.calls),
        settings=settings,
        weighted=_weighted(results, settings, run.info.work_mix),
        areas={
            name: map_area(group, settings, assumptions)
            for name, group in _grouped(results, lambda task: task.area).items()
        },
        sizes={size: measure(sizes[size], assumptions) for size in get_args(Size) if size in sizes},
        kinds={kind: measure(group, assumptions) for kind, group in _grouped(results, lambda task: task.kind).items()},
        flagged_tasks=sum(bool(task.flags) for task in run.tasks),
        unflagged=measure([result for result in results if not result.task.flags], assumptions),
        training_cutoff=run.info.training_cutoff,
        before_cutoff=measure(sides.get("before", []), assumptions) if dated else None,
        after_cutoff=measure(sides.get("after", []), assumptions) if dated else None,
    )
