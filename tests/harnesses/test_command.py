import json

import pytest
from support.provider import KEY, Refusal
from support.provider_trials import STATEMENT, Trial, tree_of

from runner.config.schema.model import ModelSettings
from runner.errors import InfrastructureError, SetupError
from runner.harnesses.command import Command
from runner.harnesses.installing import project_copy
from runner.sandbox.local import LocalSandbox

PRELUDE = """#!/usr/bin/env python3
import json, os, socket, sys, time, urllib.request
def call(text="hello", **extra):
    body = {"model": os.environ["RUNNER_MODEL"], "messages": [{"role": "user", "content": text}], **extra}
    headers = {"Authorization": "Bearer " + os.environ["OPENAI_API_KEY"]}
    url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
    try:
        return urllib.request.urlopen(urllib.request.Request(url, json.dumps(body).encode(), headers)).read().decode()
    except OSError as error:
        return str(error)
def leave(value):
    with open("answer.txt", "w") as file:
        file.write(str(value))
"""


@pytest.fixture
def script(tmp_path):
    def written(source, **settings):
        (tmp_path / "my agent").write_text(PRELUDE + source)
        return Command(script=tmp_path / "my agent", **settings)

    return written


def test_a_script_reaches_the_gateway_and_not_the_provider(provider, shared_home, sandbox, script):
    provider.say("é" * 300_000)
    source = f"""
from concurrent.futures import ThreadPoolExecutor
prompt = open(os.environ["RUNNER_PROMPT_FILE"]).read()
replies = list(ThreadPoolExecutor(4).map(lambda n: call(prompt + "x" * 200_000, stream=n % 2 == 0), range(4)))
direct = socket.socket().connect_ex(("127.0.0.1", {provider.server_port})) == 0
sizes = [reply.count("é") + reply.count("u00e9") for reply in replies]
leave(json.dumps(dict(sizes=sizes, direct=direct, has_key={KEY!r} in str(os.environ), args=sys.argv[1:])))
open("notes.log", "w").write("scratch")
print("bye")
"""
    trial = Trial(shared_home, sandbox, provider.model())
    submission = trial.run(script(source, args=["a b"], litter=["*.log"]))
    assert list(trial.files) == ["answer.txt"]
    seen = json.loads(trial.files["answer.txt"])
    assert seen["sizes"] == [300_000] * 4
    assert not seen["direct"]
    assert not seen["has_key"]
    assert seen["args"] == ["a b"]
    assert sorted(call.usage.total for call in trial.ledger.calls) == [usage.total for usage in provider.counted]
    assert STATEMENT in submission.transcript[0].text
    assert submission.transcript[-1].text == "bye"


def test_the_uncontained_sandbox_has_a_gateway_too(provider, shared_home, script):
    trial = Trial(shared_home, LocalSandbox(), provider.model())
    trial.run(script("leave('done' in call())"))
    assert trial.files == {"answer.txt": b"True"}


@pytest.mark.parametrize(
    ("limits", "then"), [({"steps": 2}, "while True: call()"), ({"trial_seconds": 3}, "time.sleep(600)")]
)
def test_at_a_limit_the_program_is_stopped_and_its_work_kept(provider, shared_home, sandbox, script, limits, then):
    trial = Trial(shared_home, sandbox, provider.model(), **limits)
    assert [trial.run(script(f"leave('right')\n{then}")).stopped_by] == list(limits)
    assert trial.files == {"answer.txt": b"right"}


def test_an_outage_that_the_program_swallows_leaves_the_trial_unscored(provider, shared_home, bwrap, script):
    provider.faults = [Refusal(503)] * 2
    with pytest.raises(InfrastructureError, match="503"):
        Trial(shared_home, bwrap, provider.model(retries=1)).run(script("leave(call())"))


