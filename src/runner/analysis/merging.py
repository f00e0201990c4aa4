"""From passing patches to merged changes: what reviews say, and what is assumed where they are missing."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from runner.analysis.intervals import Scores, rate_interval
from runner.analysis.results import TaskResult, all_scored, ratio, total_cost
from runner.config.schema.decision import DecisionSettings
from runner.records import Record


class Merging(Record):
    reviewed: int
    decisions: dict[str, int]
    merge_share: float | None  # of the passing patches that were reviewed
    merge_share_low: float | None
    merge_share_high: float | None
    review_minutes: float | None
    review_rounds: float | None
    merged_changes: float
    cost_per_merged_usd: float | None
    estimated: bool  # the two figures above lean on the three below
    assumed_merge_share: float
    assumed_review_minutes: float
    hourly_usd: float


@dataclass(frozen=True)
class Assumptions:
    """What stands in for the reviews that were not made."""

    merge_share: float
    review_minutes: float
    hourly_usd: float

    @staticmethod
    def configured(settings: DecisionSettings, hourly_usd: float) -> "Assumptions":
        return Assumptions(settings.assumed_merge_share, settings.assumed_review_minutes, hourly_usd)

    def informed_by(self, results: Sequence[TaskResult]) -> "Assumptions":
        shares, minutes = _merge_shares(results), _minutes(results)
        return Assumptions(
            fmean(shares) if shares else self.merge_share,
            fmean(minutes) if minutes else self.review_minutes,
            self.hourly_usd,
        )


def _merge_shares(results: Sequence[TaskResult]) -> list[float]:
    """One share a task: patches for one task tend to share their fate."""
    verdicts = ([s.review.decision == "merge" for s in result.scored if s.passed and s.review] for result in results)
    return [fmean(merged) for merged in verdicts if merged]


def _minutes(results: Sequence[TaskResult]) -> list[float]:
    return [each.review.minutes for each in all_scored(results) if each.review and each.review.minutes is not None]


def measure_merging(results: Sequence[TaskResult], assumptions: Assumptions) -> Merging:
    scored, shares, minutes = all_scored(results), _merge_shares(results), _minutes(results)
    assumed = assumptions.informed_by(results)
    reviews = [each.review for each in scored if each.review]
    decisions = Counter[str](review.decision for review in reviews)
    unreviewed = sum(each.passed and not each.review for each in scored)
    untimed = unreviewed + len(reviews) - len(minutes)
    merged = decisions["merge"] + unreviewed * assumed.merge_share
    review_usd = (sum(minutes) + untimed * assumed.review_minutes) / 60 * assumed.hourly_usd
    low, high = rate_interval(Scores.of(shares)) if shares else (None, None)
    return Merging(
        reviewed=len(reviews),
        decisions=decisions,
        merge_share=fmean(shares) if shares else None,
        merge_share_low=low,
        merge_share_high=high,
        review_minutes=fmean(minutes) if minutes else None,
        review_rounds=fmean(review.rounds for review in reviews) if reviews else None,
        merged_changes=merged,
        cost_per_merged_usd=ratio(total_cost([review_usd, *(result.cost_usd for result in results)]), merged),
        estimated=untimed > 0,
        assumed_merge_share=assumed.merge_share,
        assumed_review_minutes=assumed.review_minutes,
        hourly_usd=assumed.hourly_usd,
    )
