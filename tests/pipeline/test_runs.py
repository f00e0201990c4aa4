import json
import signal
import subprocess

import pytest
from support.cluster import wait_until
from support.folders import RIGHT, SOLVED, WRONG, write_patches, write_tasks
from support.provider import Refusal
from support.provider_formats import Turn


def outcomes(outcome, folder=""):
    return [row["outcome"] for row in outcome.rows(f"{folder}trials")]


@pytest.fixture
def paid(provider, tmp_path):
    provider.say(RIGHT)
    return [*write_tasks(tmp_path / "tasks", 3), *provider.words(), "harness=oneshot", "repeats=2"]


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
def test_a_stopped_run_resumes_without_paying_twice(product, provider, paid, tmp_path, stop):
    provider.faults = [None, None, "stall"]
    words, out = [*paid, "workers.generate=1"], tmp_path / "out"
    with subprocess.Popen(product.command(*words, out=out), stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as run:
        wait_until(lambda: len(provider.received) == 3)
        assert "Another ownbench" in product(*words, out=out).output
        run.send_signal(stop)
        assert (f"out={out}" in run.stdout.read().decode()) == (stop == signal.SIGINT)
    resumed = product(*words, out=out)
    assert resumed.status == 0
    assert outcomes(resumed) == ["pass"] * 6
    assert len(provider.served) == 6
    other = product(*words, "repeats=3", out=out)
    assert other.status == 2
    assert "repeats was 2 and is now 3" in other.output


def test_an_outage_is_unscored_and_redone(product, provider, paid):
    provider.faults = [Refusal(503)]
    first = product(*paid, "model.retries=0")
    assert first.status == 1
    assert sorted(outcomes(first)) == ["error"] + ["pass"] * 5
    assert first.document("summary")["pass_rate"] == 1
    assert product(*paid, out=first.out).status == 0
    assert len(provider.served) == 6


def test_a_spent_budget_leaves_trials_unscored_until_it_is_raised(product, provider, paid):
    first = product(*paid, "limits.output_tokens=100", "limits.run_usd=0.01")
    assert first.status == 1
    assert set(outcomes(first)) == {"pass", "error"}
    assert first.document("summary")["cost_usd"] <= 0.01
    assert outcomes(product(*paid, "limits.output_tokens=100", "limits.run_usd=1", out=first.out)) == ["pass"] * 6


def test_a_sweep_goes_on_past_a_model_that_fails_and_compares_the_rest(product, provider, paid):
    provider.faults = [Refusal(404)]
    provider.script = lambda request: Turn(RIGHT if request["model"] == "good" else WRONG)
    sweep = product("-m", *paid, "model=openai/gone,openai/good,openai/bad", "workers.generate=1")
    assert sweep.status == 1
    assert {job: set(outcomes(sweep, f"{job}/")) for job in ("1-openai_gone", "2-openai_good", "3-openai_bad")} == {
        "1-openai_gone": {"error"},
        "2-openai_good": {"pass"},
        "3-openai_bad": {"fail"},
    }
    assert sweep.document("comparison")["verdict"] == "undecided"


def test_an_earlier_run_is_graded_again_with_its_costs_and_informs_the_plan(product, provider, paid):
    first = product(*paid)
    again = product(*paid[:2], "model=patches", f"model.path={first.out}")
    assert [row["cost_usd"] for row in again.rows("trials")] == [row["cost_usd"] for row in first.rows("trials")]
    plan = product("plan", *paid, "repeats=4").output
    for part in ("3 tasks x 4 repeats = 12 trials", "At most $60.00", "of 6 earlier trials", "at most $50.00"):
        assert part in plan
    assert len(provider.received) == 6


def test_a_worse_candidate_exits_with_3(product, tmp_path):
    tasks = [*write_tasks(tmp_path / "tasks", 10, SOLVED), "repeats=1", "then_compare=true"]
    patches = tmp_path / "patches"
    better = product(*tasks, *write_patches(patches, {f"light-{n}": RIGHT for n in range(1, 11)}))
    assert better.status == 0
    assert "no earlier run" in better.output
    worse = product(*tasks, *write_patches(patches, {f"light-{n}": WRONG for n in range(1, 11)}))
    assert worse.status == 3
    assert worse.document("comparison")["verdict"] == "worse"
    backwards = product("compare", f"baseline={worse.out}", f"candidate={better.out}")
    assert backwards.status == 0
    assert backwards.document("comparison")["verdict"] == "better"


def test_imported_reviews_update_the_summary(product, tmp_path):
    run = product(*write_tasks(tmp_path / "tasks", 2, SOLVED), "repeats=1")
    (tmp_path / "reviews.csv").write_text("task,decision,minutes\nlight-1,merge,6\nlight-2,reject,12\n")
    merging = product("review", f"review.path={tmp_path}/reviews.csv", out=run.out).document("summary")["merging"]
    assert not merging["estimated"]
    assert merging["cost_per_merged_usd"] == pytest.approx(30)


def test_predictions_go_out_clean_and_come_back_with_the_same_verdicts(product, tmp_path):
    tasks = write_tasks(tmp_path / "tasks", 3)
    patches = write_patches(tmp_path / "patches", {"light-1": f"Here:\n```diff\n{RIGHT}```\n", "light-2": WRONG})
    run = product(*tasks, *patches, "repeats=1")
    rows = product("export", "export.format=predictions", out=run.out).rows("predictions-1")
    assert rows[0]["model_patch"].startswith("diff --git a/light.txt")
    (tmp_path / "table.json").write_text(json.dumps({row["instance_id"]: row for row in rows}))
    for file in (run.out / "predictions-1.jsonl", tmp_path / "table.json"):
        assert outcomes(product(*tasks, "model=patches", f"model.path={file}")) == ["pass", "fail", "no_patch"]


def test_a_review_does_not_pass_to_a_patch_that_was_edited_since(product, tmp_path):
    words = [*write_tasks(tmp_path / "tasks", 1), *write_patches(tmp_path / "patches", {"light-1": RIGHT}), "repeats=1"]
    run = product(*words)
    (tmp_path / "reviews.csv").write_text("task,decision\nlight-1,merge\n")
    reviewed = product("review", f"review.path={tmp_path}/reviews.csv", out=run.out)
    assert reviewed.document("summary")["merging"]["reviewed"] == 1
    write_patches(tmp_path / "patches", {"light-1": RIGHT + "--- /dev/null\n+++ b/more\n@@ -0,0 +1 @@\n+more\n"})
    assert product(*words, out=run.out).document("summary")["merging"]["reviewed"] == 0
