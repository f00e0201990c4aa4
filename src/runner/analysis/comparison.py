"""Two runs, two groups of runs or a whole sweep, paired on identical tasks: comparison.json."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Literal

from runner.analysis.changes import Changed, Pair, served_version_warning, what_changed
from runner.analysis.intervals import ALPHA, Interval, Scores, detectable_gap, difference_interval
from runner.analysis.measures import Measures, measure
from runner.analysis.merging import Assumptions
from runner.analysis.results import TaskResult, pooled_results
from runner.config.schema.decision import DecisionSettings
from runner.errors import SetupError
from runner.records import Record, Run, Stored

__all__ = ["Comparison", "SweepComparison", "compare", "compare_sweep", "served_version_warning"]

Finding = Literal["better", "worse", "equivalent", "undecided"]


class Side(Measures):
    """One run or group, measured on the tasks that count in the comparison."""

    name: str
    runs: tuple[str, ...]
    sample: bool


class Moved(Record):
    task: str
    title: str
    area: str
    baseline: float
    candidate: float


class LeftOut(Record):
    only_in_baseline: int
    only_in_candidate: int
    unscored: int  # in both, but without a scored trial in one


class Comparison(Stored):
    verdict: Finding
    difference: float  # the candidate's pass rate minus the baseline's
    difference_low: float
    difference_high: float
    confidence: float
    equivalence_margin: float
    detectable_gap: float | None
    paired_tasks: int
    left_out: LeftOut
    gained: tuple[Moved, ...]
    lost: tuple[Moved, ...]
    changed: tuple[Changed, ...]
    baseline: Side
    candidate: Side


class SweepComparison(Stored):
    verdict: Finding  # of the later runs against the first: the most pressing of theirs
    runs: tuple[Side, ...]  # each on all its tasks, in the sweep's order
    unbeaten: tuple[str, ...]  # names of the compared runs that no other is shown to beat
    comparisons: tuple[Comparison, ...]  # every pair that shares a scored task


@dataclass(frozen=True)
class _Group:
    runs: Sequence[Run]
    results: dict[str, TaskResult]

    def side(self, results: Sequence[TaskResult], assumptions: Assumptions) -> Side:
        return Side(
            **dict(measure(results, assumptions)),
            name=" + ".join(dict.fromkeys(run.info.name for run in self.runs)),
            runs=tuple(run.info.id for run in self.runs),
            sample=any(run.info.sample for run in self.runs),
        )


def _group(runs: Sequence[Run]) -> _Group:
    return _Group(runs, pooled_results(runs))


def judge(interval: Interval, margin: float) -> Finding:
    if interval.low > 0:
        return "better"
    if interval.high < 0:
        return "worse"
    return "equivalent" if -margin <= interval.low and interval.high <= margin else "undecided"


def _moved(pairs: Sequence[Pair], direction: int) -> tuple[Moved, ...]:
    moves = [
        Moved(
            task=new.task.id, title=new.task.title, area=new.task.area, baseline=old.pass_rate, candidate=new.pass_rate
        )
        for old, new in pairs
        if (new.pass_rate - old.pass_rate) * direction > 0
    ]
    return tuple(sorted(moves, key=lambda move: -abs(move.candidate - move.baseline)))


def _compare(old: _Group, new: _Group, margin: float, assumptions: Assumptions, alpha: float) -> Comparison | None:
    shared = [(result, new.results[digest]) for digest, result in old.results.items() if digest in new.results]
    pairs = [(before, after) for before, after in shared if before.scored and after.scored]
    if not pairs:
        return None
    differences = Scores.of([after.pass_rate - before.pass_rate for before, after in pairs])
    interval = difference_interval(differences, alpha)
    return Comparison(
        verdict=judge(interval, margin),
        difference=differences.mean,
        difference_low=interval.low,
        difference_high=interval.high,
        confidence=1 - alpha,
        equivalence_margin=margin,
        detectable_gap=detectable_gap(differences, alpha),
        paired_tasks=len(pairs),
        left_out=LeftOut(
            only_in_baseline=len(old.results) - len(shared),
            only_in_candidate=len(new.results) - len(shared),
            unscored=len(shared) - len(pairs),
        ),
        gained=_moved(pairs, +1),
        lost=_moved(pairs, -1),
        changed=what_changed(old.runs, new.runs, pairs),
        baseline=old.side([before for before, _ in pairs], assumptions),
        candidate=new.side([after for _, after in pairs], assumptions),
    )


def compare(
    baseline: Sequence[Run], candidate: Sequence[Run], settings: DecisionSettings, hourly_usd: float
) -> Comparison:
    old, new = _group(baseline), _group(candidate)
    assumptions = Assumptions.configured(settings, hourly_usd)
    if comparison := _compare(old, new, settings.equivalence_margin, assumptions, ALPHA):
        return comparison
    if old.results.keys() & new.results.keys():
        raise SetupError("No task has a scored trial on both sides. Finish the runs, then compare them.")
    raise SetupError(
        f"None of the baseline's {len(old.results)} tasks is identical to any of the candidate's {len(new.results)} "
        "(same snapshot, statement and tests). Run both on one task set, then compare them."
    )


def compare_sweep(runs: Sequence[Run], settings: DecisionSettings, hourly_usd: float) -> SweepComparison:
    """Every pair, with intervals widened (Bonferroni) so that all of them hold together 95% of the time."""
    groups = [_group([run]) for run in runs]
    assumptions = Assumptions.configured(settings, hourly_usd)
    pairs = list(combinations([group for group in groups if any(r.scored for r in group.results.values())], 2))
    comparisons = [
        comparison
        for old, new in pairs
        if (comparison := _compare(old, new, settings.equivalence_margin, assumptions, ALPHA / len(pairs)))
    ]
    sides = [group.side(list(group.results.values()), assumptions) for group in groups]
    compared = {side.runs for each in comparisons for side in (each.baseline, each.candidate)}
    beaten = {each.baseline.runs for each in comparisons if each.verdict == "better"}
    beaten |= {each.candidate.runs for each in comparisons if each.verdict == "worse"}
    against_first = {each.candidate.runs: each.verdict for each in comparisons if each.baseline.runs == sides[0].runs}
    findings = {against_first.get(side.runs, "undecided") for side in sides[1:]}
    most_pressing_first: tuple[Finding, ...] = ("worse", "better", "undecided", "equivalent")
    return SweepComparison(
        verdict=next((finding for finding in most_pressing_first if finding in findings), "undecided"),
        runs=tuple(sides),
        unbeaten=tuple(side.name for side in sides if side.runs in compared - beaten),
        comparisons=tuple(comparisons),
    )
