"""Where the marks go in the report's two charts. Across is 0 to 1; up is the pass rate."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from math import floor, log10

from runner.analysis.summary import Summary
from runner.errors import SetupError
from runner.records import Stored
from runner.reporting.text import wording
from runner.storage.files import read_record
from runner.storage.runs import RunFolder

TREND_RUNS = 40
TREND_DATES = 5


class Result(Stored):
    """The part of a summary that the charts draw."""

    run: str
    name: str
    sample: bool
    started_at: datetime
    task_set: str
    pass_rate: float
    pass_rate_low: float
    pass_rate_high: float
    cost_per_trial_usd: float | None

    @property
    def label(self) -> str:
        return wording.labelled(self.name, self.sample)


@dataclass(frozen=True)
class Mark:
    across: float
    result: Result
    note: str
    hollow: bool = False


@dataclass(frozen=True)
class Chart:
    marks: list[Mark]
    ticks: list[tuple[float, str]]
    links: list[tuple[Mark, Mark]] = field(default_factory=list)


def results_of(summaries: Iterable[Summary]) -> list[Result]:
    return [Result.model_validate(summary, from_attributes=True) for summary in summaries if summary.trials]


def earlier_results(history: Iterable[RunFolder]) -> list[Result]:
    """Runs that never finished, or scored nothing, have no place in a trend."""
    results = []
    for folder in history:
        with suppress(FileNotFoundError, SetupError):
            results.append(read_record(folder.path / "summary.json", Result))
    return results


def cost_chart(results: Sequence[Result]) -> Chart:
    priced = [(result, result.cost_per_trial_usd) for result in results if result.cost_per_trial_usd is not None]
    if not (most := max((cost for _, cost in priced), default=0)):
        return Chart([], [])
    unit = 10 ** floor(log10(most / 4))
    end = 4 * next(step * unit for step in (1, 2, 3, 5, 10, 20) if 4 * step * unit >= most * 1.05)
    return Chart(
        [Mark(cost / end, result, f"{wording.usd(cost)} a trial") for result, cost in priced],
        [(quarter / 4, wording.usd(end * quarter / 4)) for quarter in range(5)],
    )


def trend_chart(results: Sequence[Result], earlier: Sequence[Result]) -> Chart:
    """Runs are evenly spaced in the order they began, as they tend to come in bursts."""
    runs, task_sets = {result.run for result in results}, {result.task_set for result in results}
    others = sorted((result for result in earlier if result.run not in runs), key=lambda result: result.started_at)
    if not others:
        return Chart([], [])
    ordered = sorted([*others[-TREND_RUNS:], *results], key=lambda result: result.started_at)
    marks = [
        Mark((place + 0.5) / len(ordered), result, wording.day(result.started_at), result.task_set not in task_sets)
        for place, result in enumerate(ordered)
    ]
    links, last = [], dict[str, Mark]()
    for mark in marks:
        if mark.result.label in last:
            links.append((last[mark.result.label], mark))
        last[mark.result.label] = mark
    dates = {mark.note: mark.across for mark in marks[:: -(-len(marks) // TREND_DATES)][::-1]}
    return Chart(marks, [(across, date) for date, across in dates.items()], links)
