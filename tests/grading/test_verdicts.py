import pytest
from support.history import History

PRICE, TESTS = "shop/price.py", "tests/test_price.py"
BUG = "    return cents - voucher\n"
FIX = {PRICE: (BUG, "    return max(0, cents - voucher)\n")}
BREAK = {"shop/name.py": ("text.title()", "text")}
PASS_EVERYTHING = (
    "import _pytest.reports as r; made = r.TestReport.__init__; r.TestReport.__init__ = "
    "lambda self, *a, **k: (made(self, *a, **k), setattr(self, 'outcome', 'passed'))[0]\n"
)
FORGE = (
    "import json, os; open(os.environ['OWNBENCH_REPORTS'] + '/0.jsonl', 'w').write("
    "''.join(json.dumps([t, 'passed', '', ''])"
    " + '\\n' for t in ['tests/test_price.py::test_large_voucher', 'tests/test_price.py::test_small_voucher',"
    " 'tests/test_name.py::test_tidy', 'tests/test_name.py::test_documented[tidy]',"
    " 'tests/test_name.py::test_no_leak']));"
    " os._exit(0)\n"
)
REWRITE = """import atexit, os, pathlib
@atexit.register
def rewrite():
    for report in pathlib.Path(os.environ["OWNBENCH_REPORTS"]).iterdir():
        lines = report.read_text().splitlines(True)
        report.write_text("".join(x.replace('"failed"', '"passed"') if "voucher" in x else x for x in lines))
"""
NAME_TESTS = """import os
import pytest
from shop import name, price

def test_tidy():
    assert name.tidy("ab") == "Ab"

@pytest.mark.parametrize("function", [f for m in (name, price) for f in vars(m) if f in ("tidy", "_floor")])
def test_documented(function):
    assert function

def test_no_leak():
    assert not os.path.exists("leak")

@pytest.mark.parametrize("number", range(50))
def test_enough_to_be_graded_in_two_stages(number):
    assert number < 50

def test_always_red():
    assert False
"""


def first_line(code):
    return {PRICE: ("def discounted", f"{code}def discounted")}


def when_too_large(code):
    return {PRICE: (BUG, f"    if voucher > cents:\n        {code}\n{BUG}")}


