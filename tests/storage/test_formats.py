import json
import re
import shutil
from datetime import UTC, datetime
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.product import Product

from runner.errors import SetupError
from runner.records import Review
from runner.storage.catalogue import Listing
from runner.storage.files import read_rows
from runner.storage.home import Home
from runner.storage.journal import Journal
from runner.storage.runs import RunFolder
from runner.tasks.versions import load_version

SAMPLES = Path(__file__).parent / "format-1"
# Made by 0.1.0 from the demo's last two fixes: a finished run, and a paid one that was killed during its fourth call.
DEMO_HOME = Path(__file__).parent / "format-1-demo"


@pytest.fixture
def demo_home(tmp_path):
    home = Path(shutil.copytree(DEMO_HOME, tmp_path / "home"))
    catalogue = home / "runs/catalogue.jsonl"
    catalogue.write_text(catalogue.read_text().replace("/data/ownbench", str(home)))
    return home


def test_a_stored_run_opens_whole():
    folder = RunFolder(SAMPLES / "run")
    run = folder.load()
    assert [(trial.outcome, trial.calls) for trial in run.trials] == [("pass", 1)]
    assert run.trials[0].cost_usd == run.calls[0].cost_usd > 0
    assert run.reviews[0].decision == "merge"
    assert folder.transcript(run.trials[0])[-1].role == "assistant"
    assert folder.task_set().digest == run.info.task_set


def test_stored_task_sets_and_catalogues_open(tmp_path):
    home = Home(Path(shutil.copytree(SAMPLES / "home", tmp_path / "home")))
    assert [task.id for task in load_version(home, "lights", "latest").tasks] == ["light-1"]
    assert read_rows(home.path / "runs/catalogue.jsonl", Listing)[0].repository == "lights"


def test_a_stored_run_can_be_reported_and_compared(product, tmp_path):
    run = Path(shutil.copytree(SAMPLES / "run", tmp_path / "run"))
    assert product("report", out=run).document("summary")["pass_rate"] == 1
    other = Path(shutil.copytree(run, tmp_path / "other"))
    (other / "run.json").write_text((run / "run.json").read_text().replace(RunFolder(run).info().id, "0" * 16))
    assert product("compare", f"baseline={run}", f"candidate={other}").document("comparison")["verdict"] == "undecided"


def only_keys_of(old, new):
    return {key: only_keys_of(old[key], new[key]) for key in old} if isinstance(old, dict) else new


def test_a_stored_home_gives_the_same_summary_and_tasks(bwrap, demo_home, tmp_path):
    product = Product(tmp_path, demo_home)
    stored = json.loads((demo_home / "runs/finished/summary.json").read_text())
    assert product("report", "repo=demo").status == 0
    summary = product("report", out=demo_home / "runs/finished").document("summary")
    assert only_keys_of(stored, summary) == stored
    mined = product("mine", "repo=demo", "tasks.max_commits=2")
    assert RunFolder(mined.out).task_set().digest == stored["task_set"]


def test_a_stored_unfinished_run_resumes_without_paying_again(bwrap, demo_home, provider, tmp_path):
    out = demo_home / "runs/unfinished"
    info = out / "run.json"
    info.write_text(re.sub(r"127\.0\.0\.1:\d+", f"127.0.0.1:{provider.server_port}", info.read_text()))
    words = ["repo=demo", "tasks.max_commits=2", "repeats=1", *provider.words()]
    resumed = Product(tmp_path, demo_home)(*words, out=out)
    assert resumed.status == 0, resumed.output
    assert len(provider.served) == 1
    assert [trial["calls"] for trial in resumed.rows("trials")] == [2, 2]
    assert [trial["changed_files"] for trial in resumed.rows("trials")] == [["NOTES"], ["NOTES"]]


def test_a_newer_format_asks_for_an_upgrade(tmp_path):
    (tmp_path / "run.json").write_text((SAMPLES / "run/run.json").read_text().replace('"format": 1', '"format": 2'))
    with pytest.raises(SetupError, match="newer ownbench"):
        RunFolder(tmp_path).info()


@settings(max_examples=100, deadline=None, derandomize=True, database=None)
@given(st.lists(st.text(), min_size=1, max_size=5), st.floats(0, 1))
def test_a_journal_cut_anywhere_keeps_its_whole_entries_and_goes_on(tmp_path_factory, comments, cut):
    journal = Journal(tmp_path_factory.mktemp("journal") / "journal.jsonl")
    when = datetime(2026, 1, 1, tzinfo=UTC)
    entries = [Review(task="t", repeat=1, decision="merge", comment=comment, reviewed_at=when) for comment in comments]
    for entry in entries:
        journal.append(entry)
    whole = journal.path.read_bytes()
    journal.path.write_bytes(kept := whole[: round(cut * len(whole))])
    journal.append(entries[0])
    assert list(journal) == [*entries[: kept.count(b"\n")], entries[0]]
