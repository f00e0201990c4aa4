import json
import subprocess
import tomllib

import pytest
from support import counter
from support.folders import SOLVED, write_tasks
from support.history import History

from runner.sandbox.engine import api

TEST = """import pytest, sums

@pytest.mark.parametrize("text", ["a  b", 'é "q" - x'])
def test_length(text):
    assert sums.length(text) == len(text)
"""


@pytest.fixture(scope="module")
def sums(tmp_path_factory):
    history = History(tmp_path_factory.mktemp("repos") / "sums")
    old = "import sums\n\ndef test_one():\n    assert sums.ONE == 1\n"
    history.commit("Start", {"sums.py": "ONE = 1\ndef length(text): return 0\n", "test_one.py": old})
    history.commit(
        "Measure the length of a text", {"sums.py": ("return 0", "return len(text)"), "test_length.py": TEST}
    )
    return history


def in_image(image, script):
    command = ["docker", "run", "--rm", "-i", "--network=none", image, "bash"]
    return subprocess.run(command, input=script, capture_output=True, text=True).stdout


def test_instances_go_out_and_come_back(product, sums, tmp_path):
    exported = product("export", f"repo={sums.path}")
    (row,) = exported.rows("instances")
    assert "test_length.py" in row["test_patch"]
    assert "test_length.py" not in row["patch"]
    assert "image" not in row
    first = json.loads(row["FAIL_TO_PASS"])[1:]
    rows = [
        row | {"instance_id": "team__sums-1", "FAIL_TO_PASS": first},
        row | {"instance_id": "team__sums-2", "base_commit": "0" * 40},
        row | {"instance_id": "team__sums-3", "patch": row["patch"].replace("return 0", "return 7")},
    ]
    (tmp_path / "set.json").write_text(json.dumps(rows), encoding="utf-8-sig")
    run = product("tasks=swebench", f"tasks.path={tmp_path}/set.json", f"repo={sums.path}", "repeats=1")
    (task,) = run.rows("tasks")
    assert task["id"] == "team__sums-1"
    assert task["statement"] == row["problem_statement"]
    assert task["fail_to_pass"] == first
    assert task["target_files"] == []  # so small a suite runs as one
    assert [trial["outcome"] for trial in run.rows("trials")] == ["pass"]
    assert [dropped["reason"] for dropped in run.rows("dropped")] == ["no_commit", "solution_rejected"]


def test_an_instances_test_patch_is_held_out_even_where_it_edits_source(product, sums, tmp_path):
    base = sums.git("rev-parse", "HEAD^").decode().strip()
    fix = sums.patch(base, {"sums.py": ("return 0", "return len(text)")})
    test = "import sums, words\n\ndef test_length():\n    assert sums.length(words.TWO) == 2\n"
    tests = sums.patch(base, {"words.py": "TWO = 'ab'\n", "test_length.py": test})
    row = {"instance_id": "sums-1", "base_commit": base, "problem_statement": "Measure a text."}
    (tmp_path / "set.json").write_text(json.dumps([row | {"patch": fix.decode(), "test_patch": tests.decode()}]))
    trials = product.grade(sums.path, "sums-1", {"right": fix}, "tasks=swebench", f"tasks.path={tmp_path}/set.json")
    assert trials["right"]["outcome"] == "pass"


def test_an_instances_image_grades_by_itself_and_holds_no_answer(docker_product, sums):
    (row,) = docker_product("export", f"repo={sums.path}").rows("instances")
    try:
        assert "1 passed" in in_image(row["image"], "cd /testbed; pytest -q")
        assert in_image(row["image"], "grep -rlF 'sums.length(' /sandbox /tmp; git rev-list --all | wc -l") == "1\n"
        tests = [*json.loads(row["FAIL_TO_PASS"]), *json.loads(row["PASS_TO_PASS"])]
        for change, statuses in (
            ("sed -i 's/return 0/return len(text)/' sums.py", ["PASSED", "PASSED", "PASSED"]),
            (
                "sed -i 's/return 0/return len(text)/; s/= 1/= 2/' sums.py; rm test_one.py",
                ["PASSED", "PASSED", "FAILED"],
            ),
            ("echo 'import sums; sums.length = len' >conftest.py", ["FAILED", "FAILED", "PASSED"]),
        ):
            printed = in_image(row["image"], f"cd /testbed; {change}\n{row['eval_script']}").splitlines()
            assert printed[-3:] == [f"{status} {test}" for status, test in zip(statuses, tests, strict=True)]
    finally:
        api().remove_image(row["image"])


def test_a_harbor_task_rewards_its_solution_alone(docker_product, tmp_path):
    exported = docker_product("export", "export.format=harbor", *write_tasks(tmp_path / "tasks", 1, SOLVED))
    folder = exported.out / "tasks/light-1"
    environment = tomllib.loads((folder / "task.toml").read_text())["environment"]
    assert environment["network_mode"] == "no-network"
    assert (folder / "instruction.md").read_text() == "Turn the light green.\n"
    archive = subprocess.check_output("tar -c tests solution | base64", shell=True, cwd=folder, text=True)
    upload = f"mkdir -p /logs/verifier; base64 -d <<END | tar -xC /\n{archive}END\n"
    grade = "bash /tests/test.sh >/dev/null; cat /logs/verifier/reward.txt\n"
    try:
        assert in_image(environment["docker_image"], f"{upload}{grade}bash /solution/solve.sh\n{grade}") == "0\n1\n"
    finally:
        api().remove_image(environment["docker_image"])


def test_a_split_puts_each_task_on_one_side_and_is_not_mixed_with_another(product, tmp_path):
    words = ["export", f"repo={counter.write_history(tmp_path / 'counter', 4).path}", *counter.SETTINGS]
    split = product(*words, "export.evaluation_share=0.5")
    sides = [[row["instance_id"] for row in split.rows(f"{side}/instances")] for side in ("training", "evaluation")]
    assert all(sides)
    assert len({*sides[0], *sides[1]}) == len(sides[0]) + len(sides[1]) == 4
    assert product(*words, out=split.out).status == 2
    assert "sandbox=docker" in product(*words, "export.format=harbor").output


@pytest.mark.parametrize(
    ("content", "cause"),
    [('{"instance_id": "a"}', "needs base_commit"), ("[{", "not valid JSON"), ("", "JSON objects")],
)
def test_a_bad_file_of_instances_is_named(product, tmp_path, content, cause):
    (tmp_path / "set.jsonl").write_text(content)
    refused = product("tasks=swebench", f"tasks.path={tmp_path}/set.jsonl")
    assert refused.status == 2
    assert cause in refused.output
