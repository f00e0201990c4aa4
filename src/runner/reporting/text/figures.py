"""The rows of figures that the terminal and the reports show. A figure that is not known is an empty string."""

from collections.abc import Mapping, Sequence

from runner.analysis.measures import Measures
from runner.analysis.merging import MergeMeasures
from runner.analysis.summary import Summary, WeightedPassRate
from runner.reporting.text import wording
from runner.reporting.text.wording import count, duration, multiple, percent, percent_range, rate, rate_on_tasks, usd


def _share(share: float | None, suffix: str = "") -> str:
    return "" if share is None else percent(share) + suffix


def _over_repeats(measures: Measures) -> str:
    rates = [each for each in measures.pass_rate_by_repeat if each is not None]
    if len(rates) < 2:
        return ""
    spread = f"{percent(rates[0])} each time" if min(rates) == max(rates) else percent_range(min(rates), max(rates))
    return f"{spread}; {count(measures.flaky_tasks, 'flaky task')}"


def _pass_at_k(measures: Measures) -> str:
    k = max(measures.pass_at_k, default=0)
    if k < 2:
        return ""
    return f"{percent(measures.pass_at_k[k])} pass once in {k} tries, {percent(measures.pass_all_k[k])} every time"


def _weighted(weighted: WeightedPassRate) -> str:
    basis = "recent work" if weighted.from_history else "your mix of work"
    coverage = f"; tasks cover {percent(weighted.covered)} of it" if weighted.uncovered else ""
    return f"{rate(weighted)} by {basis}{coverage}"


def _diff_size(measures: Measures) -> str:
    lines = measures.lines_ratio
    if lines is None:
        return ""
    return f"{multiple(lines.median)} the merged fix's lines (8 in 10: {multiple(lines.p10)} to {multiple(lines.p90)})"


def _model_cost(measures: Measures) -> str:
    parts = [usd(measures.cost_usd, missing="unknown")]
    if measures.cost_per_trial_usd:
        parts.append(f"{usd(measures.cost_per_trial_usd)} a trial")
    if measures.cost_per_pass_usd:
        parts.append(f"{usd(measures.cost_per_pass_usd)} a pass")
    return ", ".join(parts)


def _reviews(merging: MergeMeasures) -> str:
    if not merging.reviewed:
        return ""
    interval = percent_range(merging.merge_share_low, merging.merge_share_high)
    merged = _share(merging.merge_share, f" merged ({interval})")
    minutes = "" if merging.review_minutes is None else f"{merging.review_minutes:.1f} min each"
    rounds = f"{merging.review_rounds:.1f} rounds"
    return wording.join_parts(", ", f"{merging.reviewed:,} made", merged, minutes, rounds)


def headline(summary: Summary) -> dict[str, str]:
    before, after = summary.before_cutoff, summary.after_cutoff
    interval = percent_range(summary.pass_rate_low, summary.pass_rate_high)
    cost_per_merge = wording.cost_per_merge(summary.merging)
    return {
        "Pass rate": f"{percent(summary.pass_rate)} (95% interval {interval})" if summary.trials else "nothing scored",
        "Over repeats": _over_repeats(summary),
        "pass@k, pass^k": _pass_at_k(summary),
        "Weighted": _weighted(summary.weighted) if summary.weighted else "",
        "Unflagged tasks": rate_on_tasks(summary.unflagged) if summary.flagged_tasks else "",
        "Before cutoff": f"{rate_on_tasks(before)} (up to {summary.training_cutoff})" if before else "",
        "After cutoff": rate_on_tasks(after) if after else "",
        "Outcomes": wording.tally(summary.outcomes),
        "Failed on": wording.tally(summary.failure_reasons),
        "Stopped by limit": wording.tally(summary.stopped_by),
        "Diff size": _diff_size(summary),
        "Model cost": _model_cost(summary),
        "Reviews": _reviews(summary.merging),
        "Cost per merge": f"{cost_per_merge} with review" if cost_per_merge and not summary.control else "",
    }


def _details(summary: Summary) -> dict[str, str]:
    attempt, grading = summary.attempt_seconds, summary.grading_seconds
    return {
        "Gave no patch": _share(summary.no_patch_rate, " of trials"),
        "Patch applied": _share(summary.apply_rate, " of patches"),
        "Needed repair": _share(summary.repaired_rate, " of applied patches"),
        "Edited tests": _share(summary.modified_tests_rate, " of applied patches"),
        "Left the area": _share(summary.outside_area_rate, " of applied patches"),
        "Files changed": f"{multiple(summary.files_ratio.median)} the merged fix's" if summary.files_ratio else "",
        "Time to attempt": f"{duration(attempt.median)} (9 in 10 within {duration(attempt.p90)})" if attempt else "",
        "Time to grade": duration(grading.median) if grading else "",
        "Tokens": f"{summary.tokens:,}" if summary.tokens else "",
        "Served by": ", ".join(summary.served_models),
    }


def compared(measures: Measures) -> dict[str, str]:
    """The figures of one side of a comparison."""
    return {
        "Pass rate": rate(measures),
        "Patch applied": _share(measures.apply_rate),
        "Gave no patch": _share(measures.no_patch_rate),
        "Diff size (median)": multiple(measures.lines_ratio.median) if measures.lines_ratio else "",
        "Share merged": _share(measures.merging.merge_share),
        "Cost per trial": usd(measures.cost_per_trial_usd, missing="unknown"),
        "Cost per pass": usd(measures.cost_per_pass_usd, missing=""),
        "Cost per merge": wording.cost_per_merge(measures.merging),
    }


def _slice_rates(label: str, slices: Mapping[str, Measures]) -> dict[str, str]:
    return {f"{label}: {name}": rate_on_tasks(measures) for name, measures in slices.items()}


def side_by_side(columns: Sequence[Mapping[str, str]]) -> list[list[str]]:
    """Rows of a label and one cell a column, without the rows that no column knows."""
    labels = dict.fromkeys(label for column in columns for label in column)
    known = [label for label in labels if any(column.get(label) for column in columns)]
    return [[label, *(column.get(label) or wording.NO_VALUE for column in columns)] for label in known]


def all_measures(summaries: Sequence[Summary]) -> list[list[list[str]]]:
    """Four tables with one column a run: the headline, the details, and the pass rates by size and by kind."""
    return [
        side_by_side([headline(summary) for summary in summaries]),
        side_by_side([_details(summary) for summary in summaries]),
        side_by_side([_slice_rates("Size", summary.sizes) for summary in summaries]),
        side_by_side([_slice_rates("Kind", summary.kinds) for summary in summaries]),
    ]
