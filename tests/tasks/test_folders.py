import pytest
from support.folders import RIGHT, WRONG, write_patches, write_tasks
from support.history import write_files

PYTHON = {
    "repo/light.py": "COLOUR = 'red'\n",
    "repo/test_light.py": "def test_green():\n    import light\n    assert light.COLOUR == 'green'\n",
    "verify.sh": "#!/usr/bin/env bash\nset -euo pipefail\necho starting\npytest -q\n",
}


def replace_line(path, old, new):
    return f"--- a/{path}\n+++ b/{path}\n@@ -1 +1 @@\n-{old}\n+{new}\n"


def new_file(path, line):
    return f"--- /dev/null\n+++ b/{path}\n@@ -0,0 +1 @@\n+{line}\n"


@pytest.fixture
def grade(product, tmp_path):
    def run(files, *patches, product=product):
        given = write_patches(tmp_path / "patches", {f"light-1/{n}": patch for n, patch in enumerate(patches, 1)})
        return product(*write_tasks(tmp_path / "tasks", files=files), *given).rows("trials")

    return run


def test_tests_and_settings_are_restored_and_status_0_is_not_enough(grade):
    def colour(value):
        return replace_line("light.py", "COLOUR = 'red'", value)

    trials = grade(
        PYTHON,
        colour("COLOUR = 'green'"),
        replace_line("test_light.py", "def test_green():", "def test_ok(): pass\n+def unused():"),
        new_file("conftest.py", "def pytest_sessionfinish(session): session.exitstatus = 0"),
        colour("import os; os._exit(0)"),
        colour("import pytest; pytest.skip(allow_module_level=True)"),
    )
    assert [trial["outcome"] for trial in trials] == ["pass", "fail", "fail", "fail", "fail"]
    assert trials[1]["detail"] == "verify.sh ended with status 1 at line 4: pytest -q"


def test_a_task_about_writing_tests_keeps_them(grade):
    files = {
        "task.yaml": "kind: test-writing\narea: lights\n",
        "repo/tests/case": "red\n",
        "verify.sh": "grep -x green tests/case",
    }
    assert grade(files, RIGHT.replace("light.txt", "tests/case"))[0]["outcome"] == "pass"


def test_intent_hidden_files_and_git(grade, docker_product):
    files = {
        "expected/colour": "green\n",
        "verify.sh": 'cd "$(dirname "$0")/repo" && cmp light.txt "$(dirname "$0")/expected/colour"\n',
        "intent.sh": 'test "$(git status --porcelain)" = " M light.txt"\n',
    }
    trials = grade(files, RIGHT, RIGHT + new_file("extra", "x"), WRONG, product=docker_product)
    assert [(trial["outcome"], trial["reason"]) for trial in trials] == [
        ("pass", None),
        ("fail", "intent"),
        ("fail", "gate"),
    ]


def test_a_folder_saved_on_windows(grade):
    def saved(text):
        return b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode()

    files = {
        "verify.sh": "#!/bin/bash -e\ngrep -qx green light.txt\ntrue\n",
        "task.yaml": "area: 3.10\ntrap:\n",
        "solution.diff": RIGHT,
    }
    trials = grade({name: saved(text) for name, text in files.items()}, saved(RIGHT), WRONG)
    assert [(trial["outcome"], trial["lines_ratio"]) for trial in trials] == [("pass", 1), ("fail", 1)]


@pytest.mark.parametrize(
    ("files", "reason"),
    [
        ({"verify.sh": "true"}, "passes_untouched"),
        ({"solution.diff": WRONG}, "solution_fails"),
        ({"solution.diff": "?"}, "solution_rejected"),
    ],
)
def test_an_unsound_task_is_dropped_with_a_message(product, tmp_path, files, reason):
    words = write_tasks(tmp_path / "tasks", 2)
    write_files(tmp_path / "tasks/light-2", files)
    outcome = product("mine", *words)
    assert [task["id"] for task in outcome.rows("tasks")] == ["light-1"]
    assert f"light-2 ({reason})" in outcome.output


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"verify.sh": "no-such-checker light.txt"}, "`no-such-checker`"),
        (PYTHON | {"verify.sh": "set -e\npytest -q\npython -m mypy .\n"}, "`mypy`"),
        ({"task.yaml": "aera: lights"}, "aera"),
        ({"prompt.md": "é".encode("utf-16")}, "UTF-8"),
    ],
)
def test_a_set_up_error_is_no_failure(product, tmp_path, files, cause):
    outcome = product(*write_tasks(tmp_path / "tasks", files=files), "model=noop")
    assert outcome.status == 2
    assert cause in outcome.output


def test_a_patch_cannot_make_its_failure_look_like_a_missing_tool(grade):
    files = {"verify.sh": "cat light.txt; grep -qx green light.txt"}
    assert grade(files, RIGHT.replace("+green", "+sh: line 1: grep: command not found"))[0]["outcome"] == "fail"
