"""Where the points go in the report's two charts. `x` runs from 0 to 1, and the height is the pass rate."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from math import ceil, floor, log10

from runner.errors import SetupError
from runner.records import Stored
from runner.reporting.text import wording
from runner.storage.files import read_record
from runner.storage.runs import RunFolder

logger = logging.getLogger(__name__)

TREND_RUNS = 40
TREND_DATES = 5


class ChartedRun(Stored):
    """The part of a run's summary that the charts draw."""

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
        return wording.run_name(self)


@dataclass(frozen=True)
class ChartPoint:
    x: float
    run: ChartedRun
    note: str
    hollow: bool = False  # the run is on other tasks than the report's


@dataclass(frozen=True)
class Chart:
    points: Sequence[ChartPoint] = ()
    ticks: Sequence[tuple[float, str]] = ()  # x and label
    lines: Sequence[tuple[ChartPoint, ChartPoint]] = ()


def earlier_runs(history: Iterable[RunFolder]) -> list[ChartedRun]:
    runs = []
    for folder in history:
        try:
            runs.append(read_record(folder.path / "summary.json", ChartedRun))
        except (FileNotFoundError, SetupError) as error:  # it never finished, or scored nothing
            logger.debug("%s is left out of the trend: %s", folder.path, error)
    return runs


def cost_chart(runs: Sequence[ChartedRun]) -> Chart:
    priced = [(run, run.cost_per_trial_usd) for run in runs if run.cost_per_trial_usd is not None]
    highest = max((cost for _, cost in priced), default=0)
    if not highest:
        return Chart()
    # The axis is four round steps long, with a little room after the highest cost.
    magnitude = 10 ** floor(log10(highest / 4))
    axis_end = 4 * next(step * magnitude for step in (1, 2, 3, 5, 10, 20) if 4 * step * magnitude >= highest * 1.05)
    return Chart(
        points=[ChartPoint(cost / axis_end, run, f"{wording.usd(cost)} a trial") for run, cost in priced],
        ticks=[(quarter / 4, wording.usd(axis_end * quarter / 4)) for quarter in range(5)],
    )


def trend_chart(reported: Sequence[ChartedRun], earlier: Sequence[ChartedRun]) -> Chart:
    """Runs are evenly spaced in the order they began, as they tend to come in bursts."""
    reported_ids = {each.run for each in reported}
    others = sorted((each for each in earlier if each.run not in reported_ids), key=lambda each: each.started_at)
    if not others:
        return Chart()
    runs = sorted([*others[-TREND_RUNS:], *reported], key=lambda each: each.started_at)
    task_sets = {each.task_set for each in reported}
    points, lines = [], []
    last_by_label: dict[str, ChartPoint] = {}
    for index, run in enumerate(runs):
        point = ChartPoint((index + 0.5) / len(runs), run, wording.day(run.started_at), run.task_set not in task_sets)
        points.append(point)
        if run.label in last_by_label:
            lines.append((last_by_label[run.label], point))
        last_by_label[run.label] = point
    stride = ceil(len(points) / TREND_DATES)
    x_by_date = {point.note: point.x for point in reversed(points[::stride])}  # a date goes under its first point
    return Chart(points, [(x, date) for date, x in x_by_date.items()], lines)
