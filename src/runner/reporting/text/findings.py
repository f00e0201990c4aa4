"""Comparisons in words."""

from collections.abc import Sequence

from runner.analysis.changes import SetupChange
from runner.analysis.comparison import Comparison, ComparisonSide, SweepComparison
from runner.reporting.text.advice import review_assumptions, weak_evidence
from runner.reporting.text.wording import NO_VALUE, count, join_names, points, run_name


def side_caveats(sides: Sequence[ComparisonSide]) -> list[str]:
    estimated = (side.merging for side in sides if side.merging.estimated and side.merging.cost_per_merged_usd)
    return [*dict.fromkeys(map(review_assumptions, estimated)), weak_evidence(sides[0])]


def difference(comparison: Comparison) -> str:
    low, high = points(comparison.difference_low), points(comparison.difference_high)
    return f"{points(comparison.difference)} points ({low} to {high})"


def finding(comparison: Comparison) -> str:
    old, new = run_name(comparison.baseline), run_name(comparison.candidate)
    if old == new:
        old, new = f"{old} (baseline)", f"{new} (candidate)"
    size = points(comparison.difference).lstrip("+-")
    return {
        "better": f"{new} is better than {old}, by about {size} points of pass rate.",
        "worse": f"{new} is worse than {old}, by about {size} points of pass rate.",
        "equivalent": f"Equivalent: {new} is within {comparison.equivalence_margin * 100:g} points of {old}.",
        "undecided": f"Undecided: these tasks cannot tell {new} from {old}.",
    }[comparison.verdict]


def detectable_gap(comparison: Comparison) -> str:
    return NO_VALUE if comparison.detectable_gap is None else f"{comparison.detectable_gap * 100:.0f} points"


def sensitivity(comparison: Comparison) -> str:
    if comparison.detectable_gap is None:
        return "too few tasks to detect any gap reliably"
    return f"a gap of {detectable_gap(comparison)} or more, four times in five"


def pairing(comparison: Comparison) -> str:
    reasons = {
        "only in the baseline": comparison.left_out.only_in_baseline,
        "only in the candidate": comparison.left_out.only_in_candidate,
        "unscored on one side": comparison.left_out.unscored,
    }
    left_out = ", ".join(f"{number:,} {reason}" for reason, number in reasons.items() if number)
    return f"{count(comparison.paired_tasks, 'identical task')}; left out: {left_out or 'none'}"


def setup_change(change: SetupChange) -> str:
    if change.tasks:
        return f"{change.what}, for {count(change.tasks, 'task')}"
    return f"{change.what}: {change.baseline or 'none'} -> {change.candidate or 'none'}"


def sweep_finding(sweep: SweepComparison) -> str:
    """One sentence on a sweep, which claims no more than the corrected comparisons show."""
    if not sweep.comparisons:
        return "Fewer than two runs have scored tasks in common, so there is nothing to compare."
    if len(sweep.comparisons) == 1:
        return finding(sweep.comparisons[0])
    winners = [run_name(each.candidate) for each in sweep.comparisons if each.verdict == "better"]
    winners += [run_name(each.baseline) for each in sweep.comparisons if each.verdict == "worse"]
    if not winners:
        equivalent = all(each.verdict == "equivalent" for each in sweep.comparisons)
        return "The runs are equivalent." if equivalent else "These tasks cannot tell the runs apart."
    unbeaten = [run_name(side) for side in sweep.runs if side.name in sweep.unbeaten]
    if len(unbeaten) == 1 and winners.count(unbeaten[0]) == len(sweep.runs) - 1:
        return f"{unbeaten[0]} is better than every other run."
    return f"No run is shown to beat {join_names(unbeaten)}; each of the others is beaten by at least one."


def correction_note(comparisons: Sequence[Comparison]) -> str:
    if len(comparisons) < 2:
        return ""
    return f"Intervals of differences are widened so that all {len(comparisons)} hold together 95% of the time."
