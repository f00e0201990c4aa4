import pytest
from support.runs import make_run, make_task

from runner.analysis.changes import served_version_warning
from runner.analysis.comparison import Comparison, compare, compare_sweep
from runner.config.schema.decision import DecisionSettings
from runner.errors import SetupError

SETTINGS = DecisionSettings()


def passing(passed, tasks=40, **fields):
    return make_run(*["PP"] * passed, *["FF"] * (tasks - passed), **fields)


def compared(baseline, candidate):
    return compare([baseline], [candidate], SETTINGS, 100)


@pytest.mark.parametrize(
    ("before", "after", "tasks", "verdict"),
    [
        (6, 4, 8, "undecided"),
        (8, 8, 8, "undecided"),
        (20, 17, 40, "undecided"),
        (20, 10, 40, "worse"),
        (10, 20, 40, "better"),
        (20, 20, 40, "equivalent"),
    ],
)
def test_verdicts(before, after, tasks, verdict):
    comparison = compared(passing(before, tasks), passing(after, tasks))
    assert comparison.verdict == verdict
    assert comparison.difference == pytest.approx((after - before) / tasks)
    assert len(comparison.lost) == max(0, before - after)
    assert len(comparison.gained) == max(0, after - before)
    assert Comparison.model_validate_json(comparison.model_dump_json()) == comparison


def test_tasks_pair_on_content_and_the_rest_are_counted():
    baseline = make_run("P", "P", "P", "P")
    tasks = [make_task(1, id="renamed", area="moved"), make_task(2, statement="Reworded."), make_task(3), make_task(9)]
    comparison = compared(baseline, make_run("F", "F", "E", "F", tasks=tasks, cost=3))
    assert comparison.paired_tasks == 1
    assert dict(comparison.left_out) == {"only_in_baseline": 2, "only_in_candidate": 2, "unscored": 1}
    assert [move.task for move in comparison.lost] == ["renamed"]
    assert comparison.candidate.trials == 1
    assert comparison.candidate.cost_usd == 3


def test_runs_with_nothing_in_common_are_refused():
    with pytest.raises(SetupError, match="one task set"):
        compared(make_run("P"), make_run("P", tasks=[make_task(2)]))
    with pytest.raises(SetupError, match="scored trial"):
        compared(make_run("P"), make_run("E"))


def test_a_group_adds_repeats_not_tasks():
    alone = compared(passing(6, 8), passing(4, 8))
    group = compare([passing(6, 8, day=day) for day in range(9)], [passing(4, 8)], SETTINGS, 100)
    assert group.paired_tasks == 8
    assert group.baseline.trials == 9 * 16
    assert group.difference_low == alone.difference_low
    assert group.difference_high == alone.difference_high


def test_what_changed_is_named():
    def run(version, steps, digest, **fields):
        trial = {"harness_version": version, "prompt_digest": digest, "environment_digest": "same"}
        return make_run("P", "F", served=f"m-{version}", trial=trial, config={"limits": {"steps": steps}}, **fields)

    assert compared(run("1", 50, "a"), run("1", 50, "a", day=3)).changed == ()
    changed = {each.what: each for each in compared(run("1", 50, "a"), run("2", 9, "b", task_set="other")).changed}
    assert set(changed) == {"served model version", "harness version", "task set", "limits.steps", "prompt"}
    assert changed["served model version"].baseline == "m-1"
    assert changed["served model version"].candidate == "m-2"
    assert changed["prompt"].tasks == 2


def test_a_sweep_asks_more_of_each_pair():
    runs = [passing(20, name="a"), passing(13, name="b"), passing(16, name="c"), passing(17, name="d")]
    assert compare_sweep(runs[:2], SETTINGS, 100).verdict == "worse"
    sweep = compare_sweep(runs, SETTINGS, 100)
    assert sweep.verdict == "undecided"
    assert len(sweep.comparisons) == 6
    assert sweep.unbeaten == ("a", "b", "c", "d")


def test_a_sweep_goes_on_without_a_run_that_scored_nothing():
    runs = [passing(10, name="a"), make_run(*["EE"] * 40, name="down"), passing(30, name="c")]
    sweep = compare_sweep(runs, SETTINGS, 100)
    assert sweep.verdict == "better"
    assert sweep.unbeaten == ("c",)
    assert len(sweep.runs) == 3
    assert [each.confidence for each in sweep.comparisons] == [0.95]
    assert compare_sweep(runs[:2], SETTINGS, 100).verdict == "undecided"
    assert compare_sweep([], SETTINGS, 100).verdict == "undecided"


def test_a_new_served_version_is_warned_of_once():
    old, new, again = (make_run("P", served=served, day=day) for day, served in enumerate(["m-1", "m-2", "m-2"]))
    assert "now served by m-2. On 2026-03-01 it was m-1" in served_version_warning(new, [old])
    assert served_version_warning(again, [new, old]) is None
    assert served_version_warning(new, [make_run("P", name="other", served="x")]) is None
    assert served_version_warning(make_run("E", day=5), [old]) is None
    mixed = new.model_copy(update={"calls": old.calls + new.calls})
    assert "several versions" in served_version_warning(mixed, [])
