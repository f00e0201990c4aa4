from pathlib import Path

import pytest
from support.history import write_files

from runner.cli.arguments import parse
from runner.cli.help import completions
from runner.cli.invocation import Invocation
from runner.config.loading.search_path import GROUPS, options
from runner.errors import SetupError


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def jobs(*words):
    return Invocation.of(parse(words), words).configs


def config(*words):
    (only,) = jobs(*words).values()
    return only


@pytest.mark.parametrize(
    "text", ["Évaluation (copy) & co", "a=b^c", "[draft] x, y", "4.10", "1234e56", "it's $x", "{a}", "no"]
)
def test_values_work_as_typed(text):
    found = config(
        f"repo={text}", f"environment.test={text}", f"model.label={text}", f"out={text}", f"gates.my.lint={text}"
    )
    assert [found.repo, found.environment.test, found.model.label, found.gates["my.lint"]] == [text] * 4
    assert found.out == Path.cwd() / text


def test_lists_tables_and_models():
    found = config(
        "model.price={input:3, output: 15}",
        "model=ollama/library/qwen:7b",
        "only=['a,b',1234e56]",
        "select.area=x,y",
        "+model.parameters.temperature=0.5",
        "--repeats",
        "2",
        "++repo='a b'",
    )
    assert found.model.id == "ollama/library/qwen:7b"
    assert found.model.price.output == 15
    assert found.model.parameters == {"temperature": 0.5}
    assert found.only == ("a,b", "1234e56")
    assert found.select.area == ("x", "y")
    assert found.repeats == 2
    assert found.repo == "a b"


def test_a_sweep_crosses_its_values_and_leaves_lists_alone():
    found = jobs("model=noop,openai/x", "-m", "harness=agent,oneshot", "only=[a,b]")
    assert list(found) == ["noop agent", "noop oneshot", "openai/x agent", "openai/x oneshot"]
    assert {one.only for one in found.values()} == {("a", "b")}


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("repeat=3", "Did you mean repeats"),
        ("+limit.run_usd=3", "limits.run_usd"),
        ("run_usd=3", "limits.run_usd"),
        ("repeats=0", "repeats=0"),
        ("limits.run_usd=nan", "limits.run_usd"),
        ("model=refrence", "Did you mean reference"),
        ("model=noop,reference", "add -m"),
        ("tasks.path=x", "tasks=dir"),
        ("mien", "Did you mean mine"),
        ("-m limits.run_usd=1,2", "whole sweep"),
        ("model.price={input}", "key:value"),
        ("sandbox=bwrap sandbox.base_image=x", "sandbox.base_image goes with"),
    ],
)
def test_refusals_name_the_cause(words, cause):
    with pytest.raises(SetupError, match=cause):
        jobs(*words.split())


def test_every_bundled_file_composes(tmp_path):
    script = write_files(tmp_path, {"agent.sh": "true"}) / "agent.sh"
    for group in (*GROUPS, "experiment"):
        for name in options(group):
            needed = {"command": [f"harness.script={script}"], "swebench": [f"tasks.path={script}"]}.get(name, [])
            assert jobs(f"{group}={name}", *needed)


def test_the_users_own_files_are_found_and_win(tmp_path, monkeypatch):
    files = {
        ".git/HEAD": "",
        "deep/file": "",
        "conf/config.yaml": "unrelated: true",
        "conf/ownbench.yaml": 'repeats: 7\nenvironment:\n  test: make "${TARGET:-check}"\n',
        "conf/model/claude-sonnet.yaml": "\ufeffid: openai/ours\r\nlabel: x${repeats}\r\n",
        "experiments/nightly.yaml": "# @package _global_\ndefaults: [override /model: claude-sonnet]\ntasks: {keep: 5}",
    }
    monkeypatch.chdir(write_files(tmp_path, files) / "deep")
    found = config("experiment=nightly", "repeats=2")
    assert found.model.id == "openai/ours"
    assert found.model.label == "x2"
    assert found.tasks.keep == 5
    assert config().repeats == 7
    assert found.environment.test == 'make "${TARGET:-check}"'


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("repeat: 3", "repeats"),
        ("environment: {runtime: 3.10}", "quotes"),
        ("a: [", "cannot be read"),
        ("model: noop", "defaults"),
    ],
)
def test_mistakes_in_files_are_named(tmp_path, text, cause):
    write_files(tmp_path, {"conf/ownbench.yaml": text})
    with pytest.raises(SetupError, match=cause):
        config()


def test_completion():
    assert completions("mi") == ["mine"]
    assert completions("model=noop,ref") == ["model=noop,reference"]
    assert completions("tasks.max_c") == ["tasks.max_commits="]
