import json
import random
import shutil
import sqlite3
import subprocess
import sys
import time
from contextlib import closing

import psutil
import pytest
from support.cluster import wait_until
from support.runs import START, make_call, make_review, make_run, make_task, make_trial, write_run
from support.tracking import assert_logged, assessments, connect, finished, has_ended, log, traces_of, write_results

from runner.config.schema.tracking import TrackingSettings
from runner.errors import SetupError
from runner.records import Step, Usage
from runner.storage.home import Home
from runner.tracking.mlflow_logger import MlflowLogger
from runner.tracking.runs import fetch_run, recent_run_ids
from runner.tracking.ui import check

LOCAL = TrackingSettings()
ODD_DIFF = b"--- a/caf\xe9\r\n+++ b/caf\xe9\r\n+```\n+![](http://127.0.0.1/x)\x00\n"
STEPS = [
    Step(role="user", text="Fix it."),
    Step(role="assistant", text="Looking.", name="m-2026", started_at=START, seconds=1),
    Step(role="tool", text="x" * 1_000_000, name="shell"),
]


@pytest.fixture(scope="module")
def folders(home, tmp_path_factory):
    """Several runs, logged by one writer."""
    path = tmp_path_factory.mktemp("runs")
    tasks = [make_task(1, id="naïve %2F [x]?"), make_task(2, id="t2")]
    config = {"repeats": 3, "model": {"base_url": "https://me:hunter2@llm.example/v1", "extra": {"a@b[0]": 1}}}
    spend = {"usage": Usage(input=1000, output=100)}
    runs = {
        "full": make_run("PFE", "R-P", tasks=tasks, config=config, served="m-2026", trial=spend),
        "unpriced": make_run("P", name="gpt-4o", cost=None, day=1, served="gpt-4o", trial=spend),
        "outage": make_run("EE", day=2),
        "partial": make_run("P.", day=3),
        "elsewhere": make_run("P", day=4, repository="it's `another`"),
    }
    made = {name: finished(path / name, run, diff=ODD_DIFF, steps=STEPS) for name, run in runs.items()}
    (path / "full" / "notes.txt").write_text("not ours")
    (path / "comparison.json").write_text("{}")
    with MlflowLogger(LOCAL, home) as mlflow_logger:
        for folder in made.values():
            mlflow_logger.finish(folder)
        mlflow_logger.log_files(made["full"], [path / "comparison.json"])
    assert mlflow_logger.warnings == []
    return made


@pytest.fixture
def store(home):
    return connect(LOCAL, home)


def first_trace(store, folder):
    return store.client.get_trace(traces_of(store, store.find(folder.info().id))[0].trace_id, display=False)


def test_a_run_holds_its_config_task_set_figures_and_files(folders, store):
    run = assert_logged(store, folders["full"])
    assert run.info.run_name == "model-a"
    assert run.info.status == "FINISHED"
    assert run.data.tags["ownbench.model"] == "model-a"
    assert run.data.tags["ownbench.harness"] == "agent"
    assert store.client.get_experiment(run.info.experiment_id).name == "shop"
    assert run.data.params["repeats"] == "3"
    assert run.data.params["model.base_url"] == "https://llm.example/v1"
    assert run.data.metrics["cost_usd"] == pytest.approx(0.6)
    assert run.inputs.dataset_inputs[0].dataset.digest == folders["full"].info().task_set
    files = {file.path for path in (None, "sweep") for file in store.client.list_artifacts(run.info.run_id, path)}
    assert {"report.html", "summary.json", "sweep/comparison.json"} <= files


def test_an_error_is_not_counted_as_a_failure(folders, store):
    traces = traces_of(store, store.find("model-a-0"))
    assert [assessments(trace).get("passed") for trace in traces] == [True, False, None, False, False, True]


def test_a_trace_tells_the_transcript_and_counts_each_call_once(folders, store):
    trace = first_trace(store, folders["full"])
    spans = sorted(trace.data.spans, key=lambda span: span.start_time_ns)
    assert [span.name for span in spans[1:]] == ["user", "m-2026", "shell", "grade"]
    assert spans[2].llm_cost["total_cost"] == trace.info.cost["total_cost"] == 0.1
    assert trace.info.token_usage["total_tokens"] == 1100
    assert "980,000 characters left out" in spans[3].outputs
    assert spans[0].outputs.endswith("````diff\n" + ODD_DIFF.decode(errors="replace") + "````")


