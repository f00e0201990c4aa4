import shutil

from support.folders import SOLVED, write_tasks
from support.history import write_files
from support.product import Product


def test_doctor_names_what_is_missing_and_never_shows_a_key(product, monkeypatch):
    monkeypatch.delenv("ANTHROPIC_API_KEY", raising=False)
    lacking = product("doctor", "repo=demo", "model=claude-sonnet")
    assert lacking.status == 2
    assert "FAIL  model      ANTHROPIC_API_KEY is not set" in lacking.output
    monkeypatch.setenv("ANTHROPIC_API_KEY", "made-up-for-this-test")
    sound = product("doctor", "repo=demo", "model=claude-sonnet")
    assert sound.status == 0
    assert "ok    sandbox    bwrap" in sound.output
    assert "made-up" not in sound.output


def test_clean_takes_environments_and_leaves_results(bwrap, tmp_path):
    product = Product(tmp_path, tmp_path / "home")
    words = [*write_tasks(tmp_path / "tasks", 1, SOLVED), "repeats=1"]
    run = product(*words, out=tmp_path / "home/runs/first")
    assert any(product.home.glob("volumes/bwrap/*"))
    assert product("clean").status == 0
    assert not any(product.home.glob("volumes/bwrap/*"))
    assert product("report", out=run.out).document("summary")["pass_rate"] == 1
    assert [(row["outcome"], row["cached"]) for row in product(*words).rows("trials")] == [("pass", False)]


def test_doctor_refuses_a_git_that_is_too_old(product, tmp_path, monkeypatch):
    script = f'#!/bin/sh\n[ "$1" != version ] || exec echo git version 2.30.2\nexec {shutil.which("git")} "$@"\n'
    (write_files(tmp_path, {"git": script}) / "git").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    doctor = product("doctor", "repo=demo")
    assert doctor.status == 2
    assert "git 2.30.2 is older than 2.31" in doctor.output
