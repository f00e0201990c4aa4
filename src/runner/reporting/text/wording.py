"""Figures and names in words, the same in the terminal, in Markdown and in the HTML report."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from typing import Protocol

from runner.analysis.measures import Measures
from runner.analysis.merging import MergeMeasures
from runner.analysis.summary import WeightedPassRate
from runner.records import Run, Trial

NO_VALUE = "-"
MOST_NAMES = 6

_FLOAT_ERROR = 1e-9
_WORDS_FOR_CODES = {
    "patch_rejected": "patch did not apply",
    "error": "unscored error",
    "gate": "gate (lint, types or verify.sh)",
    "intent": "missed the intent",
}


class NamedRun(Protocol):
    """A run's summary, a side of a comparison or a point in a chart."""

    name: str
    sample: bool


def in_words(code: str) -> str:
    """An outcome, a reason, a flag or a decision, as a reader would say it."""
    return _WORDS_FOR_CODES.get(code, code.replace("_", " "))


def count(number: int, noun: str) -> str:
    return f"1 {noun}" if number == 1 else f"{number:,} {noun}s"


def percent(share: float | None) -> str:
    """Rounding never gives 0% or 100%, which are kept for none and all."""
    if share is None:
        return NO_VALUE
    if 0 < share < 0.005 + _FLOAT_ERROR:
        return "<1%"
    if 0.995 - _FLOAT_ERROR < share < 1:
        return ">99%"
    return f"{share:.0%}"


def percent_range(low: float | None, high: float | None) -> str:
    if low is None:
        return NO_VALUE
    joint = " to " if percent(high).startswith(">") else "-"
    return percent(low).removesuffix("%") + joint + percent(high)


def points(difference: float) -> str:
    """A difference between two shares, in signed percentage points."""
    if abs(difference) <= _FLOAT_ERROR:
        return "0"
    decimals = 1 if abs(difference) < 0.01 else 0
    return f"{difference * 100:+.{decimals}f}"


def usd(amount: float | None, missing: str = NO_VALUE) -> str:
    if amount is None:
        return missing
    if 0 < amount < 0.0001:
        return "<$0.0001"
    return f"${amount:.4f}" if 0 < amount < 0.01 else f"${amount:,.2f}"


def multiple(ratio: float) -> str:
    return f"{ratio:.1f}x"


def duration(seconds: float) -> str:
    if seconds >= 120:
        return f"{seconds / 60:.1f} min"
    return f"{seconds:.1f} s" if seconds < 10 else f"{seconds:.0f} s"


def day(moment: datetime) -> str:
    return f"{moment.day} {moment:%b %Y}"


def join_parts(separator: str, *parts: str) -> str:
    """Join the parts that are not empty."""
    return separator.join(part for part in parts if part)


def join_names(names: Iterable[str]) -> str:
    """Gives "a, b and c", or "a, b, c, d, e and 7 more"."""
    shown = list(names)
    if len(shown) > MOST_NAMES:
        shown = [*shown[: MOST_NAMES - 1], f"{len(shown) - MOST_NAMES + 1} more"]
    return join_parts(" and ", ", ".join(shown[:-1]), *shown[-1:])


def tally(counts: Mapping[str, int]) -> str:
    """Counts by code, with passes first and then the most common."""
    codes = sorted(counts, key=lambda code: (code != "pass", -counts[code]))
    return ", ".join(f"{counts[code]:,} {in_words(code)}" for code in codes if counts[code])


def area_name(area: str) -> str:
    return area or "(no area)"


def run_name(run: NamedRun) -> str:
    return f"{run.name} (sample)" if run.sample and "sample" not in run.name else run.name


def scope(runs: Sequence[Run]) -> str:
    tasks = {task.id for run in runs for task in run.tasks}
    repeats = {run.info.repeats for run in runs}
    up_to = "up to " if len(repeats) > 1 else ""
    return f"{count(len(tasks), 'task')}, {up_to}{count(max(repeats), 'repeat')}"


def verdict(trial: Trial) -> str:
    if trial.outcome == "fail" and trial.reason:
        return f"fail: {in_words(trial.reason)}"
    return "suspected pass" if trial.suspicions else in_words(trial.outcome)


def rate(measures: Measures | WeightedPassRate) -> str:
    if measures.pass_rate is None:
        return NO_VALUE
    return f"{percent(measures.pass_rate)} ({percent_range(measures.pass_rate_low, measures.pass_rate_high)})"


def rate_on_tasks(measures: Measures) -> str:
    return f"{rate(measures)} on {count(measures.tasks, 'task')}" if measures.tasks else "no scored task"


def cost_per_merge(merging: MergeMeasures) -> str:
    """Empty if it is not known."""
    cost = usd(merging.cost_per_merged_usd, missing="")
    return f"{cost} (estimate)" if cost and merging.estimated else cost