def test_an_unknown_cost_stays_unknown(folders, store):
    assert not first_trace(store, folders["unpriced"]).info.cost
    assert "cost_usd" not in store.find("gpt-4o-1").data.metrics


def test_only_runs_with_results_are_recent(folders, store, home):
    assert [store.find(f"model-a-{day}").info.status for day in (2, 3)] == ["FAILED", "KILLED"]
    newer, older = (store.find(name).info.run_id for name in ("gpt-4o-1", "model-a-0"))
    assert recent_run_ids(LOCAL, home, "shop") == [newer, older]
    assert len(recent_run_ids(LOCAL, home, "it's `another`")) == 1


def test_a_run_is_rebuilt_from_the_store(folders, store, home):
    def contents(folder):
        return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*.*") if path.name != "notes.txt"}

    fetched = fetch_run(LOCAL, home, store.find("model-a-0").info.run_id)
    assert contents(fetched.path) == contents(folders["full"].path)
    assert not (fetched.path / "notes.txt").exists()
    fetched.journal.append(make_review("t2", 3))
    assert len(fetch_run(LOCAL, home, "model-a-0").load().reviews) == 1
    for unknown in ("0" * 32, "../it's"):
        with pytest.raises(SetupError, match="has no run"):
            fetch_run(LOCAL, home, unknown)


def test_trials_are_logged_as_they_land_then_redone_and_reviewed(home, store, tmp_path):
    folder = write_run(tmp_path, make_run("E.", name="live", repository="live"))

    def outcomes():
        run = store.find("live-0")
        return run and (run.info.status, [assessments(trace) for trace in traces_of(store, run)])

    with MlflowLogger(LOCAL, home) as mlflow_logger:
        mlflow_logger.follow(folder)
        wait_until(lambda: outcomes() == ("RUNNING", [{"outcome": "error"}]))
        folder.journal.append(make_call("t1", 2, 0.1))
        folder.journal.append(make_trial("t1", 2, "P"))
        wait_until(lambda: len(outcomes()[1]) == 2)
        folder.journal.append(make_review("t1", 2, "request_changes"))
        mlflow_logger.finish(write_results(folder))
    folder.journal.append(make_trial("t1", 1, "F"))
    folder.journal.append(make_review("t1", 2, "merge", minutes=4))
    assert mlflow_logger.warnings + log(LOCAL, home, write_results(folder), folder) == []

    run = assert_logged(store, folder)
    assert outcomes()[1] == [
        {"passed": False, "outcome": "fail: target_tests"},
        {"passed": True, "outcome": "pass", "review": "merge"},
    ]
    assert [span.name for span in first_trace(store, folder).data.spans] == ["t1 #1", "m", "grade"]
    assert run.data.metrics["review_minutes"] == 4
    assert [metric.value for metric in store.client.get_metric_history(run.info.run_id, "pass_rate")] == [1, 0.5]


def test_a_run_is_logged_again_after_its_experiment_was_deleted(home, store, tmp_path):
    folder = finished(tmp_path, make_run("P", name="again", repository="cleared"))
    log(LOCAL, home, folder)
    store.client.delete_experiment(store.find("again-0").info.experiment_id)
    assert log(LOCAL, home, folder) == []
    assert store.client.get_experiment(assert_logged(store, folder).info.experiment_id).name == "cleared (2)"


FOLLOWER = """
import sys
from pathlib import Path
from runner.storage.home import Home
from runner.storage.runs import RunFolder
from runner.config.schema.tracking import TrackingSettings
from runner.tracking.mlflow_logger import MlflowLogger
with MlflowLogger(TrackingSettings(), Home(Path(sys.argv[1]))) as mlflow_logger:
    mlflow_logger.follow(RunFolder(Path(sys.argv[2])))
    print(flush=True)
    sys.stdin.read()
print(mlflow_logger.warnings)
"""


