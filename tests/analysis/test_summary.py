from datetime import UTC, datetime

import pytest
from pydantic import ValidationError
from support.runs import make_call, make_review, make_run, make_task, make_trial

from runner.analysis.summary import Summary, summarise
from runner.config.schema.decision import DecisionSettings


def summary_of(run, **settings):
    return summarise(run, DecisionSettings(**settings), hourly_usd=120)


def area_of(*rows, **fields):
    return summary_of(make_run(*rows, **fields)).areas["core"]


def test_rates_range_and_outcomes():
    summary = summary_of(make_run("PP", "PP", "PP", "PF", "PG", "P-", "FR", "F-"))
    assert summary.pass_rate == 9 / 16
    assert summary.pass_rate_by_repeat == (6 / 8, 3 / 8)
    assert summary.flaky_tasks == 3
    assert summary.pass_at_k == pytest.approx({1: 9 / 16, 2: 6 / 8})
    assert summary.pass_all_k == pytest.approx({1: 9 / 16, 2: 3 / 8})
    assert summary.outcomes == {"pass": 9, "fail": 4, "patch_rejected": 1, "no_patch": 2}
    assert summary.failure_reasons == {"target_tests": 3, "regression": 1}
    assert summary.no_patch_rate == 2 / 16
    assert summary.apply_rate == 13 / 14
    assert Summary.model_validate_json(summary.model_dump_json()) == summary


def test_a_suspected_pass_helps_no_area_to_unattended_until_a_review_clears_it():
    rows, suspected = ["P"] * 40, {"suspicions": ("shop/cart.py looks at the call stack",)}
    reviews = [make_review(f"t{number}", 1) for number in range(1, 41)]
    assert area_of(*rows, trial=suspected).decision == "assist"
    assert area_of(*rows, trial=suspected, reviews=reviews).decision == "unattended"


def test_repeats_that_agree_are_not_more_tasks():
    once, often = (summary_of(make_run(*["P" * repeats] * 6, *["F" * repeats] * 2)) for repeats in (1, 10))
    assert once.pass_rate_low == often.pass_rate_low
    assert once.pass_rate_high == often.pass_rate_high
    assert once.pass_rate_low < 0.42 < 0.92 < once.pass_rate_high


def test_errors_are_unscored_but_paid_for_like_trials_that_never_finished():
    run = make_run("PPP", "FEE", "EE.", cost=1)
    summary = summary_of(run.model_copy(update={"calls": (*run.calls, make_call("t3", 3, 2))}))
    assert summary.tasks == 2
    assert summary.trials == 4
    assert summary.errors == 4
    assert summary.planned_trials == 9
    assert summary.pass_rate == 0.5
    assert summary.cost_usd == 10
    assert summary.cost_per_trial_usd == 2.5
    assert summary.cost_per_pass_usd == 10 / 3


@pytest.mark.parametrize("rows", [(), ("EE",), ("..",)])
def test_a_run_with_nothing_scored_has_no_rate(rows):
    summary = summary_of(make_run(*rows))
    assert summary.pass_rate is None
    assert summary.pass_rate_low is None
    assert summary.no_patch_rate is None
    assert {area.decision for area in summary.areas.values()} <= {"unknown"}
    assert "pass_rate" not in summary.metrics()


def test_one_unpriced_call_makes_the_cost_unknown_not_smaller():
    run = make_run("PP")
    summary = summary_of(run.model_copy(update={"calls": (*run.calls, make_call("t1", 2, None))}))
    assert summary.cost_usd is None
    assert summary.cost_per_pass_usd is None
    assert summary.merging.cost_per_merged_usd is None
    assert not [name for name in summary.metrics() if name.startswith("cost")]


@pytest.mark.parametrize(("cost", "total"), [(0.25, 0.5), (None, None)])
def test_replayed_trials_bring_their_own_cost(cost, total):
    assert summary_of(make_run("PF", cost=cost).model_copy(update={"calls": ()})).cost_usd == total


def test_diff_measures_count_only_patches_that_applied():
    trials = (
        make_trial("t1", 1, "P", lines_ratio=1, modified_tests=True),
        make_trial("t1", 2, "F", lines_ratio=5, files_outside_area=2),
        make_trial("t1", 3, "-", lines_ratio=0),
    )
    summary = summary_of(make_run("PF-").model_copy(update={"trials": trials}))
    assert summary.lines_ratio.median == 3
    assert summary.lines_ratio.max == 5
    assert summary.modified_tests_rate == 0.5
    assert summary.outside_area_rate == 0.5


def test_slices_by_label_flag_and_training_cutoff():
    tasks = [
        make_task(1, datetime(2025, 1, 31, 23, tzinfo=UTC), size="large", flags=("thin",)),
        make_task(2, datetime(2025, 2, 1, tzinfo=UTC), kind="feature"),
        make_task(3),
    ]
    summary = summary_of(make_run("PP", "FF", "PF", tasks=tasks, training_cutoff="2025-01"))
    assert {size: each.pass_rate for size, each in summary.sizes.items()} == {"small": 0.25, "large": 1}
    assert {kind: each.pass_rate for kind, each in summary.kinds.items()} == {"feature": 0, "fix": 0.75}
    assert summary.flagged_tasks == 1
    assert summary.unflagged.pass_rate == 0.25
    assert summary.before_cutoff.pass_rate == 1
    assert summary.after_cutoff.pass_rate == 0
    assert summary_of(make_run("PP", "FF", "PF", tasks=tasks)).after_cutoff is None


