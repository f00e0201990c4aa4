"""The measures of any group of tasks: a whole run, an area, a size or a kind."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from math import comb
from statistics import fmean, quantiles

from runner.analysis.intervals import Scores, rate_interval
from runner.analysis.merging import Assumptions, Merging, measure_merging
from runner.analysis.results import Scored, TaskResult, all_scored, ratio, total_cost
from runner.records import Record

LARGEST_K = 10


class Spread(Record):
    count: int
    mean: float
    p10: float
    p25: float
    median: float
    p75: float
    p90: float
    max: float


class Measures(Record):
    tasks: int  # with a scored trial
    trials: int  # scored
    passes: int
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
    files_outside_area: Spread | None
    lines_ratio: Spread | None
    files_ratio: Spread | None

    attempt_seconds: Spread | None
    grading_seconds: Spread | None
    cost_usd: float | None
    cost_per_trial_usd: float | None
    cost_per_pass_usd: float | None
    merging: Merging


def spread(values: Iterable[float | None]) -> Spread | None:
    known = [value for value in values if value is not None]
    if not known:
        return None
    cuts = quantiles(known, n=20, method="inclusive") if len(known) > 1 else known * 19
    p10, p25, median, p75, p90 = (cuts[percent // 5 - 1] for percent in (10, 25, 50, 75, 90))
    return Spread(
        count=len(known), mean=fmean(known), p10=p10, p25=p25, median=median, p75=p75, p90=p90, max=max(known)
    )


def pass_scores(results: Sequence[TaskResult]) -> Scores | None:
    rates = [result.pass_rate for result in results if result.scored]
    return Scores.of(rates) if rates else None


def _share(facts: Iterable[bool]) -> float | None:
    known = list(facts)
    return ratio(sum(known), len(known))


def _by_repeat(scored: Sequence[Scored]) -> tuple[float | None, ...]:
    passed: dict[int, list[bool]] = defaultdict(list)
    for each in scored:
        passed[each.trial.repeat].append(each.passed)
    return tuple(_share(passed[repeat]) for repeat in range(1, max(passed, default=0) + 1))


def _chance_all_among(counts: Sequence[tuple[int, int]]) -> dict[int, float]:
    """From (chosen, tries) a task: the chance that k of a task's tries are all chosen, over tasks with k tries."""
    largest = min(LARGEST_K, max((tries for _, tries in counts), default=0))
    return {
        k: fmean(comb(chosen, k) / comb(tries, k) for chosen, tries in counts if tries >= k)
        for k in range(1, largest + 1)
    }


def measure(results: Sequence[TaskResult], assumptions: Assumptions) -> Measures:
    tried = [result for result in results if result.scored]
    scored, scores = all_scored(tried), pass_scores(tried)
    trials = [each.trial for each in scored]
    applied = [trial for trial in trials if trial.outcome in ("pass", "fail")]
    outcomes = Counter[str](trial.outcome for trial in trials)
    errors = sum(result.errors for result in results)
    low, high = rate_interval(scores) if scores else (None, None)
    all_fail = _chance_all_among([(len(result.scored) - result.passes, len(result.scored)) for result in tried])
    cost = total_cost(result.cost_usd for result in results)
    return Measures(
        tasks=len(tried),
        trials=len(trials),
        passes=outcomes["pass"],
        errors=errors,
        pass_rate=scores.mean if scores else None,
        pass_rate_low=low,
        pass_rate_high=high,
        pass_rate_by_repeat=_by_repeat(scored),
        pass_at_k={k: 1 - chance for k, chance in all_fail.items()},
        pass_all_k=_chance_all_among([(result.passes, len(result.scored)) for result in tried]),
        flaky_tasks=sum(0 < result.passes < len(result.scored) for result in tried),
        exit_status_tasks=sum(result.task.evidence == "exit_status" for result in tried),
        outcomes=outcomes + Counter(error=errors),
        failure_reasons=Counter(trial.reason for trial in applied if trial.outcome == "fail" and trial.reason),
        stopped_by=Counter(trial.stopped_by for trial in trials if trial.stopped_by),
        no_patch_rate=ratio(outcomes["no_patch"], len(trials)),
        apply_rate=ratio(len(applied), len(trials) - outcomes["no_patch"]),
        repaired_rate=_share(trial.repaired for trial in applied),
        modified_tests_rate=_share(trial.modified_tests for trial in applied),
        outside_area_rate=_share(t.files_outside_area > 0 for t in applied if t.files_outside_area is not None),
        files_outside_area=spread(trial.files_outside_area for trial in applied),
        lines_ratio=spread(trial.lines_ratio for trial in applied),
        files_ratio=spread(trial.files_ratio for trial in applied),
        attempt_seconds=spread(trial.attempt_seconds for trial in trials),
        grading_seconds=spread(trial.grading_seconds for trial in applied),
        cost_usd=cost,
        cost_per_trial_usd=ratio(cost, len(trials)),
        cost_per_pass_usd=ratio(cost, outcomes["pass"]),
        merging=measure_merging(results, assumptions),
    )
