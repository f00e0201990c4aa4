"""Everything measured of one run: summary.json."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import get_args

from runner.analysis.decisions import AreaAssessment, assess_area
from runner.analysis.intervals import ScoreStats, rate_interval
from runner.analysis.measures import Measures, measure
from runner.analysis.merging import ReviewAssumptions
from runner.analysis.results import TaskResult, grouped, task_results
from runner.config.schema.decision import DecisionSettings
from runner.config.schema.tasks import Size
from runner.records import Record, Run, Stored, Task


class WeightedPassRate(Record):
    """The pass rate if tasks came in the team's real mix."""

    pass_rate: float
    pass_rate_low: float
    pass_rate_high: float
    by: str
    from_history: bool
    covered: float  # share of the mix that has a scored task; the rate speaks only of that share
    uncovered: tuple[str, ...]


class Summary(Measures, Stored):
    """A run's measures, overall and for each slice of its tasks."""

    run: str
    name: str
    sample: bool
    control: bool  # the merged fixes or no change at all, which test the tasks and not a model
    started_at: datetime
    task_set: str
    served_models: tuple[str, ...]
    planned_trials: int
    estimated_calls: int  # priced from an estimate, as the provider gave no usage
    tokens: int
    settings: DecisionSettings
    weighted: WeightedPassRate | None
    areas: dict[str, AreaAssessment]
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


def _by_label(results: Iterable[TaskResult], label: str) -> dict[str, list[TaskResult]]:
    """Results by their tasks' `area`, `size` or `kind`, in the order of the names."""
    return dict(sorted(grouped(results, lambda result: getattr(result.task, label)).items()))


def _weighted_pass_rate(results: Sequence[TaskResult], settings: DecisionSettings, run: Run) -> WeightedPassRate | None:
    mix = {name: weight for name, weight in (settings.work_mix or run.info.work_mix).items() if weight > 0}
    groups = _by_label((result for result in results if result.scored), settings.work_mix_by)
    covered = {name: group for name, group in groups.items() if name in mix}
    if not covered:
        return None
    rates: list[float] = []
    weights: list[float] = []
    for name, group in covered.items():
        rates += [result.pass_rate for result in group]
        weights += [mix[name] / len(group)] * len(group)
    scores = ScoreStats.of(rates, weights)
    low, high = rate_interval(scores)
    return WeightedPassRate(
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
    merged_on = task.change.merged_at.date().isoformat()
    return "before" if merged_on[: len(cutoff)] <= cutoff else "after"


def summarise(run: Run, settings: DecisionSettings, hourly_usd: float) -> Summary:
    results = task_results(run)
    assumptions = ReviewAssumptions.from_settings(settings, hourly_usd).updated_from(results)
    sizes = _by_label(results, "size")
    sides = grouped(results, lambda result: _side_of_cutoff(result.task, run.info.training_cutoff))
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
        weighted=_weighted_pass_rate(results, settings, run),
        areas={area: assess_area(group, settings, assumptions) for area, group in _by_label(results, "area").items()},
        sizes={size: measure(sizes[size], assumptions) for size in get_args(Size) if size in sizes},
        kinds={kind: measure(group, assumptions) for kind, group in _by_label(results, "kind").items()},
        flagged_tasks=sum(bool(task.flags) for task in run.tasks),
        unflagged=measure([result for result in results if not result.task.flags], assumptions),
        training_cutoff=run.info.training_cutoff,
        before_cutoff=measure(sides["before"], assumptions) if dated else None,
        after_cutoff=measure(sides["after"], assumptions) if dated else None,
    )
