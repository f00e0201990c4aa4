"""From passing patches to merged changes: what reviews say, and what is assumed where they are missing."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Self

from runner.analysis.intervals import ScoreStats, rate_interval
from runner.analysis.results import TaskResult, mean_or_none, ratio, scored_trials, total_cost
from runner.config.schema.decision import DecisionSettings
from runner.records import Record


class MergeMeasures(Record):
    """How many patches would be merged, and what each costs with its review."""

    reviewed: int
    decisions: dict[str, int]
    merge_share: float | None  # of the passing patches that were reviewed
    merge_share_low: float | None
    merge_share_high: float | None
    review_minutes: float | None
    review_rounds: float | None
    merged_changes: float
    cost_per_merged_usd: float | None
    estimated: bool  # the two figures above depend on the three below
    assumed_merge_share: float
    assumed_review_minutes: float
    hourly_usd: float


@dataclass(frozen=True)
class ReviewAssumptions:
    """What stands in for the reviews that were not made."""

    merge_share: float
    review_minutes: float
    hourly_usd: float

    @classmethod
    def from_settings(cls, settings: DecisionSettings, hourly_usd: float) -> Self:
        return cls(settings.assumed_merge_share, settings.assumed_review_minutes, hourly_usd)

    def updated_from(self, results: Sequence[TaskResult]) -> "ReviewAssumptions":
        """Prefer the means of the reviews that were made, where there are any."""
        shares = _merge_shares(results) or [self.merge_share]
        minutes = _review_minutes(results) or [self.review_minutes]
        return ReviewAssumptions(fmean(shares), fmean(minutes), self.hourly_usd)


def _merge_shares(results: Sequence[TaskResult]) -> list[float]:
    """One share for each task with a reviewed pass, since patches for one task tend to be judged alike."""
    shares = []
    for result in results:
        merged = [each.review.decision == "merge" for each in result.scored if each.passed and each.review]
        if merged:
            shares.append(fmean(merged))
    return shares


def _review_minutes(results: Sequence[TaskResult]) -> list[float]:
    return [each.review.minutes for each in scored_trials(results) if each.review and each.review.minutes is not None]


def measure_merging(results: Sequence[TaskResult], assumptions: ReviewAssumptions) -> MergeMeasures:
    assumed = assumptions.updated_from(results)
    scored = scored_trials(results)
    reviews = [each.review for each in scored if each.review]
    decisions = Counter[str](review.decision for review in reviews)
    unreviewed = sum(each.passed and not each.review for each in scored)
    merged = decisions["merge"] + unreviewed * assumed.merge_share

    minutes = _review_minutes(results)
    untimed = unreviewed + len(reviews) - len(minutes)
    review_usd = (sum(minutes) + untimed * assumed.review_minutes) / 60 * assumed.hourly_usd

    shares = _merge_shares(results)
    low, high = rate_interval(ScoreStats.of(shares)) if shares else (None, None)
    return MergeMeasures(
        reviewed=len(reviews),
        decisions=decisions,
        merge_share=mean_or_none(shares),
        merge_share_low=low,
        merge_share_high=high,
        review_minutes=mean_or_none(minutes),
        review_rounds=mean_or_none([review.rounds for review in reviews]),
        merged_changes=merged,
        cost_per_merged_usd=ratio(total_cost([review_usd, *(result.cost_usd for result in results)]), merged),
        estimated=untimed > 0,
        assumed_merge_share=assumed.merge_share,
        assumed_review_minutes=assumed.review_minutes,
        hourly_usd=assumed.hourly_usd,
    )
