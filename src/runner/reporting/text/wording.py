"""Figures and names in words, the same in the terminal, in Markdown and in the HTML report."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime

from runner.analysis.comparison import Side
from runner.analysis.measures import Measures
from runner.analysis.merging import Merging
from runner.analysis.summary import Summary, Weighted
from runner.records import Run, Trial

NOTHING = "-"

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
