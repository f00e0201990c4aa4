"""Two runs, two groups of runs or a whole sweep, paired on identical tasks: comparison.json."""

from collections.abc import Iterable, Sequence
from itertools import combinations
from typing import Literal

from runner.analysis.changes import PairedResults, SetupChange, setup_changes
from runner.analysis.intervals import ALPHA, Interval, ScoreStats, detectable_gap, difference_interval
from runner.analysis.measures import Measures, measure
from runner.analysis.merging import ReviewAssumptions
from runner.analysis.results import TaskResult, pooled_results, scored_trials
from runner.config.schema.decision import DecisionSettings
from runner.errors import SetupError
from runner.records import Record, Run, Stored

ComparisonVerdict = Literal["better", "worse", "equivalent", "undecided"]
_MOST_URGENT_FIRST: tuple[ComparisonVerdict, ...] = ("worse", "better", "undecided", "equivalent")


class ComparisonSide(Measures):
    """One run or group, measured on the tasks that count in the comparison."""

    name: str
    runs: tuple[str, ...]
    sample: bool


class MovedTask(Record):
    """A task whose pass rate differs between the two sides."""

    task: str
    title: str
    area: str
    baseline: float
    candidate: float


class UnpairedTasks(Record):
    only_in_baseline: int
    only_in_candidate: int
    unscored: int  # in both, but without a scored trial in one


class Comparison(Stored):
    """A candidate against a baseline, on the tasks that both scored."""

    verdict: ComparisonVerdict
    difference: float  # the candidate's pass rate minus the baseline's
    difference_low: float
    difference_high: float
    confidence: float
    equivalence_margin: float
    detectable_gap: float | None
    paired_tasks: int
    left_out: UnpairedTasks
    gained: tuple[MovedTask, ...]
    lost: tuple[MovedTask, ...]
    changed: tuple[SetupChange, ...]
    baseline: ComparisonSide
    candidate: ComparisonSide


class SweepComparison(Stored):
    """Every run of a sweep against every other."""

    verdict: ComparisonVerdict  # of the later runs against the first: the most urgent of theirs
    runs: tuple[ComparisonSide, ...]  # each on all its tasks, in the sweep's order
    unbeaten: tuple[str, ...]  # names of the compared runs that no other is shown to beat
    comparisons: tuple[Comparison, ...]  # every pair that shares a scored task


class _RunGroup:
    def __init__(self, runs: Sequence[Run]) -> None:
        self.runs = runs
        self.results = pooled_results(runs)

    def measured_on(self, results: Sequence[TaskResult], assumptions: ReviewAssumptions) -> ComparisonSide:
        return ComparisonSide(
            **dict(measure(results, assumptions)),
            name=" + ".join(dict.fromkeys(run.info.name for run in self.runs)),
            runs=tuple(run.info.id for run in self.runs),
            sample=any(run.info.sample for run in self.runs),
        )


def verdict_of(difference: Interval, margin: float) -> ComparisonVerdict:
    if difference.low > 0:
        return "better"
    if difference.high < 0:
        return "worse"
    return "equivalent" if -margin <= difference.low and difference.high <= margin else "undecided"


def _moved_tasks(pairs: Iterable[PairedResults]) -> tuple[MovedTask, ...]:
    """The largest move comes first."""
    return tuple(
        MovedTask(
            task=new.task.id, title=new.task.title, area=new.task.area, baseline=old.pass_rate, candidate=new.pass_rate
        )
        for old, new in sorted(pairs, key=lambda pair: -abs(pair.difference))
    )


def _compare_groups(
    old: _RunGroup, new: _RunGroup, margin: float, assumptions: ReviewAssumptions, alpha: float
) -> Comparison | None:
    shared = [PairedResults(old.results[task], new.results[task]) for task in old.results if task in new.results]
    pairs = [pair for pair in shared if pair.baseline.scored and pair.candidate.scored]
    if not pairs:
        return None
    differences = ScoreStats.of([pair.difference for pair in pairs])
    interval = difference_interval(differences, alpha)
    return Comparison(
        verdict=verdict_of(interval, margin),
        difference=differences.mean,
        difference_low=interval.low,
        difference_high=interval.high,
        confidence=1 - alpha,
        equivalence_margin=margin,
        detectable_gap=detectable_gap(differences, alpha),
        paired_tasks=len(pairs),
        left_out=UnpairedTasks(
            only_in_baseline=len(old.results) - len(shared),
            only_in_candidate=len(new.results) - len(shared),
            unscored=len(shared) - len(pairs),
        ),
        gained=_moved_tasks(pair for pair in pairs if pair.difference > 0),
        lost=_moved_tasks(pair for pair in pairs if pair.difference < 0),
        changed=setup_changes(old.runs, new.runs, pairs),
        baseline=old.measured_on([pair.baseline for pair in pairs], assumptions),
        candidate=new.measured_on([pair.candidate for pair in pairs], assumptions),
    )


def compare(
    baseline: Sequence[Run], candidate: Sequence[Run], settings: DecisionSettings, hourly_usd: float
) -> Comparison:
    old, new = _RunGroup(baseline), _RunGroup(candidate)
    assumptions = ReviewAssumptions.from_settings(settings, hourly_usd)
    if comparison := _compare_groups(old, new, settings.equivalence_margin, assumptions, ALPHA):
        return comparison
    if old.results.keys() & new.results.keys():
        raise SetupError("No task has a scored trial on both sides. Finish the runs, then compare them.")
    raise SetupError(
        f"None of the baseline's {len(old.results)} tasks is identical to any of the candidate's {len(new.results)} "
        "(same snapshot, statement and tests). Run both on one task set, then compare them."
    )


def compare_sweep(runs: Sequence[Run], settings: DecisionSettings, hourly_usd: float) -> SweepComparison:
    """Every pair, with intervals widened (Bonferroni) so that all of them hold together 95% of the time."""
    groups = [_RunGroup([run]) for run in runs]
    assumptions = ReviewAssumptions.from_settings(settings, hourly_usd)
    pairs = list(combinations([group for group in groups if scored_trials(group.results.values())], 2))
    comparisons = []
    for old, new in pairs:
        if comparison := _compare_groups(old, new, settings.equivalence_margin, assumptions, ALPHA / len(pairs)):
            comparisons.append(comparison)
    sides = [group.measured_on(list(group.results.values()), assumptions) for group in groups]

    compared = {side.runs for each in comparisons for side in (each.baseline, each.candidate)}
    beaten = {each.baseline.runs for each in comparisons if each.verdict == "better"}
    beaten |= {each.candidate.runs for each in comparisons if each.verdict == "worse"}
    against_first = {each.candidate.runs: each.verdict for each in comparisons if each.baseline.runs == sides[0].runs}
    verdicts: list[ComparisonVerdict] = [against_first.get(side.runs, "undecided") for side in sides[1:]]
    return SweepComparison(
        verdict=min(verdicts, key=_MOST_URGENT_FIRST.index, default="undecided"),
        runs=tuple(sides),
        unbeaten=tuple(side.name for side in sides if side.runs in compared - beaten),
        comparisons=tuple(comparisons),
    )
