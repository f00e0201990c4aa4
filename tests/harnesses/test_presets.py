"""The real programs, from their makers' packages, driven by a scripted provider.

Two are tried by default. OWNBENCH_TEST_PRESETS=all tries each with every API that it speaks, in both sandboxes.
"""

import json
import os
import shutil

import pytest
from support.needs import need
from support.provider_formats import Turn
from support.provider_trials import CONF, STATEMENT, Trial, preset

PRESETS = sorted(path.stem for path in CONF.glob("harness/*.yaml") if "install:" in path.read_text())
USUAL = [("claude-code", "messages", "bwrap"), ("codex", "responses", "bwrap")]
EVERY = [(name, api, box) for name in PRESETS for api in preset(name).apis for box in ("bwrap", "docker")]
MODELS = {"chat": "scripted", "responses": "gpt-6.2-sol", "messages": "claude-sonnet-5-6", "gemini": "gemini-3.8-flash"}
# It works only if the program's shell has the task's environment on its PATH.
FIX = "echo $PATH | grep -q /env/bin && echo right >answer.txt"
SHELLS = {
    "Bash": {"command": FIX},
    "bash": {"command": FIX, "description": "Fix it"},
    "run_shell_command": {"command": FIX},
    "exec": f"await tools.exec_command({json.dumps({'cmd': FIX})})",
    "exec_command": {"cmd": FIX},
}


def play(name):
    def script(request):
        sent = json.dumps(request)
        if name == "aider":
            whole_file = "answer.txt\n```\nright\n```\n"
            edit = "answer.txt\n```\n<<<<<<< SEARCH\nold\n=======\nright\n>>>>>>> REPLACE\n```\n"
            return Turn(edit if "SEARCH/REPLACE" in sent else whole_file)
        if name == "opencode" and "Found 1 match" not in sent:
            return Turn("Searching.", "grep", {"pattern": "^old"})
        tool = next((tool for tool in SHELLS if f'"name": "{tool}"' in sent), None)
        if tool and "echo right" not in sent:
            return Turn("Fixing it.", tool, SHELLS[tool])
        if name == "mini-swe-agent":
            return Turn("Done.", tool, {"command": "echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT"})
        return Turn("Done.")

    return script


@pytest.mark.parametrize(("name", "api", "box"), EVERY if os.environ.get("OWNBENCH_TEST_PRESETS") == "all" else USUAL)
def test_the_program_fixes_a_task_and_the_ledger_equals_the_providers_count(
    provider, shared_home, request, tmp_path, name, api, box
):
    (tmp_path / "rules.md").write_text("Prefer marmalade.\n")
    harness = preset(name, instructions=tmp_path / "rules.md")
    need(harness.node is None or box == "docker" or shutil.which("npm"), "npm is not installed")
    provider.script = play(name)
    trial = Trial(
        shared_home, request.getfixturevalue(box), provider.model(api, MODELS[api]), steps=8, trial_seconds=300
    )
    submission = trial.run(harness)
    log = submission.transcript[-1]
    assert trial.files == {"answer.txt": b"right\n"}, log.text
    assert submission.stopped_by is None, log.text
    assert log.name == "exit status 0", log.text
    assert "gateway:" not in log.text
    assert sorted((call.usage for call in trial.ledger.calls), key=lambda usage: usage.total) == provider.counted
    assert submission.harness_version.startswith(f"{name} {harness.version} ")
    said = "".join(step.text for step in submission.transcript[:-1])
    assert STATEMENT in said
    assert "marmalade" in said
