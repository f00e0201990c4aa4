"""A file that the uncontained sandbox can reach says what one test does on each run: Pass, Fail, Hang or eXit."""

import pytest
from support.history import History

COUNTED = """
import os, pathlib, time

def test_now_and_then():
    plan = pathlib.Path({plan!r})
    marks = plan.read_text()
    plan.write_text(marks[1:] or marks)
    if marks[0] == "H":
        time.sleep(600)
    if marks[0] == "X":
        os._exit(0)
    assert marks[0] == "P"
"""
RIGHT, WRONG = {"light.py": ("red", "green")}, {"light.py": ("red", "amber")}


@pytest.fixture(scope="module")
def grade(product, tmp_path_factory):
    plan = tmp_path_factory.mktemp("plan") / "marks"
    history = History(plan.parent / "repo")
    base = history.commit("Start", {"light.py": "COLOUR = 'red'\n", "test_other.py": COUNTED.format(plan=str(plan))})
    test = "from light import COLOUR\n\ndef test_green():\n    assert COLOUR == 'green'\n"
    fix = history.commit("Turn the light green", RIGHT | {"test_light.py": test})
    plan.write_text("P")
    assert len(product.mine(history.path, "sandbox=local")[0][fix]["pass_to_pass"]) == 1

    def run(edits, marks, *keys):
        plan.write_text(marks)
        patches = {"": history.patch(base, edits)}
        return product.grade(history.path, fix, patches, "sandbox=local", "reuse_verdicts=false", *keys)[""]

    return run


@pytest.mark.parametrize("marks", ["FP", "FFFFPFP", "F"])
def test_an_unrelated_test_that_comes_and_goes_costs_the_patch_nothing(grade, marks):
    trial = grade(RIGHT, marks)
    assert trial["outcome"] == "pass"
    assert trial["flaky_tests"] == ["test_other.py::test_now_and_then"]


def test_a_target_test_is_not_run_again_into_a_pass(grade):
    assert grade(WRONG, "P")["reason"] == "target_tests"


@pytest.mark.parametrize("control", ["HFFH", "XFFX"])
def test_a_control_run_that_is_cut_short_does_not_excuse_a_regression(grade, control):
    trial = grade(RIGHT, "FFFF" + control, "limits.test_seconds=4")
    assert trial["outcome"] == "error"
    assert "the patch cannot be judged" in trial["detail"]
