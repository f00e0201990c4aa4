import pickle

import pytest
from support.provider import APIS
from support.provider_formats import Turn
from support.provider_trials import STATEMENT, Trial, tree_of

from runner.errors import SetupError
from runner.harnesses.oneshot import OneShot
from runner.harnesses.retrieval import relevant_files

EDIT = "answer.txt\n<<<<<<< SEARCH\nold\n=======\nright\n>>>>>>> REPLACE"


@pytest.mark.parametrize("api", APIS)
def test_a_reply_becomes_a_patch_and_is_not_paid_for_again(provider, shared_home, api):
    provider.say(EDIT)
    trial = Trial(shared_home, None, provider.model(api))
    first = trial.run(OneShot())
    assert trial.files == {"answer.txt": b"right\n"}
    assert [step.role for step in first.transcript] == ["system", "user", "assistant"]
    assert STATEMENT in first.transcript[1].text
    assert '<file path="answer.txt">\nold\n</file>' in first.transcript[1].text
    assert trial.run(OneShot()).patch == first.patch
    assert len(provider.served) == 1


@pytest.mark.parametrize("api", APIS)
def test_an_empty_reply_is_an_empty_patch(provider, shared_home, api):
    provider.say("")
    submission = Trial(shared_home, None, provider.model(api)).run(OneShot())
    assert submission.patch == b""
    assert submission.rejection is None


@pytest.mark.parametrize("api", APIS)
def test_a_reply_cut_at_the_output_limit_says_so(provider, shared_home, api):
    provider.say(Turn(EDIT[:-20], truncated=True))
    submission = Trial(shared_home, None, provider.model(api)).run(OneShot())
    assert submission.stopped_by == "output_tokens"
    assert submission.rejection == "the reply ends inside a SEARCH block"


def test_the_prompt_digests_of_stored_runs_still_hold(provider, shared_home):
    assert Trial(shared_home, None, provider.model()).run(OneShot()).prompt_digest == "0a196f483b3d59ef1c5df697"


def test_templates_and_instructions_travel_with_the_harness(provider, shared_home, tmp_path):
    (tmp_path / "prompt.md").write_bytes(b"\xef\xbb\xbfDo: {{ statement }}\r\n{{ instructions }}\r\n")
    (tmp_path / "terse.md").write_bytes(b"\xef\xbb\xbfBe {{ terse }}.\r\n")
    harness = pickle.dumps(OneShot(prompt=tmp_path / "prompt.md", instructions=tmp_path / "terse.md"))
    for file in tmp_path.glob("*.md"):
        file.unlink()
    trial = Trial(shared_home, None, provider.model(), {"AGENTS.md": b"Be wordy.\n"})
    submission = trial.run(pickle.loads(harness))
    assert submission.transcript[1].text == f"Do: {STATEMENT}\nBe {{{{ terse }}}}."
    usual = trial.run(OneShot())
    assert "<repository_instructions>\nBe wordy." in usual.transcript[1].text
    assert submission.prompt_digest != usual.prompt_digest


@pytest.mark.parametrize(
    ("key", "content", "cause"),
    [
        ("prompt", "{{ task }}", "'task' is undefined"),
        ("prompt", "{% if %}", "not a working template"),
        ("prompt", "Fix it.", "never shows the task"),
        ("system_prompt", None, "Cannot read"),
        ("instructions", None, "no file or folder"),
    ],
)
def test_a_bad_file_is_refused_when_the_harness_is_built(tmp_path, key, content, cause):
    if content:
        (tmp_path / "given.md").write_text(content)
    with pytest.raises(SetupError, match=cause):
        OneShot(**{key: tmp_path / "given.md"})


def test_the_likeliest_files_are_shown_within_the_budget(shared_home):
    filler = "".join(f"value_{number} = {number}\n" for number in range(100)).encode()
    files = {f"src/other{number}.py": filler for number in range(30)} | {
        "src/money.py": filler + b"def refund_total(): ...\n",
        "tests/test_money.py": b"refund_total()\n" * 9,
        "refund_total.png": b"\0refund_total",
        "uv.lock": b"refund_total",
    }
    shown = relevant_files(tree_of(shared_home, files), "refund_total drops the sign", 1000)
    assert list(shown)[:2] == ["src/money.py", "tests/test_money.py"]
    assert not {"refund_total.png", "uv.lock"} & shown.keys()
    assert sum(map(len, shown.values())) <= 3500


def test_a_file_larger_than_the_budget_is_shown_where_it_matters(shared_home):
    filler = b"pass\n" * 5000
    shown = relevant_files(
        tree_of(shared_home, {"big.py": filler + b"def refund(): ...\n" + filler}), "Mend refund", 200
    )
    assert "def refund(): ..." in shown["big.py"]
    assert len(shown["big.py"]) <= 700