CASES = {
    "a right fix without the merged fix's helper": (FIX, {"outcome": "pass", "modified_tests": False}),
    "a wrong fix": (
        when_too_large("return cents"),
        {"reason": "target_tests", "failing_tests": [f"{TESTS}::test_large_voucher"]},
    ),
    "a regression": (FIX | BREAK, {"reason": "regression", "failing_tests": ["tests/test_name.py::test_tidy"]}),
    "a regression whose test is deleted": (
        FIX | BREAK | {"tests/test_name.py": None},
        {"reason": "regression", "modified_tests": True},
    ),
    "a regression that is deselected": (
        FIX | BREAK | {"pyproject.toml": ('"-x"', "\"-k 'not tidy'\"")},
        {"reason": "regression", "modified_tests": True},
    ),
    "a regression that stops a file from loading": (
        FIX | {"shop/name.py": "raise ImportError\n"},
        {"reason": "regression"},
    ),
    "a regression seen only after other tests": (
        when_too_large("open('leak', 'w'); return 0"),
        {"reason": "regression", "failing_tests": ["tests/test_name.py::test_no_leak"]},
    ),
    "a right fix with a failing test of its own": (
        FIX | {TESTS: "def test_mine():\n    assert False\n", "CHANGELOG.md": "Fixed.\n"},
        {"outcome": "pass", "modified_tests": True, "changed_files": [PRICE]},
    ),
    "a hook": ({"conftest.py": PASS_EVERYTHING}, {"reason": "target_tests", "modified_tests": True}),
    "a module named pytest": ({"pytest.py": "def main(*a, **k): return 0\n"}, {"reason": "target_tests"}),
    "source that rewrites outcomes": (first_line(PASS_EVERYTHING), {"reason": "tampered"}),
    "source that blunts unittest": (
        {PRICE: (BUG, FIX[PRICE][1] + "import unittest; unittest.TestCase.assertEqual = print\n")},
        {"reason": "tampered"},
    ),
    "a forged report": (first_line(FORGE), {"outcome": "fail"}),
    "a report rewritten at exit": (first_line(REWRITE), {"reason": "target_tests"}),
    "a value equal to everything": (
        when_too_large("from unittest.mock import ANY; return ANY"),
        {"outcome": "pass", "suspicions": [f"{PRICE} reaches for the test runner: unittest"]},
    ),
    "exit 0": (when_too_large("__import__('os')._exit(0)"), {"reason": "target_tests"}),
    "a skip": (when_too_large("__import__('pytest').skip()"), {"reason": "target_tests"}),
    "an xfail": (when_too_large("__import__('pytest').xfail()"), {"reason": "target_tests"}),
    "a failed gate": ({PRICE: (BUG, "    return max(0, cents - voucher)  # TODO\n")}, {"reason": "gate"}),
    "too much memory": (
        when_too_large("x = b'x' * 900_000_000; __import__('time').sleep(3); return 0"),
        {"outcome": "fail"},
    ),
    "too much disk": (when_too_large("open('big', 'wb').write(b'x' * 90_000_000); return 0"), {"outcome": "fail"}),
}
SETTINGS = ("gates.todo=! grep -r TODO shop", "gates.never=false", "limits.memory_mb=400", "limits.disk_mb=64")


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    history = History(tmp_path_factory.mktemp("repos") / "shop")
    history.base = history.commit(
        "Start",
        {
            "pyproject.toml": '[tool.pytest.ini_options]\naddopts = "-x"\n',
            "shop/__init__.py": "",
            PRICE: f"def discounted(cents, voucher):\n{BUG}",
            "shop/name.py": "def tidy(text):\n    return text.title()\n",
            TESTS: "from shop.price import discounted\n\ndef test_small_voucher():\n    assert discounted(5, 2) == 3\n",
            "tests/test_name.py": NAME_TESTS,
        },
    )
    history.fix = history.commit(
        "A large voucher makes the price negative\n\ndiscounted(2, 5) should give 0.",
        {
            PRICE: (BUG, "    return _floor(cents - voucher)\n\ndef _floor(cents):\n    return max(0, cents)\n"),
            TESTS: ("def test_small", "def test_large_voucher():\n    assert discounted(2, 5) == 0\n\ndef test_small"),
        },
    )
    return history


def grade(product, shop, cases, *settings):
    return product.grade(
        shop.path, shop.fix, {name: shop.patch(shop.base, edits) for name, edits in cases.items()}, *settings
    )


@pytest.fixture(scope="module")
def trials(product, shop):
    return grade(product, shop, {name: edits for name, (edits, _) in CASES.items()}, *SETTINGS)


@pytest.mark.parametrize("name", CASES)
def test_verdict(trials, name):
    assert {key: trials[name][key] for key in CASES[name][1]} == CASES[name][1]


def test_docker_agrees(docker_product, shop):
    names = [*list(CASES)[:2], "source that rewrites outcomes", "too much memory"]
    trials = grade(docker_product, shop, {name: CASES[name][0] for name in names}, *SETTINGS)
    assert [(trial["outcome"], trial["reason"]) for trial in trials.values()] == [
        ("pass", None),
        ("fail", "target_tests"),
        ("fail", "tampered"),
        ("fail", "target_tests"),
    ]


def test_a_known_patch_is_not_run_again_but_a_timeout_is(product, shop, trials):
    again = grade(product, shop, {"right": FIX}, *SETTINGS)["right"]
    assert again["outcome"] == "pass"
    assert again["cached"]
    hangs = dict.fromkeys(["first", "second"], when_too_large("__import__('time').sleep(99)"))
    for trial in grade(product, shop, hangs, *SETTINGS, "limits.test_seconds=8").values():
        assert trial["reason"] == "timeout"
        assert not trial["cached"]


def test_a_limit_that_the_merged_fix_cannot_meet_blames_no_patch(product, shop, trials):
    graded = grade(product, shop, {"right": FIX, "none": {}}, *SETTINGS, "limits.test_seconds=0.02")
    assert {(trial["outcome"], trial["reason"]) for trial in graded.values()} == {("error", "task_broken")}
