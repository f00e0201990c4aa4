"""Python projects whose right verdicts cannot be told from the names of their files, or from their tests' results."""

import pytest
from support.compiled import verdicts
from support.history import History

RULES, CLIENT = "src/shop/spec/rules.py", "src/shop/test/client.py"
PROJECT = """[project]
name = "shop"
version = "1"
dependencies = ["six"]

[tool.shop]
rate = 1
"""
SUITE = """import pathlib
import pytest
from shop import name

def test_tidy():
    assert name.tidy("ab") == pathlib.Path(__file__).with_name("cases").joinpath("tidy.txt").read_text()

@pytest.mark.xfail(reason="not decided")
def test_allowed_to_fail():
    assert name.STYLE == "title"

def test_strict():
    name.tidy("x")
"""
RED_BEFORE = "from shop import name\n\ndef test_mended_by_the_way():\n    assert name.BY_THE_WAY\n"
LEAK_CHECK = """import pytest
from shop import name

def pytest_sessionfinish(session):
    if name.OPEN:
        session.exitstatus = 1
"""
NAME = """import six

STYLE, OPEN, BY_THE_WAY = "title", [], False

def tidy(text):
    '''
    >>> tidy("a")
    'A'
    '''
    return six.text_type(text).title()
"""
START = {
    "pyproject.toml": PROJECT,
    "pytest.ini": "[pytest]\naddopts = --doctest-modules\n",
    "tox.ini": "[testenv]\nsetenv =\n  SHOP_MODE = strict\ncommands = pytest -x -W error::UserWarning {posargs}\n",
    "src/shop/__init__.py": "",
    "src/shop/name.py": NAME,
    "src/shop/price.py": "from shop.spec import rules\n\ndef price(cents):\n    return max(rules.LEAST, cents)\n",
    "src/shop/spec/__init__.py": "",
    RULES: "LEAST = -1\n",
    "src/shop/test/__init__.py": "",
    CLIENT: "def status():\n    return 500\n",
    "testing/conftest.py": LEAK_CHECK,
    "testing/cases/tidy.txt": "Ab",
    "testing/test_name.py": SUITE,
    "testing/test_red.py": RED_BEFORE,
    "testing/test_mode.py": "import os\n\ndef test_mode():\n    assert os.environ['SHOP_MODE'] == 'strict'\n",
}
FIX = {RULES: ("-1", "0")}
MERGED = FIX | {
    "pyproject.toml": ('"six"', ""),
    "src/shop/name.py": NAME.replace("import six\n", "").replace("six.text_type", "str").replace("False", "True"),
    "testing/test_price.py": "from shop.price import price\n\ndef test_never_negative():\n    assert price(-5) == 0\n",
}
MOVED = {
    "src/shop/text.py": "def tidy(text):\n    return text.title()\n",
    "src/shop/name.py": "from shop.text import tidy\n\nSTYLE, OPEN, BY_THE_WAY = 'title', [], False\n",
}


def in_tidy(line):
    return FIX | {"src/shop/name.py": ("    return six", f"    {line}\n    return six")}


CASES = {
    "mends source in a folder named spec, and keeps a dependency": (FIX, "pass"),
    "is not lent that part of the fix": ({"src/shop/price.py": ("def price", "# Later.\ndef price")}, "target_tests"),
    "fails a test that may fail": (FIX | {"src/shop/name.py": ('"title"', '"upper"')}, "pass"),
    "moves a function with its doctest": (FIX | MOVED, "pass"),
    "rewrites expected output": (
        FIX | {"testing/cases/tidy.txt": "ab", "src/shop/name.py": NAME.replace(".title()", "").replace("'A'", "'a'")},
        "regression",
    ),
    "fails a check outside any test": (in_tidy("OPEN.append(text)"), "regression"),
    "gives a warning that the project's command refuses": (in_tidy("__import__('warnings').warn('old')"), "regression"),
}


@pytest.fixture(scope="module")
def shop(product, tmp_path_factory):
    history = History(tmp_path_factory.mktemp("repos") / "observed")
    history.base = history.commit("Start", START)
    history.fix = history.commit("A price is never negative", MERGED)
    test = "from shop.test import client\n\ndef test_ok():\n    assert client.status() == 200\n"
    history.client = history.commit("Mend the client", {CLIENT: ("500", "200"), "testing/test_client.py": test})
    history.tasks = product.mine(history.path)[0]
    return history


def test_verdicts(product, shop):
    patches = {name: shop.patch(shop.base, edits) for name, (edits, _) in CASES.items()}
    assert verdicts(product.grade(shop.path, shop.fix, patches)) == {name: case[1] for name, case in CASES.items()}


def test_a_fix_to_a_shipped_test_client_is_a_task(shop):
    assert shop.tasks[shop.client]["source_files"] == [CLIENT]


def test_only_what_passed_before_is_required(shop):
    assert set(shop.tasks[shop.fix]["pass_to_pass"]) == {
        "testing/test_mode.py::test_mode",
        "testing/test_name.py::test_tidy",
        "testing/test_name.py::test_strict",
    }


def test_a_suite_that_is_mostly_gone_is_flagged_with_its_cause(product, tmp_path):
    history = History(tmp_path / "queue")
    needs_a_server = "import socket\n" + "".join(
        f"def test_{name}():\n    socket.create_connection(('localhost', 6379))\n" for name in "abc"
    )
    history.commit("Start", {"jobs.py": "LIMIT = 0\n", "test_server.py": needs_a_server})
    test = "import jobs\n\ndef test_limit():\n    assert jobs.LIMIT == 5\n"
    history.commit("Allow five jobs", {"jobs.py": "LIMIT = 5\n", "test_jobs.py": test})
    outcome = product("mine", f"repo={history.path}")
    (task,) = outcome.rows("tasks")
    assert task["unchecked"]["failed"] == 3
    assert "weak_check" in task["flags"]
    assert "Most often: ConnectionRefusedError" in outcome.output
