"""The rows of figures that the terminal and the reports show. A figure that is unknown is an empty string."""

from collections.abc import Mapping, Sequence

from runner.analysis.measures import Measures
from runner.analysis.summary import Summary
from runner.reporting.text import wording
from runner.reporting.text.wording import count, duration, percent, rate, rate_on_tasks, tally, times, usd


def _known(share: float | None, suffix: str = "") -> str:
    return "" if share is None else percent(share) + suffix


def _repeats(measures: Measures) -> str:
    spread = wording.repeat_range(measures)
    return spread and f"{spread}; {count(measures.flaky_tasks, 'flaky task')}"


def _tries(measures: Measures) -> str:
    k = max(measures.pass_at_k, default=0)
    if k < 2:
        return ""
    return f"{percent(measures.pass_at_k[k])} pass once in {k} tries, {percent(measures.pass_all_k[k])} every time"


def _weighted(summary: Summary) -> str:
    if not (weighted := summary.weighted):
        return ""
    covered = f"; tasks cover {percent(weighted.covered)} of it" if weighted.uncovered else ""
    return f"{rate(weighted)} by {'recent' if weighted.from_history else 'your mix of'} work{covered}"


def _diff_size(measures: Measures) -> str:
    if not (lines := measures.lines_ratio):
        return ""
    return f"{times(lines.median)} the merged fix's lines (8 in 10: {times(lines.p10)} to {times(lines.p90)})"


def _cost(measures: Measures) -> str:
    if measures.cost_usd is None:
        return "unknown"
    each = {"a trial": measures.cost_per_trial_usd, "a pass": measures.cost_per_pass_usd}
    return ", ".join([usd(measures.cost_usd), *(f"{usd(cost)} {unit}" for unit, cost in each.items() if cost)])


def _reviews(measures: Measures) -> str:
    merging = measures.merging
    parts = [
        f"{merging.reviewed:,} made",
        _known(merging.merge_share, f" merged ({wording.span(merging.merge_share_low, merging.merge_share_high)})"),
        "" if merging.review_minutes is None else f"{merging.review_minutes:.1f} min each",
        f"{merging.review_rounds or 0:.1f} rounds",
    ]
    return ", ".join(filter(None, parts)) if merging.reviewed else ""


def headline(summary: Summary) -> dict[str, str]:
    before, after, merging = summary.before_cutoff, summary.after_cutoff, summary.merging
    costed = merging.cost_per_merged_usd is not None and not summary.control
    interval = wording.span(summary.pass_rate_low, summary.pass_rate_high)
    return {
        "Pass rate": f"{percent(summary.pass_rate)} (95% interval {interval})" if summary.trials else "nothing scored",
        "Over repeats": _repeats(summary),
        "pass@k, pass^k": _tries(summary),
        "Weighted": _weighted(summary),
        "Unflagged tasks": rate_on_tasks(summary.unflagged) if summary.flagged_tasks else "",
        "Before cutoff": f"{rate_on_tasks(before)} (up to {summary.training_cutoff})" if before else "",
        "After cutoff": rate_on_tasks(after) if after else "",
        "Outcomes": tally(summary.outcomes) if summary.outcomes else "",
        "Failed on": tally(summary.failure_reasons) if summary.failure_reasons else "",
        "Stopped by limit": tally(summary.stopped_by) if summary.stopped_by else "",
        "Diff size": _diff_size(summary),
        "Model cost": _cost(summary),
        "Reviews": _reviews(summary),
        "Cost per merge": f"{wording.merged_cost(merging)} with review" if costed else "",
    }


def details(summary: Summary) -> dict[str, str]:
    attempt, grading = summary.attempt_seconds, summary.grading_seconds
    return {
        "Gave no patch": _known(summary.no_patch_rate, " of trials"),
        "Patch applied": _known(summary.apply_rate, " of patches"),
        "Needed repair": _known(summary.repaired_rate, " of applied patches"),
        "Edited tests": _known(summary.modified_tests_rate, " of applied patches"),
        "Left the area": _known(summary.outside_area_rate, " of applied patches"),
        "Files changed": f"{times(summary.files_ratio.median)} the merged fix's" if summary.files_ratio else "",
        "Time to attempt": f"{duration(attempt.median)} (9 in 10 within {duration(attempt.p90)})" if attempt else "",
        "Time to grade": duration(grading.median) if grading else "",
        "Tokens": f"{summary.tokens:,}" if summary.tokens else "",
        "Served by": ", ".join(summary.served_models),
    }


def shifts(measures: Measures) -> dict[str, str]:
    """What is set side by side in a comparison."""
    return {
        "Pass rate": rate(measures),
        "Patch applied": _known(measures.apply_rate),
        "Gave no patch": _known(measures.no_patch_rate),
        "Diff size (median)": times(measures.lines_ratio.median) if measures.lines_ratio else "",
        "Share merged": _known(measures.merging.merge_share),
        "Cost per trial": usd(measures.cost_per_trial_usd, "unknown"),
        "Cost per pass": usd(measures.cost_per_pass_usd, ""),
        "Cost per merge": "" if measures.merging.cost_per_merged_usd is None else wording.merged_cost(measures.merging),
    }


def side_by_side(columns: Sequence[Mapping[str, str]]) -> list[list[str]]:
    """Rows of a label and one cell a column, without the rows that no column knows."""
    labels = [label for label in columns[0] if any(column[label] for column in columns)]
    return [[label, *(column[label] or wording.NOTHING for column in columns)] for label in labels]


def all_measures(summaries: Sequence[Summary]) -> list[list[list[str]]]:
    """Groups of rows with one column a run: the headline, the details, then by size and by kind."""
    groups = [[headline(summary) for summary in summaries], [details(summary) for summary in summaries]]
    for label, slices in (("Size", [s.sizes for s in summaries]), ("Kind", [s.kinds for s in summaries])):
        names = dict.fromkeys(name for each in slices for name in each)
        groups.append(
            [
                {f"{label}: {name}": rate_on_tasks(each[name]) if name in each else "" for name in names}
                for each in slices
            ]
        )
    return [side_by_side(columns) for columns in groups]