def follower(home, folder):
    command = [sys.executable, "-c", FOLLOWER, home.path, folder.path]
    process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
    process.stdout.readline()
    return process


def test_after_kills_the_next_command_makes_mlflow_equal_to_the_folder(tmp_path):
    home, chance = Home(tmp_path / "home"), random.Random(1)
    folder = write_run(tmp_path / "run", make_run(*["PF-"] * 70))

    def logged():
        return len(traces_of(store, run)) if (run := store.find("model-a-0")) else 0

    def kill_when(condition):
        with follower(home, folder) as command:
            (writer,) = psutil.Process(command.pid).children()
            wait_until(condition)
            time.sleep(chance.random() / 10)
            command.kill()
        wait_until(lambda: has_ended(writer), 10)

    kill_when(lambda: any(home.path.glob("mlflow/**/*.db")))  # while the store is being made
    store = connect(LOCAL, home)
    kill_when(lambda: logged() > 0)
    kill_when(lambda: logged() > 100)
    assert "earlier command" in check(LOCAL, home)
    assert log(LOCAL, home) == []
    assert assert_logged(store, folder).info.status == "KILLED"
    assert list(home.path.glob("mlflow/backlog/*/*")) == []
    assert list(home.path.glob("mlflow/draft*")) == []


def test_commands_share_a_new_home(tmp_path):
    home = Home(tmp_path / "home")
    folders = [finished(tmp_path / name, make_run(*["PF"] * 15, name=name)) for name in "ab"]
    commands = [follower(home, folder) for folder in (*folders, folders[0])]
    for command in commands:
        command.stdin.close()
    for command in commands:
        assert command.stdout.read() == "[]\n"
        assert command.wait() == 0
    with closing(sqlite3.connect(home.path / "mlflow/mlflow.db")) as database:
        assert database.execute("PRAGMA journal_mode").fetchone() == ("wal",)
    for folder in folders:
        assert_logged(connect(LOCAL, home), folder)


def test_a_damaged_store_is_a_warning_until_it_is_replaced(tmp_path):
    home, folder = Home(tmp_path / "home"), finished(tmp_path / "run", make_run("P"))
    gone = finished(tmp_path / "gone", make_run("P", name="gone"))
    database = home.folder("mlflow") / "mlflow.db"
    database.write_text("not SQLite, " * 100)
    (warning,) = log(LOCAL, home, folder, gone)
    assert "not a database" in warning
    database.unlink()
    shutil.rmtree(gone.path)
    assert log(LOCAL, home) == []
    assert_logged(connect(LOCAL, home), folder)


def test_a_database_that_cannot_be_opened_is_reported_without_mlflows_long_retries(tmp_path, caplog):
    with pytest.raises(SetupError, match="unable to open database file"):
        check(TrackingSettings(uri=f"sqlite:///{tmp_path}"), Home(tmp_path / "home"))
    assert "retried" not in caplog.text


def test_a_writer_that_crashes_leaves_its_traceback_in_the_log(tmp_path, monkeypatch, caplog):
    (tmp_path / "pydantic.py").write_text("raise RuntimeError('broken install')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    (warning,) = log(LOCAL, Home(tmp_path / "home"), finished(tmp_path / "run", make_run("P")))
    assert "its writer ended with status 1" in warning
    assert "Traceback" in caplog.text
    assert "RuntimeError: broken install" in caplog.text


def test_with_tracking_off_nothing_is_written(tmp_path):
    off, home = TrackingSettings(enabled=False), Home(tmp_path / "home")
    assert log(off, home, finished(tmp_path / "run", make_run("P"))) == []
    assert check(off, home) == "off"
    assert not home.path.exists()


def test_the_command_never_loads_mlflow():
    program = "import sys, json, runner.tracking.ui, runner.tracking.runs; print(json.dumps(list(sys.modules)))"
    loaded = json.loads(subprocess.run([sys.executable, "-c", program], capture_output=True, check=True).stdout)
    assert not {"mlflow", "sqlalchemy", "psutil"} & set(loaded)
