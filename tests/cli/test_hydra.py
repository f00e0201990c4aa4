"""What people who know Hydra type."""

import pytest
from support.history import write_files

from runner.cli.arguments import parse
from runner.cli.invocation import Invocation
from runner.errors import SetupError


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def invocation(*words):
    return Invocation.of(parse(words), words)


def configs(*words):
    return list(invocation(*words).configs.values())


def config(*words):
    (only,) = configs(*words)
    return only


def test_an_interpolation_sees_overrides_defaults_and_variables(monkeypatch):
    monkeypatch.setenv("TEAM", "ledger")
    found = config("repeats=${select.seed}", "select.seed=2", "model.label=${oc.env:TEAM}-${limits.steps}")
    assert found.repeats == 2
    assert found.model.label == "ledger-100"


def test_an_escaped_interpolation_is_text():
    assert config(r"model.label=\${x}").model.label == "${x}"


@pytest.mark.parametrize("code", ['make "${TARGET:-check}"', "echo ${HOME} ${#x} ${1:-a} ${f%.py}", r"echo \${a}"])
def test_shell_code_is_left_as_typed(code):
    found = config(f"environment.test={code}", f"gates.lint={code}", f"environment.variables.A={code}")
    assert found.environment.test == code
    assert found.gates == {"lint": code}
    assert found.environment.variables == {"A": code}


def test_a_harness_takes_shell_variables_and_dotted_interpolations():
    assert config("harness=command", "harness.run=go ${HOME} ${model.id}").harness.run == "go ${HOME} reference"


@pytest.mark.parametrize(
    ("text", "repeats"),
    [("range(1,4)", [1, 2, 3]), ("choice(2,5)", [2, 5]), ("sort(3,1,2)", [1, 2, 3]), ("range(2,7,4)", [2, 6])],
)
def test_functions_sweep(text, repeats):
    assert [one.repeats for one in configs("-m", f"repeats={text}")] == repeats


def test_a_glob_sweeps_over_files():
    assert list(invocation("-m", "model=glob(sample-*)").configs) == ["sample-a", "sample-b"]


def test_a_choice_keeps_versions_as_typed():
    assert [one.environment.runtime for one in configs("-m", "environment.runtime=choice(3.9,3.10)")] == ["3.9", "3.10"]


def test_a_deleted_key_goes_back_to_its_default():
    assert config("experiment=upgrade", "model=noop", "~repeats").repeats == 3


def test_a_config_folder_and_name(tmp_path):
    files = {"team.yaml": "defaults: [runner, _self_]\nrepeats: 9", "model/ours.yaml": "id: openai/ours"}
    found = config("--config-dir", str(write_files(tmp_path / "other", files)), "--config-name", "team", "model=ours")
    assert found.repeats == 9
    assert found.model.id == "openai/ours"


def test_hydras_run_folder_is_out(tmp_path):
    assert config("hydra.run.dir=here").out == tmp_path / "here"


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("-m hydra/launcher=joblib", "executor=ray"),
        ("-m hydra/sweeper=optuna", "executor=ray"),
        ("repeats=range(1,3)", "add -m"),
        ("-m repeats=interval(1,3)", "sweeper plug-in"),
        ("-m select.seed=range(1000000000)", "more than 256"),
        ("repeats=${nothing}", "nothing"),
        ("~repeat", "Did you mean repeats"),
        ("--config-name missing", "no config `missing`"),
    ],
)
def test_refusals_name_the_cause(words, cause):
    with pytest.raises(SetupError, match=cause):
        invocation(*words.split())


def test_a_launcher_in_a_file_is_refused(tmp_path):
    text = "# @package _global_\ndefaults: [override /hydra/launcher: submitit_slurm]"
    write_files(tmp_path, {"experiments/big.yaml": text})
    with pytest.raises(SetupError, match="executor=ray"):
        invocation("experiment=big")


@pytest.mark.parametrize(
    "words",
    [
        ["model=openai/x", "repeats=${select.seed}", "select.seed=2", "only=[1234e56]", "environment.runtime=3.10"],
        ["harness=claude-code", "model=claude-sonnet", 'environment.test=make "${T:-x}"', "model.label=é 4.10"],
        ["experiment=demo", "harness=command", "harness.run=echo ${HOME}", r"model.label=\${x}"],
    ],
)
def test_the_saved_config_gives_the_same_run(tmp_path, words):
    first = invocation(*words)
    first.save_config(tmp_path / "out")
    again = config("--config-dir", "out/.hydra", "--config-name", "config")
    assert again.as_stored() == first.config.as_stored()


def test_the_saved_config_holds_no_secret(tmp_path, monkeypatch):
    monkeypatch.setenv("DEPLOY_TOKEN", "token-from-a-variable")
    words = ["repo=https://me:hunter2pass@example.invalid/a.git", "tracking.uri=postgresql://me:db-pass@db/runs"]
    invocation(*words, "model.label=${oc.env:DEPLOY_TOKEN}", "gates.a=x token-from-a-variable").save_config(tmp_path)
    saved = "".join(file.read_text() for file in (tmp_path / ".hydra").iterdir())
    assert "example.invalid/a.git" in saved
    for secret in ("hunter2pass", "db-pass", "token-from-a-variable"):
        assert secret not in saved
