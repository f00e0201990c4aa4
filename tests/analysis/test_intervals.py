import runpy
from itertools import product
from math import comb, sqrt
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from runner.analysis.intervals import ScoreStats, detectable_gap, difference_interval, rate_interval

Simulation = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks/coverage_simulation.py"))["Simulation"]
DRAWS = 1500
SIMULATION_ERROR = 3 * sqrt(0.05 * 0.95 / DRAWS)


def passes(passed, tasks):
    return ScoreStats.of([1] * passed + [0] * (tasks - passed))


@pytest.mark.parametrize("tasks", [1, 2, 3, 5, 6, 7, 8, 12, 20, 29, 50, 200])
def test_exact_coverage_with_one_repeat_is_at_least_93_percent(tasks):
    intervals = [rate_interval(passes(passed, tasks)) for passed in range(tasks + 1)]
    for truth in (step / 400 for step in range(1, 400)):
        holding = (k for k, (low, high) in enumerate(intervals) if low <= truth <= high)
        assert sum(comb(tasks, k) * truth**k * (1 - truth) ** (tasks - k) for k in holding) >= 0.93


@pytest.mark.parametrize(("tasks", "repeats"), list(product([5, 30, 200], [1, 10])))
def test_simulated_intervals_cover_and_equal_models_are_seldom_called_different(tasks, repeats):
    simulation = Simulation(tasks, repeats, DRAWS)
    for case in [(0.5, 0.1), (0.9, 1.0)]:
        assert simulation.rate_coverage(*case) >= 0.93 - SIMULATION_ERROR
        assert simulation.difference_coverage(*case) >= 0.93 - SIMULATION_ERROR
        assert simulation.false_alarms(*case) <= 0.05 + SIMULATION_ERROR


def test_weighted_intervals_cover_and_sweeps_keep_the_error_rate():
    simulation = Simulation(40, 3, DRAWS)
    assert simulation.weighted_coverage(0.6, 1.0) >= 0.93 - SIMULATION_ERROR
    assert simulation.sweep_false_alarms(0.5, 1.0) <= 0.05 + SIMULATION_ERROR


def test_the_stated_gap_is_found_four_times_in_five_and_half_of_it_is_not():
    simulation = Simulation(60, 3, 500)
    gap = simulation.stated_gap()
    assert simulation.power(gap / 2) < 0.8 <= simulation.power(gap)


def test_a_few_tasks_can_detect_no_gap():
    assert detectable_gap(ScoreStats.of([0, 0, 0])) is None


def test_repeats_narrow_the_interval_only_when_tasks_are_alike():
    once, alike = rate_interval(passes(20, 40)), rate_interval(ScoreStats.of([0.4, 0.6] * 20))
    assert alike.high - alike.low < 0.5 * (once.high - once.low)


@settings(derandomize=True, deadline=None, database=None)
@given(st.lists(st.integers(-10, 10).map(lambda tenths: tenths / 10), min_size=1, max_size=40))
def test_an_interval_holds_its_point_and_mirrors_when_sides_swap(differences):
    scores = ScoreStats.of(differences)
    low, high = difference_interval(scores)
    assert -1 <= low <= scores.mean <= high <= 1
    assert difference_interval(ScoreStats.of([-each for each in differences])) == pytest.approx((-high, -low))