def test_the_weighted_rate_follows_history_unless_a_mix_is_given():
    tasks = [make_task(1, area="api", kind="feature"), make_task(2), make_task(3), make_task(4)]
    run = make_run("P", "F", "F", "F", tasks=tasks, work_mix={"api": 0.6, "core": 0.2, "docs": 0.2})
    weighted = summary_of(run).weighted
    assert weighted.pass_rate == pytest.approx(0.75)
    assert weighted.covered == pytest.approx(0.8)
    assert weighted.uncovered == ("docs",)
    by_kind = summary_of(run, work_mix={"feature": 1, "fix": 9}, work_mix_by="kind").weighted
    assert by_kind.pass_rate == pytest.approx(0.1)
    assert summary_of(run, work_mix={"typo": 1}).weighted is None


def test_cost_per_merged_change_is_an_estimate_until_every_pass_is_reviewed():
    unreviewed = summary_of(make_run("PP", "FE", cost=1))
    assert unreviewed.merging.estimated
    assert unreviewed.metrics()["cost_per_merged_usd_estimate"] == (4 + 2 * 30) / (2 * 0.5)

    reviews = [
        make_review("t1", 1, "reject", minutes=99),
        make_review("t1", 1, "merge", minutes=4),
        make_review("t1", 2, "request_changes", minutes=6, rounds=3),
    ]
    merging = summary_of(make_run("PP", "FE", cost=1, reviews=reviews)).merging
    assert not merging.estimated
    assert merging.merge_share == 0.5
    assert merging.review_minutes == 5
    assert merging.review_rounds == 2
    assert merging.cost_per_merged_usd == pytest.approx(4 + 20)


def test_some_reviews_stand_in_for_the_rest():
    merging = summary_of(make_run("P", "P", cost=1, reviews=[make_review("t1", 1, minutes=5)])).merging
    assert merging.estimated
    assert merging.cost_per_merged_usd == pytest.approx((2 + 20) / 2)


@pytest.mark.parametrize(
    ("passed", "failed", "decision"),
    [
        (20, 0, "unattended"),
        (7, 0, "assist"),
        (18, 2, "assist"),
        (3, 0, "unknown"),
        (0, 3, "unknown"),
        (0, 6, "not_yet"),
    ],
)
def test_the_map_decides_from_the_interval(passed, failed, decision):
    assert area_of(*["PPP"] * passed, *["FFF"] * failed).decision == decision


def test_thresholds_are_settings():
    run = make_run(*["P"] * 7)
    assert summary_of(run, unattended_above=0.55).areas["core"].decision == "unattended"
    with pytest.raises(ValidationError, match="must not be higher"):
        DecisionSettings(assist_above=0.9)


@pytest.mark.parametrize(("row", "tasks"), [("P", 2), ("P", 7), ("F", 1), ("PPF", 2)])
def test_tasks_to_settle_is_the_fewest_that_would(row, tasks):
    area = area_of(*[row] * tasks)
    enough = tasks + area.tasks_to_settle
    assert area_of(*[row] * enough).decision == area.would_settle_as != area.decision
    assert area_of(*[row] * (enough - 1)).decision == area.decision


@pytest.mark.parametrize(
    ("merged", "rejected", "decision", "scrutiny"),
    [
        (0, 0, "unattended", "skim"),
        (1, 0, "unattended", "skim"),
        (10, 0, "unattended", "spot_check"),
        (7, 3, "assist", "full"),
        (0, 1, "unknown", "line_by_line"),
        (0, 10, "not_yet", "line_by_line"),
    ],
)
def test_reviews_confirm_or_lower_a_decision(merged, rejected, decision, scrutiny):
    said = ["merge"] * merged + ["reject"] * rejected
    area = area_of(*["P"] * 30, reviews=[make_review(f"t{n}", 1, each) for n, each in enumerate(said, 1)])
    assert area.decision == decision
    assert area.scrutiny == scrutiny


def test_tampering_bars_unattended_work():
    assert area_of(*["PP"] * 60, "PF").decision == "unattended"
    area = area_of(*["PP"] * 60, "PT")
    assert area.decision == "assist"
    assert area.scrutiny == "line_by_line"
    assert area.tasks_to_settle is None


def test_the_spend_ceiling_comes_from_attempts_that_passed():
    run = make_run(*["PF"] * 8, cost=0.2)
    dear_failures = tuple(make_call(task.id, 2, 5) for task in run.tasks)
    summary = summary_of(run.model_copy(update={"calls": run.calls + dear_failures}))
    assert summary.areas["core"].spend_ceiling_usd == 0.3
    assert area_of("P", cost=None).spend_ceiling_usd is None
