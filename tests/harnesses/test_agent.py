import pytest
from support.provider import APIS, RecordingLedger, Refusal
from support.provider_formats import Turn
from support.provider_trials import Trial

from runner.errors import InfrastructureError
from runner.harnesses.agent import Agent


def shell(command):
    return Turn("Running it.", "shell", {"command": command})


def edit(path, old, new):
    return Turn("", "edit", {"path": path, "old": old, "new": new})


def tool_results(submission):
    return [step.text for step in submission.transcript if step.role == "tool"]


@pytest.mark.parametrize("api", APIS)
def test_it_reads_edits_and_stops(provider, shared_home, bwrap, api):
    provider.say(shell("cat answer.txt; exit 3"), edit("answer.txt", "old", "right"), "Done.")
    trial = Trial(shared_home, bwrap, provider.model(api))
    submission = trial.run(Agent())
    assert trial.files == {"answer.txt": b"right\n"}
    assert submission.stopped_by is None
    assert r"old\n[exit status 3]" in str(provider.served[1])
    assert [call.usage for call in trial.ledger.calls] == provider.counted
    assert ("cache_control" in str(provider.served[0])) == (api == "messages")


def test_the_models_mistakes_are_answered(provider, shared_home, sandbox, tmp_path):
    (tmp_path / "rules.md").write_text("Use tabs.\n")
    provider.say(
        Turn("", "browse", {}),
        Turn("", "shell", {"cmd": "ls"}),
        edit("answer.txt", "absent", "x"),
        edit("missing.txt", "old", "x"),
        edit("/usr/x", "", "x"),
        shell("cat AGENTS.md; echo more >>AGENTS.md; sleep 60"),
        shell("yes | head -c 100000"),
        "",
        edit("-new folder/é.txt", "", "made\n"),
        "Done.",
    )
    trial = Trial(shared_home, sandbox, provider.model())
    answers = tool_results(trial.run(Agent(command_seconds=2, instructions=tmp_path / "rules.md")))
    expected = ["no tool", "command Field required", "not in the file", "no such file", "Nothing was changed"]
    expected += ["Use tabs.\n[stopped at the limit on time]", "bytes left out", "Wrote"]
    for cause, answer in zip(expected, answers, strict=True):
        assert cause in answer
    assert trial.files == {"answer.txt": b"old\n", "-new folder/é.txt": b"made\n"}
    assert "Use tabs." in str(provider.served[0])


@pytest.mark.parametrize(
    ("limits", "faults", "stopped_by"),
    [
        ({"steps": 1}, [], "steps"),
        ({"trial_seconds": 3}, [], "trial_seconds"),
        ({}, [None, Refusal(400, "context_length_exceeded")], "context_window"),
    ],
)
def test_at_a_limit_what_it_left_is_kept(provider, shared_home, bwrap, limits, faults, stopped_by):
    provider.say(shell("echo right >answer.txt" + ("; sleep 60" if "trial_seconds" in limits else "")))
    provider.faults = list(faults)
    trial = Trial(shared_home, bwrap, provider.model(), **limits)
    assert trial.run(Agent()).stopped_by == stopped_by
    assert trial.files == {"answer.txt": b"right\n"}


@pytest.mark.parametrize("api", APIS)
def test_a_resumed_attempt_rebuilds_its_files_and_pays_only_for_what_is_new(provider, shared_home, bwrap, api):
    provider.say(shell("echo one >>answer.txt; date +%N"), shell("echo two >>answer.txt"), "Done.")
    provider.faults = [None, Refusal(500)]
    trial = Trial(shared_home, bwrap, provider.model(api, retries=0))
    with pytest.raises(InfrastructureError):
        trial.run(Agent())
    trial.ledger = RecordingLedger(trial.ledger.calls)
    trial.run(Agent())
    assert trial.files == {"answer.txt": b"old\none\ntwo\n"}
    assert len(provider.served) == 3
    assert len(trial.ledger.calls) == 3