@pytest.mark.parametrize(
    ("source", "kind", "cause"),
    [
        ("import no_such_module", InfrastructureError, "no_such_module"),
        ("call(model='another')", InfrastructureError, r"model\.also"),
        ("sys.exit(127)", SetupError, "status 127"),
    ],
)
def test_a_program_that_never_reached_the_model_is_not_scored(
    provider, shared_home, bwrap, script, source, kind, cause
):
    with pytest.raises(kind, match=cause):
        Trial(shared_home, bwrap, provider.model()).run(script(source))


def test_a_script_saved_on_windows_runs_and_instructions_stay_out_of_the_diff(provider, shared_home, bwrap, tmp_path):
    (tmp_path / "agent.sh").write_bytes(b"\xef\xbb\xbf#!/bin/sh\r\ncat AGENTS.md sub/AGENTS.md >answer.txt\r\n")
    (tmp_path / "rules/sub").mkdir(parents=True)
    (tmp_path / "rules/AGENTS.md").write_text("one\n")
    (tmp_path / "rules/sub/AGENTS.md").write_text("two\n")
    trial = Trial(shared_home, bwrap, provider.model(), {"AGENTS.md": b"theirs\n"})
    trial.run(Command(script=tmp_path / "agent.sh", instructions=tmp_path / "rules"))
    assert trial.files == {"AGENTS.md": b"theirs\n", "answer.txt": b"one\ntwo\n"}


def test_a_program_is_installed_once_and_its_version_recorded(provider, shared_home, sandbox):
    install = 'echo "$VERSION" >"$OWNBENCH_ENV/lock"; date +%s%N >"$OWNBENCH_ENV/when"'
    harness = Command(program="mine", install=install, version="1.10", run='cp "$RUNNER_PROGRAM/when" answer.txt')
    first, second = (Trial(shared_home, sandbox, provider.model()).run(harness) for _ in range(2))
    assert first.patch
    assert second.patch == first.patch
    assert first.harness_version.startswith("mine 1.10 (")


@pytest.mark.parametrize(
    ("install", "cause"),
    [
        ("echo no such version; false", "(?s)Cannot install.*no such version"),
        ("printf '1\\nmy-lib==9\\n' >\"$OWNBENCH_ENV/lock\"", "my-lib==9, a release of the project under test"),
    ],
)
def test_an_install_that_fails_or_brings_the_answer_is_refused(provider, shared_home, bwrap, install, cause):
    trial = Trial(shared_home, bwrap, provider.model(), {"pyproject.toml": b'[project]\nname = "My_Lib"\n'})
    with pytest.raises(SetupError, match=cause):
        trial.run(Command(install=install, run="true"))


@pytest.mark.parametrize(
    ("path", "manifest"),
    [
        ("pyproject.toml", b'[[tool.uv.index]]\nname = "mirror"\n[project]\nname = "my.lib"\n'),
        ("pyproject.toml", b'[tool.poetry]\nname = "my-lib"\n'),
        ("setup.cfg", b"[metadata]\nname = my_lib\n"),
        ("setup.py", b'setup(name="my-lib", version="1")'),
        ("setup.py", b'NAME = "my-lib"\nprint "old"\nsetup(\n    name=NAME)'),
        ("package.json", b'{"author": {"name": "mirror"}, "name": "my-lib"}'),
    ],
)
def test_a_release_of_the_project_is_found_however_its_manifest_is_laid_out(shared_home, path, manifest):
    assert project_copy("1\nmirror==1\nmy-lib==9\n", tree_of(shared_home, {path: manifest})) == "my-lib==9"


@pytest.mark.parametrize(("settings", "cause"), [({}, "needs harness.script"), ({"script": "absent.sh"}, "absent.sh")])
def test_a_missing_script_is_refused_when_the_harness_is_built(settings, cause):
    with pytest.raises(SetupError, match=cause):
        Command(**settings)


def test_a_program_speaks_only_to_providers_with_one_of_its_apis():
    harness = Command(run="true", apis=["messages"])
    spoken = [harness.speaks_to(ModelSettings(id=f"{provider}/m")) for provider in ("anthropic", "ollama", "openai")]
    assert spoken == [True, True, False]
