"""Figures and findings in words, the same in the terminal, in Markdown and in the HTML report."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime

from runner.analysis.changes import Changed
from runner.analysis.comparison import Comparison, Side, SweepComparison
from runner.analysis.decisions import MOST_TASKS_TO_SETTLE, Area, Decision, Scrutiny
from runner.analysis.measures import Measures
from runner.analysis.merging import Merging
from runner.analysis.settings import DecisionSettings
from runner.analysis.summary import Summary, Weighted
from runner.records import Run, Trial

NOTHING = "-"

DECISIONS: dict[Decision, str] = {
    "unattended": "unattended",
    "assist": "assist",
    "not_yet": "not yet",
    "unknown": "unknown",
}
SCRUTINY: dict[Scrutiny, str] = {
    "spot_check": "spot-check",
    "skim": "skim each change",
    "full": "review in full",
    "line_by_line": "check every line",
}
_CODES = {
    "patch_rejected": "patch did not apply",
    "error": "unscored error",
    "target_tests": "target tests",
    "gate": "gate (lint, types or verify.sh)",
    "intent": "missed the intent",
}


def spoken(code: str) -> str:
    return _CODES.get(code, code.replace("_", " "))


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}" + ("" if number == 1 else "s")


def percent(share: float | None) -> str:
    """Only none is 0%, and only all is 100%."""
    if share is None:
        return NOTHING
    if 0 < share < 0.005 + 1e-9 or 0.995 - 1e-9 < share < 1:
        return "<1%" if share < 0.5 else ">99%"
    return f"{share:.0%}"


def points(difference: float) -> str:
    digits = 1 if 1e-9 < abs(difference) < 0.01 else 0
    return f"{difference * 100:+.{digits}f}" if abs(difference) > 1e-9 else "0"


def usd(amount: float | None, missing: str = NOTHING) -> str:
    if amount is None:
        return missing
    if 0 < amount < 0.0001:
        return "<$0.0001"
    return f"${amount:.4f}" if 0 < amount < 0.01 else f"${amount:,.2f}"


def times(ratio: float | None) -> str:
    return NOTHING if ratio is None else f"{ratio:.1f}x"


def duration(seconds: float) -> str:
    return f"{seconds / 60:.1f} min" if seconds >= 120 else f"{seconds:.{1 if seconds < 10 else 0}f} s"


def listed(names: Iterable[str], most: int = 6) -> str:
    every = list(names)
    shown = every if len(every) <= most else [*every[: most - 1], f"{len(every) - most + 1} more"]
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def tally(counts: Mapping[str, int]) -> str:
    ordered = sorted(counts.items(), key=lambda item: (item[0] != "pass", -item[1]))
    return ", ".join(f"{number:,} {spoken(code)}" for code, number in ordered if number) or NOTHING


def area_name(area: str) -> str:
    return area or "(no area)"


def day(moment: datetime) -> str:
    return f"{moment.day} {moment:%b %Y}"


def labelled(name: str, sample: bool) -> str:
    return f"{name} (sample)" if sample and "sample" not in name else name


def run_name(run: Summary | Side) -> str:
    return labelled(run.name, run.sample)


def sample_notice(runs: Sequence[Summary | Side]) -> str:
    samples = [run.name for run in runs if run.sample]
    whose = "These results" if len(samples) == len(runs) else f"The results of {listed(samples)}"
    return f"{whose} are from bundled sample patches, not a real model's." if samples else ""


def scope(runs: Sequence[Run]) -> str:
    tasks, repeats = {task.id for run in runs for task in run.tasks}, {run.info.repeats for run in runs}
    tries = count(max(repeats), "repeat")
    return f"{count(len(tasks), 'task')}, {tries if len(repeats) == 1 else f'up to {tries}'}"


def verdict(trial: Trial) -> str:
    return spoken(trial.outcome) + (f": {spoken(trial.reason)}" if trial.outcome == "fail" and trial.reason else "")


def span(low: float | None, high: float | None) -> str:
    return NOTHING if low is None else f"{percent(low).removesuffix('%')}-{percent(high)}"


def rate(measures: Measures | Weighted) -> str:
    if measures.pass_rate is None:
        return NOTHING
    return f"{percent(measures.pass_rate)} ({span(measures.pass_rate_low, measures.pass_rate_high)})"


def rate_on_tasks(measures: Measures) -> str:
    return f"{rate(measures)} on {count(measures.tasks, 'task')}" if measures.tasks else "no scored task"


def repeat_range(measures: Measures) -> str:
    rates = [each for each in measures.pass_rate_by_repeat if each is not None]
    if len(rates) < 2:
        return ""
    return percent(rates[0]) + " each time" if min(rates) == max(rates) else span(min(rates), max(rates))


def merged_cost(merging: Merging) -> str:
    cost = usd(merging.cost_per_merged_usd)
    return f"{cost} (estimate)" if merging.estimated and merging.cost_per_merged_usd is not None else cost


def assumption(merging: Merging) -> str:
    basis = "going by the reviews so far" if merging.merge_share is not None else "as nothing passing is reviewed yet"
    return (
        f"Passing tests is not being mergeable. Estimates assume, {basis}, that "
        f"{percent(merging.assumed_merge_share)} of passing patches get merged and that each takes "
        f"{merging.assumed_review_minutes:.3g} min to review at {usd(merging.hourly_usd)} an hour."
    )


def rules(settings: DecisionSettings) -> dict[Decision, str]:
    return {
        "unattended": f"the whole interval is above {percent(settings.unattended_above)}",
        "assist": f"the whole interval is above {percent(settings.assist_above)}",
        "not_yet": f"the whole interval is below {percent(settings.not_yet_below)}",
        "unknown": "too few tasks to tell",
    }


def settling(area: Area) -> str:
    if area.tasks_to_settle and area.would_settle_as:
        return f"{count(area.tasks_to_settle, 'more task')} like these: {DECISIONS[area.would_settle_as]}"
    if area.decision != "unknown" or not area.tasks:
        return ""
    if area.decided_low != area.pass_rate_low:
        return "needs more reviews"
    return f"needs over {MOST_TASKS_TO_SETTLE} more tasks"


def area_caveats(area: Area) -> list[str]:
    """Why a decision is lower, or softer, than its pass rate suggests."""
    caveats = []
    if area.merging.merge_share is not None and area.merging.merge_share < 1:
        caveats.append(
            f"reviewers would merge {percent(area.merging.merge_share)} of passing patches, "
            f"so it is decided on {span(area.decided_low, area.decided_high)}"
        )
    if area.tampered:
        caveats.append("a patch tampered with the tests, which bars unattended work")
    return caveats


def area_evidence(area: Area) -> list[str]:
    """What stands under a decision on the map, and what to do about it."""
    basis = count(area.merging.reviewed, "review") if area.merging.reviewed else "no reviews"
    ceiling = area.spend_ceiling_usd and f"cap a task at {usd(area.spend_ceiling_usd)}"
    merged = area.merging.cost_per_merged_usd and f"a merged change: {merged_cost(area.merging)}"
    lines = [
        f"{area.passes:,} of {count(area.trials, 'trial')} on {count(area.tasks, 'task')}; {basis}",
        *area_caveats(area),
        "weaker evidence: exit status only" if area.exit_status_tasks else "",
        "; ".join(filter(None, [SCRUTINY[area.scrutiny], ceiling])) if area.decision != "not_yet" else "",
        merged if area.decision in ("unattended", "assist") else "",
        settling(area),
    ]
    return [line[0].upper() + line[1:] for line in lines if line]


def recommendation(summary: Summary) -> list[str]:
    """The map of one run, in a few sentences."""
    if not summary.trials:
        return ["No trial was scored, so nothing can be decided."]
    openings: dict[Decision, str] = {
        "unattended": "May work unattended in",
        "assist": "Use as an assistant in",
        "not_yet": "Not ready for",
        "unknown": "Too little evidence for",
    }
    return [
        f"{opening} {listed(areas)}."
        for decision, opening in openings.items()
        if (areas := [area_name(name) for name, area in summary.areas.items() if area.decision == decision])
    ]


def weak_evidence(measures: Measures) -> str:
    if not measures.exit_status_tasks:
        return ""
    return (
        f"Weaker evidence for {measures.exit_status_tasks:,} of {count(measures.tasks, 'task')}: graded by a "
        "command's exit status alone, not test by test."
    )


def caveats(summary: Summary) -> list[str]:
    notes = []
    if (missing := summary.planned_trials - summary.trials) > 0:
        causes = tally({"ended in an error": summary.errors, "did not finish": missing - summary.errors})
        notes.append(f"Unscored, and in no rate: {missing:,} of {count(summary.planned_trials, 'trial')} ({causes}).")
    if summary.exit_status_tasks:
        notes.append(weak_evidence(summary))
    if summary.estimated_calls:
        notes.append(f"Usage is estimated for {count(summary.estimated_calls, 'call')} that reported none.")
    if summary.settings.work_mix and summary.trials and not summary.weighted:
        notes.append(f"No weighted pass rate: decision.work_mix names no {summary.settings.work_mix_by} with a task.")
    if summary.merging.estimated and summary.merging.cost_per_merged_usd is not None:
        notes.append(assumption(summary.merging))
    elif summary.passes and not summary.merging.reviewed:
        notes.append("Passing tests is not being mergeable, and no patch is reviewed yet.")
    return notes


def shared_caveats(summaries: Sequence[Summary]) -> list[str]:
    """Each caveat once, naming its runs unless it holds for all."""
    whose: dict[str, list[str]] = {}
    for summary in summaries:
        for note in caveats(summary):
            whose.setdefault(note, []).append(summary.name)
    return [note if len(names) == len(summaries) else f"For {listed(names)}: {note}" for note, names in whose.items()]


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
    return (old, new) if old != new else ("the baseline", "the candidate")


def finding(comparison: Comparison) -> str:
    old, new = side_names(comparison)
    return {
        "better": f"{new} is better than {old}",
        "worse": f"{new} is worse than {old}",
        "equivalent": f"{new} is within {comparison.equivalence_margin * 100:g} points of {old}",
        "undecided": f"these tasks cannot tell {new} from {old}",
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
        return f"{sweep.comparisons[0].verdict.capitalize()}: {finding(sweep.comparisons[0])}."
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
