"""The log, and what becomes of an unexpected error."""

import re
from pathlib import Path

import pytest
from support.folders import RIGHT, SOLVED, write_tasks
from support.history import write_files
from support.provider import KEY, Refusal

FAULTY_PLUGINS = {
    "conf/harness/faulty.yaml": "_target_: faulty.FaultyHarness",
    "conf/executor/faulty.yaml": "_target_: faulty.FaultyExecutor",
    "conf/faulty.py": """
import os
from runner.settings import Settings

class FaultyHarness(Settings):
    name: str = "faulty"

    def speaks_to(self, model):
        return True

    def attempt(self, assignment):
        raise KeyError(os.environ["SCRIPTED_KEY"])

class FaultyExecutor(Settings):
    def start(self, workers):
        return 1 / 0
""",
}


@pytest.fixture
def tasks(tmp_path):
    return [*write_tasks(tmp_path / "tasks", 1, SOLVED), "repeats=1", "reuse_verdicts=false"]


def log_of(outcome):
    return (outcome.out / "ownbench.log").read_text()


def test_the_log_has_phases_commands_and_retries_but_no_secret(product, provider, tasks):
    provider.say(RIGHT)
    provider.faults = [Refusal(503, f"down for {KEY}")]
    run = product(*tasks, *provider.words(), "harness=oneshot", "environment.variables.DB_PASSWORD=a-long-password")
    log = log_of(run)
    assert re.search(r"Grading light-1/1: finished in [\d.]+ s", log)
    assert "verify.sh" in log
    assert "Try 1 of a call to openai/scripted failed" in log
    assert KEY not in log
    assert "a-long-password" not in log
    assert "finished in" not in run.output


def test_verbose_shows_the_log_live(product, tasks):
    assert "Validation: finished in" in product("-v", "mine", *tasks).output


@pytest.mark.parametrize("verb", ["plan", "doctor", "export"])
def test_other_verbs_write_a_log(product, tasks, verb):
    assert f"ownbench {verb}: finished" in log_of(product(verb, *tasks))


def test_an_unexpected_error_in_a_trial_leaves_its_traceback_in_the_log(product, provider, tasks, tmp_path):
    run = product(*tasks, *provider.words(), "harness=faulty", cwd=write_files(tmp_path, FAULTY_PLUGINS))
    assert run.status == 1
    assert str(run.out / "ownbench.log") in run.output
    assert re.search(r'faulty.py", line \d+, in attempt', log_of(run))
    assert KEY not in log_of(run) + run.output + (run.out / "journal.jsonl").read_text()


def test_an_unexpected_error_in_the_command_is_short_and_has_its_own_status(product, tasks, tmp_path):
    run = product(*tasks, "executor=faulty", cwd=write_files(tmp_path, FAULTY_PLUGINS))
    assert run.status == 4
    assert len(run.output.splitlines()) == 2
    assert "ZeroDivisionError" in Path(run.output.split()[-1]).read_text()


def test_later_verbs_leave_the_saved_config_alone_and_it_repeats_the_run(product, tasks):
    run = product(*tasks)
    saved = {file.name: file.read_text() for file in (run.out / ".hydra").iterdir()}
    assert product("report", "repeats=9", out=run.out).status == 0
    assert {file.name: file.read_text() for file in (run.out / ".hydra").iterdir()} == saved
    again = product("--config-dir", run.out / ".hydra", "--config-name", "config")
    assert [trial["outcome"] for trial in again.rows("trials")] == ["pass"]
