import re

import pytest
from support.history import History

from runner.tasks.sources.commits import task_id

SUITE = """import unittest
import sums

class Sums(unittest.TestCase):
    def test_add(self):
        self.assertEqual(sums.add(1, 2), 3)
"""
ODD_IDS = """import datetime
import os
import pytest
import sums

@pytest.mark.parametrize("text", ["a b", "É [x]::y", " PASSED", os.urandom(4).hex(), str(datetime.date.today())])
def test_length(text):
    assert sums.length(text) == len(text)
"""
NEEDS_A_PACKAGE = "def test_new():\n    __import__('pytest').importorskip('absent')\n"
IMPORTS_A_NEW_NAME = "import sums\nfrom sums import TWO\n\ndef test_two():\n    assert TWO == 2\n"
GENERATED = """import pytest
import sums

@pytest.mark.parametrize("name", ["z", *getattr(sums, "NAMES", [])])
def test_name(name):
    assert name.islower()
"""


def check(call):
    return f"import sums\n\ndef test_it():\n    assert sums.{call}\n"


def add(function):
    return ("def add", f"{function}\ndef add")


@pytest.fixture(scope="module")
def mined(product, tmp_path_factory):
    history = History(tmp_path_factory.mktemp("repos") / "sums")
    history.commit("Start", {"sums.py": "def add(a, b): return a + b\ndef length(text): return 0\n", "tests.py": SUITE})
    commits = {
        "odd ids": {"sums.py": ("return 0", "return len(text)"), "test_length.py": ODD_IDS},
        "refactor": {"sums.py": ("a + b", "b + a"), "test_zero.py": check("add(0, 0) == 0")},
        "red": {"sums.py": add("def half(n): return n"), "test_half.py": check("half(4) == 2")},
        "data": {
            "sums.py": add("UNIT = 'm'"),
            "test_unit.py": check("UNIT == open('testdata/unit').read()"),
            "testdata/unit": "m",
        },
        "data only": {"sums.py": ("'m'", "'km'"), "testdata/unit": "km"},
        "generated": {"sums.py": add("NAMES = ['a']"), "test_names.py": GENERATED},
        "skipped": {"sums.py": add("x = 1"), "test_zero.py": ("\ndef", f"\n{NEEDS_A_PACKAGE}def")},
        "new import": {"sums.py": add("TWO = 2"), "tests.py": ("import sums\n", IMPORTS_A_NEW_NAME)},
        "breaks": {"sums.py": ("b + a", "b * a"), "test_product.py": check("add(2, 3) == 6")},
    }
    ids = {name: history.commit(f"Change sums: {name}", edits) for name, edits in commits.items()}
    tasks, dropped = product.mine(history.path)
    return history, {name: tasks.get(commit) or dropped[commit] for name, commit in ids.items()}


def test_each_candidate_is_a_task_or_has_its_reason(mined):
    assert {name: row.get("reason") for name, row in mined[1].items()} == {
        "odd ids": None,
        "refactor": "passes_before",
        "red": "fails_with_fix",
        "data": None,
        "data only": None,
        "generated": "passes_before",
        "skipped": "skipped",
        "new import": None,
        "breaks": "breaks_tests",
    }


def test_ids_are_whole_and_unstable_ones_are_left_out(mined):
    task = mined[1]["odd ids"]
    assert task["fail_to_pass"] == [
        f"test_length.py::test_length[{text}]" for text in ("a b", r"\xc9 [x]::y", " PASSED")
    ]
    assert task["pass_to_pass"] == ["tests.py::Sums::test_add"]


def test_a_suite_whose_ids_vary_is_not_graded_in_one_run(mined):
    assert mined[1]["data"]["target_files"] == ["test_unit.py"]


def test_old_tests_in_a_file_that_did_not_load_are_required_but_are_not_targets(mined):
    task = mined[1]["new import"]
    assert task["fail_to_pass"] == ["tests.py::test_two"]
    assert "tests.py::Sums::test_add" in task["pass_to_pass"]


def test_a_change_to_test_data_alone_finds_its_tests(mined):
    assert mined[1]["data only"]["fail_to_pass"] == ["test_unit.py::test_it"]


def test_controls_and_a_run_from_inside_the_repository(product, mined):
    outcome = product("experiment=controls", cwd=mined[0].path)
    summaries = [outcome.document(f"{name}/summary") for name in ("1-reference", "2-noop")]
    assert [(summary["pass_rate"], summary["no_patch_rate"]) for summary in summaries] == [(1, 0), (0, 1)]
    assert mined[0].git("status", "--porcelain", "--ignored") == b""


def test_a_refresh_validates_what_is_new_and_what_the_machine_may_have_lost(product, mined):
    history, rows = mined
    new = history.commit("Add one()", {"sums.py": add("def one(): return 1"), "test_one.py": check("one() == 1")})
    log = (product("mine", f"repo={history.path}").out / "ownbench.log").read_text()
    validated = set(re.findall(r"Validating (\w+): started", log))
    assert validated == set(map(task_id, [new, rows["red"]["commit"], rows["skipped"]["commit"]]))


def test_few_tasks_come_with_the_log_and_the_setting_that_helps(product, tmp_path):
    history = History(tmp_path / "repo")
    history.commit("Start", {"sums.py": "def add(): pass\n"})
    history.commit("Fix", {"sums.py": add("x = 1"), "test_x.py": "import not_installed_anywhere\n"})
    outcome = product("mine", f"repo={history.path}")
    for part in ("0 validated tasks", "1 fails_with_fix", "not_installed_anywhere", "environment.packages"):
        assert part in outcome.output
