"""The map in words: each decision, its evidence and its caveats."""

from collections.abc import Sequence

from runner.analysis.comparison import Side
from runner.analysis.decisions import MOST_TASKS_TO_SETTLE, Area, Decision, Scrutiny
from runner.analysis.measures import Measures
from runner.analysis.merging import Merging
from runner.analysis.summary import Summary
from runner.config.schema.decision import DecisionSettings
from runner.reporting.text.wording import area_name, count, listed, merged_cost, percent, span, tally, usd

DECISIONS: dict[Decision, str] = {
    "unattended": "unattended",
    "assist": "assist",
    "not_yet": "not yet",
    "unknown": "unknown",
}
SCRUTINY: dict[Scrutiny, str] = {
    "spot_check": "spot-check",
    "skim": "skim each change for now",
    "full": "review in full",
    "line_by_line": "check every line",
}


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
    more = count(area.tasks_to_settle, "more task") if area.tasks_to_settle else ""
    if area.decision == "unknown" and area.decided_low != area.pass_rate_low:
        return "needs more reviews" + (more and f", or {more}")
    if area.would_settle_as:
        return f"{more} may show '{DECISIONS[area.would_settle_as]}'"
    return f"needs over {MOST_TASKS_TO_SETTLE} more tasks" if area.decision == "unknown" and area.tasks else ""


def next_step(area: Area) -> str:
    if area.decision == "not_yet":
        return "leave it to people"
    return settling(area) if area.decision == "unknown" else SCRUTINY[area.scrutiny]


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
    reviewed = f", {area.merging.reviewed or 'none'} reviewed" if area.passes else ""
    ceiling = f"cap a task at {usd(area.spend_ceiling_usd)}" if area.spend_ceiling_usd else ""
    merged = f"a merged change: {merged_cost(area.merging)}" if area.merging.cost_per_merged_usd else ""
    lines = [
        f"{count(area.tasks, 'task')}: {area.passes:,} of {count(area.trials, 'trial')} passed{reviewed}",
        *area_caveats(area),
        "weaker evidence: exit status only" if area.exit_status_tasks else "",
        "; ".join(filter(None, [SCRUTINY[area.scrutiny], ceiling])) if area.decision != "not_yet" else "",
        merged if area.decision in ("unattended", "assist") else "",
        settling(area),
    ]
    return [line[0].upper() + line[1:] for line in lines if line]


def areas_by_decision(summary: Summary) -> dict[Decision, list[str]]:
    return {
        decision: names
        for decision in DECISIONS
        if (names := [area_name(name) for name, area in summary.areas.items() if area.decision == decision])
    }


def recommendation(summary: Summary) -> list[str]:
    """The map of one run, in a few sentences."""
    if not summary.trials:
        return ["No trial was scored, so nothing can be decided."]
    if summary.control:
        return [
            f"A control, not a model: {summary.passes:,} of {count(summary.trials, 'trial')} passed.",
            "Run a model on these tasks to get a decision.",
        ]
    openings: dict[Decision, str] = {
        "unattended": "May work unattended in",
        "assist": "Use as an assistant in",
        "not_yet": "Not ready for",
        "unknown": "Too little evidence for",
    }
    quoted = {decision: listed(f'"{name}"' for name in names) for decision, names in areas_by_decision(summary).items()}
    return [f"{openings[decision]} {names}." for decision, names in quoted.items()]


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
    if summary.control:
        return notes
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


def sample_notice(runs: Sequence[Summary | Side]) -> str:
    samples = [run.name for run in runs if run.sample]
    whose = "These results" if len(samples) == len(runs) else f"The results of {listed(samples)}"
    return f"{whose} are from bundled sample patches, not a real model's." if samples else ""
