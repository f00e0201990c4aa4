"""Flakiness is scripted by a counter in a file that the uncontained sandbox can reach."""

import pytest
from support.history import History

COUNTED = """
import pathlib

def test_now_and_then():
    plan = pathlib.Path({plan!r})
    marks = plan.read_text()
    plan.write_text(marks[1:] or marks)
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

    def run(edits, marks):
        plan.write_text(marks)
        patches = {"": history.patch(base, edits)}
        return product.grade(history.path, fix, patches, "sandbox=local", "reuse_verdicts=false")[""]

    return run


@pytest.mark.parametrize("marks", ["FP", "FFFFPFP", "F"])
def test_an_unrelated_test_that_comes_and_goes_costs_the_patch_nothing(grade, marks):
    trial = grade(RIGHT, marks)
    assert (trial["outcome"], trial["flaky_tests"]) == ("pass", ["test_other.py::test_now_and_then"])


def test_a_target_test_is_not_run_again_into_a_pass(grade):
    assert grade(WRONG, "P")["reason"] == "target_tests"
