"""Comparisons in words."""

from collections.abc import Sequence

from runner.analysis.changes import Changed
from runner.analysis.comparison import Comparison, Side, SweepComparison
from runner.reporting.text.advice import assumption, weak_evidence
from runner.reporting.text.wording import NOTHING, count, listed, points, run_name


def side_caveats(sides: Sequence[Side]) -> list[str]:
    estimated = (side.merging for side in sides if side.merging.estimated and side.merging.cost_per_merged_usd)
    return [*dict.fromkeys(map(assumption, estimated)), weak_evidence(sides[0])]


def difference(comparison: Comparison) -> str:
    return (
        f"{points(comparison.difference)} points "
        f"({points(comparison.difference_low)} to {points(comparison.difference_high)})"
    )


def side_names(comparison: Comparison) -> tuple[str, str]:
    old, new = run_name(comparison.baseline), run_name(comparison.candidate)
    return (old, new) if old != new else (f"{old} (baseline)", f"{new} (candidate)")


def finding(comparison: Comparison) -> str:
    old, new = side_names(comparison)
    size = points(comparison.difference).lstrip("+-")
    return {
        "better": f"{new} is better than {old}, by about {size} points of pass rate.",
        "worse": f"{new} is worse than {old}, by about {size} points of pass rate.",
        "equivalent": f"Equivalent: {new} is within {comparison.equivalence_margin * 100:g} points of {old}.",
        "undecided": f"Undecided: these tasks cannot tell {new} from {old}.",
    }[comparison.verdict]


def gap(comparison: Comparison) -> str:
    return NOTHING if comparison.detectable_gap is None else f"{comparison.detectable_gap * 100:.0f} points"


def sensitivity(comparison: Comparison) -> str:
    if comparison.detectable_gap is None:
        return "too few tasks to detect any gap reliably"
    return f"a gap of {gap(comparison)} or more, four times in five"


def pairing(comparison: Comparison) -> str:
    reasons = {
        "only in the baseline": comparison.left_out.only_in_baseline,
        "only in the candidate": comparison.left_out.only_in_candidate,
        "unscored on one side": comparison.left_out.unscored,
    }
    left_out = ", ".join(f"{number:,} {reason}" for reason, number in reasons.items() if number)
    return f"{count(comparison.paired_tasks, 'identical task')}; left out: {left_out or 'none'}"


def change(changed: Changed) -> str:
    if changed.tasks:
        return f"{changed.what}, for {count(changed.tasks, 'task')}"
    return f"{changed.what}: {changed.baseline or 'none'} -> {changed.candidate or 'none'}"


def sweep_finding(sweep: SweepComparison) -> str:
    """Claims no more than the corrected comparisons show."""
    if not sweep.comparisons:
        return "Fewer than two runs have scored tasks in common, so there is nothing to compare."
    if len(sweep.comparisons) == 1:
        return finding(sweep.comparisons[0])
    wins = [_winner(each) for each in sweep.comparisons if each.verdict in ("better", "worse")]
    if not wins:
        equal = all(each.verdict == "equivalent" for each in sweep.comparisons)
        return "The runs are equivalent." if equal else "These tasks cannot tell the runs apart."
    names = [run_name(side) for side in sweep.runs if side.name in sweep.unbeaten]
    if len(names) == 1 and wins.count(names[0]) == len(sweep.runs) - 1:
        return f"{names[0]} is better than every other run."
    return f"No run is shown to beat {listed(names)}; each of the others is beaten by at least one."


def _winner(comparison: Comparison) -> str:
    return run_name(comparison.candidate if comparison.verdict == "better" else comparison.baseline)


def correction(comparisons: Sequence[Comparison]) -> str:
    if len(comparisons) < 2:
        return ""
    return f"Intervals of differences are widened so that all {len(comparisons)} hold together 95% of the time."
