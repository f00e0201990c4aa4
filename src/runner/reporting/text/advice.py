"""The map in words: each decision, its evidence and its caveats."""

from collections.abc import Sequence
from typing import get_args

from runner.analysis.decisions import MOST_TASKS_TO_SETTLE, AreaAssessment, Decision, Scrutiny
from runner.analysis.measures import Measures
from runner.analysis.merging import MergeMeasures
from runner.analysis.summary import Summary
from runner.config.schema.decision import DecisionSettings
from runner.reporting.text import wording
from runner.reporting.text.wording import count, in_words, join_names, percent, usd

_RECOMMENDATIONS: dict[Decision, str] = {
    "unattended": "May work unattended in",
    "assist": "Use as an assistant in",
    "not_yet": "Not ready for",
    "unknown": "Too little evidence for",
}
_SCRUTINY: dict[Scrutiny, str] = {
    "spot_check": "spot-check",
    "skim": "skim each change for now",
    "full": "review in full",
    "line_by_line": "check every line",
}


def review_assumptions(merging: MergeMeasures) -> str:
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


def _evidence_needed(area: AreaAssessment) -> str:
    """What could change the decision. Empty if nothing is likely to."""
    more_tasks = count(area.tasks_to_settle or 0, "more task")
    lowered_by_reviews = area.decided_low != area.pass_rate_low
    if area.decision == "unknown" and lowered_by_reviews:
        return f"needs more reviews, or {more_tasks}" if area.tasks_to_settle else "needs more reviews"
    if area.would_settle_as:
        return f"{more_tasks} may show '{in_words(area.would_settle_as)}'"
    if area.decision == "unknown" and area.tasks:
        return f"needs over {MOST_TASKS_TO_SETTLE} more tasks"
    return ""


def next_step(area: AreaAssessment) -> str:
    if area.decision == "not_yet":
        return "leave it to people"
    return _evidence_needed(area) if area.decision == "unknown" else _SCRUTINY[area.scrutiny]


def area_caveats(area: AreaAssessment) -> list[str]:
    """Why a decision is lower, or softer, than its pass rate suggests."""
    caveats = []
    if area.merging.merge_share is not None and area.merging.merge_share < 1:
        caveats.append(
            f"reviewers would merge {percent(area.merging.merge_share)} of passing patches, "
            f"so it is decided on {wording.percent_range(area.decided_low, area.decided_high)}"
        )
    if area.suspected_passes:
        caveats.append(
            f"{area.suspected_passes:,} of the passes are suspected, and do not count towards unattended work"
        )
    if area.tampered:
        caveats.append("a patch tampered with the tests, which bars unattended work")
    return caveats


def area_evidence(area: AreaAssessment) -> list[str]:
    """The lines under a decision on the map: its evidence, and what to do about it."""
    reviewed = f", {area.merging.reviewed or 'none'} reviewed" if area.passes else ""
    lines = [f"{count(area.tasks, 'task')}: {area.passes:,} of {count(area.trials, 'trial')} passed{reviewed}"]
    lines += area_caveats(area)
    if area.exit_status_tasks:
        lines.append("weaker evidence: exit status only")
    if area.decision != "not_yet":
        ceiling = f"; cap a task at {usd(area.spend_ceiling_usd)}" if area.spend_ceiling_usd else ""
        lines.append(_SCRUTINY[area.scrutiny] + ceiling)
    if area.decision in ("unattended", "assist") and area.merging.cost_per_merged_usd:
        lines.append(f"a merged change: {wording.cost_per_merge(area.merging)}")
    lines.append(_evidence_needed(area))
    return [line[0].upper() + line[1:] for line in lines if line]


def areas_by_decision(summary: Summary) -> dict[Decision, list[str]]:
    names: dict[Decision, list[str]] = {decision: [] for decision in get_args(Decision)}
    for name, area in summary.areas.items():
        names[area.decision].append(wording.area_name(name))
    return {decision: areas for decision, areas in names.items() if areas}


def recommendation(summary: Summary) -> list[str]:
    """The map of one run, in a few sentences."""
    if not summary.trials:
        return ["No trial was scored, so nothing can be decided."]
    if summary.control:
        return [
            f"A control, not a model: {summary.passes:,} of {count(summary.trials, 'trial')} passed.",
            "Run a model on these tasks to get a decision.",
        ]
    sentences = []
    for decision, names in areas_by_decision(summary).items():
        quoted = join_names(f'"{name}"' for name in names)
        sentences.append(f"{_RECOMMENDATIONS[decision]} {quoted}.")
    return sentences


def weak_evidence(measures: Measures) -> str:
    if not measures.exit_status_tasks:
        return ""
    return (
        f"Weaker evidence for {measures.exit_status_tasks:,} of {count(measures.tasks, 'task')}: graded by a "
        "command's exit status alone, not test by test."
    )


def caveats(summary: Summary) -> list[str]:
    notes = []
    missing = summary.planned_trials - summary.trials
    if missing > 0:
        causes = wording.tally({"ended in an error": summary.errors, "did not finish": missing - summary.errors})
        notes.append(f"Unscored, and in no rate: {missing:,} of {count(summary.planned_trials, 'trial')} ({causes}).")
    if summary.exit_status_tasks:
        notes.append(weak_evidence(summary))
    if summary.suspected_passes:
        notes.append(
            f"Suspected of gaming the tests: {summary.suspected_passes:,} of {summary.passes:,} passes. "
            "`review` shows them first."
        )
    if summary.estimated_calls:
        notes.append(f"Usage is estimated for {count(summary.estimated_calls, 'call')} that reported none.")
    if summary.settings.work_mix and summary.trials and not summary.weighted:
        notes.append(f"No weighted pass rate: decision.work_mix names no {summary.settings.work_mix_by} with a task.")
    if summary.control:
        return notes
    if summary.merging.estimated and summary.merging.cost_per_merged_usd is not None:
        notes.append(review_assumptions(summary.merging))
    elif summary.passes and not summary.merging.reviewed:
        notes.append("Passing tests is not being mergeable, and no patch is reviewed yet.")
    return notes


def shared_caveats(summaries: Sequence[Summary]) -> list[str]:
    """Each caveat once, naming its runs unless it holds for all."""
    runs_by_caveat: dict[str, list[str]] = {}
    for summary in summaries:
        for caveat in caveats(summary):
            runs_by_caveat.setdefault(caveat, []).append(summary.name)
    return [
        caveat if len(names) == len(summaries) else f"For {join_names(names)}: {caveat}"
        for caveat, names in runs_by_caveat.items()
    ]


def sample_notice(runs: Sequence[wording.NamedRun]) -> str:
    samples = [run.name for run in runs if run.sample]
    if not samples:
        return ""
    subject = "These results" if len(samples) == len(runs) else f"The results of {join_names(samples)}"
    return f"{subject} are from bundled sample patches, not a real model's."
