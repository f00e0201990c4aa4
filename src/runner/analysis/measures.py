"""The measures of any group of tasks: a whole run, an area, a size or a kind."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from math import comb
from statistics import fmean, quantiles

from runner.analysis.intervals import ScoreStats, rate_interval
from runner.analysis.merging import MergeMeasures, ReviewAssumptions, measure_merging
from runner.analysis.results import TaskResult, grouped, mean_or_none, ratio, scored_trials, total_cost
from runner.records import Record

LARGEST_K = 10


class Distribution(Record):
    count: int
    mean: float
    p10: float
    p25: float
    median: float
    p75: float
    p90: float
    max: float


class Measures(Record):
    """Rates, counts and costs of a group of tasks. A figure that is not known is None."""

    tasks: int  # with a scored trial
    trials: int  # scored
    passes: int
    suspected_passes: int = 0  # among `passes`
    errors: int
    pass_rate: float | None  # the mean over tasks of each task's share of passes
    pass_rate_low: float | None
    pass_rate_high: float | None
    pass_rate_by_repeat: tuple[float | None, ...]
    pass_at_k: dict[int, float]  # at least one of k tries passes
    pass_all_k: dict[int, float]  # all of k tries pass
    flaky_tasks: int
    exit_status_tasks: int  # graded without per-test results, which is weaker evidence

    outcomes: dict[str, int]
    failure_reasons: dict[str, int]
    stopped_by: dict[str, int]
    no_patch_rate: float | None
    apply_rate: float | None  # of the trials that gave a patch
    repaired_rate: float | None  # this and the rest of the block: of the patches that applied
    modified_tests_rate: float | None
    outside_area_rate: float | None
    files_outside_area: Distribution | None
    lines_ratio: Distribution | None
    files_ratio: Distribution | None

    attempt_seconds: Distribution | None
    grading_seconds: Distribution | None
    cost_usd: float | None
    cost_per_trial_usd: float | None
    cost_per_pass_usd: float | None
    merging: MergeMeasures


def distribution(values: Iterable[float | None]) -> Distribution | None:
    known = [value for value in values if value is not None]
    if not known:
        return None
    cuts = quantiles(known, n=20, method="inclusive") if len(known) > 1 else known * 19  # at 5%, 10%, ... 95%
    p10, p25, median, p75, p90 = (cuts[percent // 5 - 1] for percent in (10, 25, 50, 75, 90))
    return Distribution(
        count=len(known), mean=fmean(known), p10=p10, p25=p25, median=median, p75=p75, p90=p90, max=max(known)
    )


def pass_scores(results: Sequence[TaskResult]) -> ScoreStats | None:
    rates = [result.pass_rate for result in results if result.scored]
    return ScoreStats.of(rates) if rates else None


def unsuspected_scores(results: Sequence[TaskResult]) -> ScoreStats | None:
    """With each suspected pass taken for a failure."""
    tried = [result.scored for result in results if result.scored]
    rates = [fmean(each.passed and not each.is_suspected for each in trials) for trials in tried]
    return ScoreStats.of(rates) if rates else None


def _pass_rate_by_repeat(results: Sequence[TaskResult]) -> tuple[float | None, ...]:
    by_repeat = grouped(scored_trials(results), lambda each: each.trial.repeat)
    repeats = range(1, max(by_repeat, default=0) + 1)
    return tuple(mean_or_none([each.passed for each in by_repeat[repeat]]) for repeat in repeats)


def _chance_of_all_k(results: Sequence[TaskResult], matching: Callable[[TaskResult], int]) -> dict[int, float]:
    """For each k, the chance that k of a task's trials are all among its `matching` ones, over tasks with k trials."""
    most_trials = max((len(result.scored) for result in results), default=0)
    chances = {}
    for k in range(1, min(LARGEST_K, most_trials) + 1):
        eligible = [result for result in results if len(result.scored) >= k]
        chances[k] = fmean(comb(matching(result), k) / comb(len(result.scored), k) for result in eligible)
    return chances


def measure(results: Sequence[TaskResult], assumptions: ReviewAssumptions) -> Measures:
    tried = [result for result in results if result.scored]
    trials = [each.trial for each in scored_trials(tried)]
    applied = [trial for trial in trials if trial.outcome in ("pass", "fail")]
    files_outside_area = [trial.files_outside_area for trial in applied if trial.files_outside_area is not None]
    outcomes = Counter[str](trial.outcome for trial in trials)
    errors = sum(result.errors for result in results)
    scores = pass_scores(tried)
    low, high = rate_interval(scores) if scores else (None, None)
    all_fail = _chance_of_all_k(tried, lambda result: len(result.scored) - result.passes)
    cost = total_cost(result.cost_usd for result in results)
    return Measures(
        tasks=len(tried),
        trials=len(trials),
        passes=outcomes["pass"],
        suspected_passes=sum(each.is_suspected for each in scored_trials(tried)),
        errors=errors,
        pass_rate=scores.mean if scores else None,
        pass_rate_low=low,
        pass_rate_high=high,
        pass_rate_by_repeat=_pass_rate_by_repeat(tried),
        pass_at_k={k: 1 - chance for k, chance in all_fail.items()},
        pass_all_k=_chance_of_all_k(tried, lambda result: result.passes),
        flaky_tasks=sum(0 < result.passes < len(result.scored) for result in tried),
        exit_status_tasks=sum(result.task.evidence == "exit_status" for result in tried),
        outcomes=outcomes + Counter(error=errors),
        failure_reasons=Counter(trial.reason for trial in applied if trial.outcome == "fail" and trial.reason),
        stopped_by=Counter(trial.stopped_by for trial in trials if trial.stopped_by),
        no_patch_rate=ratio(outcomes["no_patch"], len(trials)),
        apply_rate=ratio(len(applied), len(trials) - outcomes["no_patch"]),
        repaired_rate=mean_or_none([trial.repaired for trial in applied]),
        modified_tests_rate=mean_or_none([trial.modified_tests for trial in applied]),
        outside_area_rate=mean_or_none([files > 0 for files in files_outside_area]),
        files_outside_area=distribution(files_outside_area),
        lines_ratio=distribution(trial.lines_ratio for trial in applied),
        files_ratio=distribution(trial.files_ratio for trial in applied),
        attempt_seconds=distribution(trial.attempt_seconds for trial in trials),
        grading_seconds=distribution(trial.grading_seconds for trial in applied),
        cost_usd=cost,
        cost_per_trial_usd=ratio(cost, len(trials)),
        cost_per_pass_usd=ratio(cost, outcomes["pass"]),
        merging=measure_merging(results, assumptions),
    )
