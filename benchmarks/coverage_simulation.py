"""Seeded simulations of the intervals and verdicts, printed as the tables of docs/statistics.md.

python benchmarks/coverage_simulation.py [DRAWS]
"""

import sys
from collections.abc import Iterator, Sequence
from itertools import combinations, product
from statistics import fmean, median

import numpy as np
from numpy.typing import NDArray

from runner.analysis.comparison import verdict_of
from runner.analysis.intervals import ALPHA, Interval, ScoreStats, detectable_gap, difference_interval, rate_interval

Table = NDArray[np.float64]  # a row a draw, a column a task

TASKS = (5, 10, 20, 50, 100, 200)
REPEATS = (1, 3, 10)
PASS_RATES = (0.05, 0.3, 0.5, 0.75, 0.95)
# a + b of the Beta law of each task's own chance: nearly all-or-nothing, uneven, and nearly even.
EVENNESS = (0.1, 1.0, 20.0)
MARGIN = 0.1


class Simulation:
    """Many seeded draws of a run with this many tasks and repeats."""

    def __init__(self, tasks: int, repeats: int, draws: int) -> None:
        self.shape = (draws, tasks)
        self.repeats = repeats
        self.random = np.random.default_rng([tasks, repeats])

    def chances(self, pass_rate: float, evenness: float) -> Table:
        return self.random.beta(pass_rate * evenness, (1 - pass_rate) * evenness, self.shape)

    def run(self, chances: Table) -> Table:
        return self.random.binomial(self.repeats, chances) / self.repeats

    def differences(self, pass_rate: float, evenness: float, gap: float) -> list[ScoreStats]:
        """The candidate cannot do a random share of the tasks at all, which lowers its pass rate by `gap`."""
        chances = self.chances(pass_rate, evenness)
        kept = self.random.random(self.shape) >= gap / pass_rate
        return scores(self.run(chances * kept) - self.run(chances))

    def rate_coverage(self, pass_rate: float, evenness: float) -> float:
        rates = self.run(self.chances(pass_rate, evenness))
        return coverage([rate_interval(each) for each in scores(rates)], pass_rate)

    def weighted_coverage(self, pass_rate: float, evenness: float) -> float:
        """A fifth of the tasks are half of the work, and pass half as often as the rest."""
        heavy = np.arange(self.shape[1]) < self.shape[1] // 5
        weights = np.where(heavy, 1 / heavy.sum(), 1 / (~heavy).sum()).tolist()
        chances = np.where(heavy, self.chances(pass_rate / 2, evenness), self.chances(pass_rate, evenness))
        intervals = [rate_interval(ScoreStats.of(row, weights)) for row in self.run(chances).tolist()]
        return coverage(intervals, pass_rate * 0.75)

    def difference_coverage(self, pass_rate: float, evenness: float) -> float:
        gap = pass_rate / 3
        return coverage([difference_interval(each) for each in self.differences(pass_rate, evenness, gap)], -gap)

    def false_alarms(self, pass_rate: float, evenness: float, models: int = 2) -> float:
        """Models with one pass rate, each of which finds half of the tasks hard or easy in a way of its own."""
        shared = self.chances(pass_rate, evenness)
        own = self.random.random(self.shape) < 0.5
        runs = [self.run(np.where(own, self.chances(pass_rate, evenness), shared)) for _ in range(models)]
        pairs = list(combinations(runs, 2))
        called = []
        for baseline, candidate in pairs:
            intervals = [difference_interval(each, ALPHA / len(pairs)) for each in scores(candidate - baseline)]
            called.append([verdict_of(interval, MARGIN) in ("better", "worse") for interval in intervals])
        return float(np.any(called, axis=0).mean())

    def sweep_false_alarms(self, pass_rate: float, evenness: float) -> float:
        return self.false_alarms(pass_rate, evenness, models=4)

    def power(self, gap: float, pass_rate: float = 0.6) -> float:
        intervals = [difference_interval(each) for each in self.differences(pass_rate, 1, gap)]
        return fmean(verdict_of(interval, MARGIN) == "worse" for interval in intervals)

    def stated_gap(self, pass_rate: float = 0.6) -> float:
        return median(detectable_gap(each) or 1 for each in self.differences(pass_rate, 1, 0))


def scores(table: Table) -> list[ScoreStats]:
    moments = zip(table.mean(axis=1).tolist(), table.var(axis=1).tolist(), strict=True)
    return [ScoreStats(table.shape[1], mean, variance) for mean, variance in moments]


def coverage(intervals: Sequence[Interval], truth: float) -> float:
    return fmean(low <= truth <= high for low, high in intervals)


def error_rows(draws: int) -> Iterator[list[str]]:
    yield ["Tasks", "Pass rate", "Weighted rate", "Difference", "Two equal models", "Four equal models"]
    worst = (
        (min, Simulation.rate_coverage),
        (min, Simulation.weighted_coverage),
        (min, Simulation.difference_coverage),
        (max, Simulation.false_alarms),
        (max, Simulation.sweep_false_alarms),
    )
    for tasks in TASKS:
        cases = list(product([Simulation(tasks, repeats, draws) for repeats in REPEATS], PASS_RATES, EVENNESS))
        yield [str(tasks), *(f"{pick(figure(*case) for case in cases):.1%}" for pick, figure in worst)]


def power_rows(draws: int) -> Iterator[list[str]]:
    yield ["Tasks", "Repeats", "10 points", "20 points", "30 points", "Stated gap", "Found at the stated gap"]
    for tasks, repeats in product(TASKS[2:], REPEATS):
        simulation = Simulation(tasks, repeats, draws)
        stated = simulation.stated_gap()
        powers = [f"{simulation.power(gap):.0%}" for gap in (0.1, 0.2, 0.3)]
        yield [str(tasks), str(repeats), *powers, f"{stated * 100:.0f} points", f"{simulation.power(stated):.0%}"]


def main(draws: int) -> None:
    for rows in (error_rows(draws), power_rows(draws)):
        header = next(rows)
        print("| " + " | ".join(header) + " |\n" + "|---" * len(header) + "|")
        for row in rows:
            print("| " + " | ".join(row) + " |", flush=True)
        print()


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 10_000)
