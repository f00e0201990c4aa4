"""Confidence intervals in which the task is the unit: each task gives one score, however often it was tried.

Both intervals add a few pseudo-observations at the two extremes before taking the normal interval of the mean, so that
a handful of tasks that happen to agree never looks like certainty. docs/statistics.md gives their measured coverage.
"""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from math import fsum, sqrt
from statistics import NormalDist, fmean
from typing import NamedTuple, Self

ALPHA = 0.05
POWER = 0.8


class Interval(NamedTuple):
    low: float
    high: float


@dataclass(frozen=True)
class ScoreStats:
    """The number, mean and population variance of the tasks' scores."""

    count: float
    mean: float
    variance: float

    @classmethod
    def of(cls, scores: Sequence[float], weights: Sequence[float] | None = None) -> Self:
        """Uneven weights count as fewer tasks (Kish's effective sample size)."""
        count = fsum(weights) ** 2 / fsum(weight**2 for weight in weights) if weights else len(scores)
        mean = fmean(scores, weights)
        return cls(count, mean, variance=fmean([(score - mean) ** 2 for score in scores], weights))


def rate_interval(scores: ScoreStats) -> Interval:
    """For scores from 0 to 1. With one repeat this is, slightly widened, the interval of Agresti and Coull."""
    return _padded_interval(scores, lowest=0, padding=2, alpha=ALPHA)


def difference_interval(differences: ScoreStats, alpha: float = ALPHA) -> Interval:
    """For paired differences from -1 to 1. With one repeat this is, slightly widened, that of Bonett and Price."""
    return _padded_interval(differences, lowest=-1, padding=1, alpha=alpha)


def _padded_interval(scores: ScoreStats, lowest: int, padding: int, alpha: float) -> Interval:
    """Add `padding` scores at `lowest` and as many at 1. The interval is stretched to hold the observed mean."""
    count = scores.count + 2 * padding
    mean = (scores.count * scores.mean + padding * (lowest + 1)) / count
    sum_of_squares = scores.count * (scores.variance + scores.mean**2) + padding * (lowest**2 + 1)
    variance = (sum_of_squares - count * mean**2) / (count - padding)
    half_width = NormalDist().inv_cdf(1 - alpha / 2) * sqrt(variance / count)
    low = min(mean - half_width, scores.mean)
    high = max(mean + half_width, scores.mean)
    return Interval(max(lowest, low), min(1, high))


def detectable_gap(differences: ScoreStats, alpha: float = ALPHA) -> float | None:
    """The smallest true gap, in whole points, that these tasks would show four times in five. None if none would.

    The gap is taken to come from whole tasks changing sides, which is the hardest kind to see, on top of the
    variance that the observed gap leaves unexplained.
    """
    observed = abs(differences.mean)
    noise = max(0, differences.variance - observed * (1 - observed))

    def is_detected(points: int) -> bool:
        gap = points / 100
        variance = min(noise + gap * (1 - gap), 1 - gap**2)
        unlucky_mean = gap - NormalDist().inv_cdf(POWER) * sqrt(variance / differences.count)
        return difference_interval(ScoreStats(differences.count, unlucky_mean, variance), alpha).low > 0

    points = bisect_left(range(101), True, key=is_detected)
    return points / 100 if points <= 100 else None
