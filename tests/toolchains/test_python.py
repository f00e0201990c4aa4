import shutil

import pytest
from support.history import History
from support.needs import need

from runner.records import EnvironmentSpec
from runner.storage.git import File, GitStore
from runner.storage.home import Home
from runner.storage.trees import EMPTY_TREE
from runner.toolchains.base import Project
from runner.toolchains.python import interpreters
from runner.toolchains.python.requirements import Requirements, poetry_range


@pytest.fixture(scope="module")
def needs(tmp_path_factory):
    store = GitStore(Home(tmp_path_factory.mktemp("home")), "python")

    def read(files, wide=False):
        tree = store.tree(store.edit(EMPTY_TREE, {path: File(text.encode()) for path, text in files.items()}))
        return Requirements(Project(tree, tree, EnvironmentSpec(toolchain="python", wide=wide), True))

    return read


GROUPS = '[dependency-groups]\nbase = ["a>1"]\ntests = [{include-group = "base"}]\ndev = ["b"]\ndocs = ["c"]\n'


@pytest.mark.parametrize(
    ("files", "packages"),
    [
        ({"pyproject.toml": GROUPS}, ["a>1"]),
        ({"pyproject.toml": '[dependency-groups]\ndev = ["b"]\ndocs = ["c"]\n'}, ["b"]),
        ({"pyproject.toml": '[tool.poetry.group.test.dependencies]\na = "^0.4.1"\n'}, ["a<0.5,>=0.4.1"]),
        ({"pyproject.toml": '[tool.hatch.envs.hatch-test]\nextra-dependencies = ["a"]\n'}, ["a"]),
        ({"tox.ini": "[testenv]\ndeps =\n  a==1\n  py27: b\n  -r x.txt\n[testenv:docs]\ndeps = c\n"}, ["a==1"]),
        ({"setup.py": "setup(name='x', tests_require=['a'])"}, ["a"]),
        ({"pytest.ini": "[pytest]\naddopts = -q\n  --cov=x\n"}, ["pytest-cov"]),
    ],
)
def test_test_dependencies_are_inferred(needs, files, packages):
    assert needs(files).for_tests == [*packages, "pytest"]


def test_a_wide_environment_adds_all_but_docs(needs):
    assert set(needs({"pyproject.toml": GROUPS}, wide=True).for_tests) == {"a>1", "b", "pytest"}


def test_extras_files_and_pins(needs):
    project = '[project]\nname = "x"\n[project.optional-dependencies]\ntest = []\nyaml = []\ndocs = []\n'
    locked = [("a", "1", "registry"), ("b", "1", "registry"), ("b", "2", "registry"), ("member", "1", "editable")]
    found = needs(
        {
            "pyproject.toml": project,
            "tox.ini": "[testenv]\nextras = yaml\n",
            "uv.lock": "".join(
                f'[[package]]\nname = "{n}"\nversion = "{v}"\nsource = {{ {s} = "." }}\n' for n, v, s in locked
            ),
            **dict.fromkeys(
                ["requirements.txt", "requirements/tests.in", "requirements/tests.txt", "requirements-docs.txt"], ""
            ),
        }
    )
    assert (found.extras, found.files, found.pins) == (
        ["test", "yaml"],
        ["requirements.txt", "requirements/tests.txt"],
        ["a==1"],
    )


def test_poetry_ranges():
    assert list(map(poetry_range, ["^1.2", "~1.2.3", "1.2", "*", ">=1 <2"])) == [
        ">=1.2,<2",
        ">=1.2.3,<1.3",
        "==1.2",
        "",
        ">=1,<2",
    ]


@pytest.mark.parametrize(
    ("requires", "preferred", "date", "version"),
    [
        ("", "", "2023-06-01", "3.11"),
        (">=3.12", "", "2023-06-01", "3.13"),
        ("<3.11", "", "2026-01-01", "3.9"),
        ("", "3.9.2\n", "2026-01-01", "3.9"),
    ],
)
def test_the_interpreter_suits_the_project_and_the_date(requires, preferred, date, version):
    assert interpreters.choose(["3.9", "3.11", "3.13"], requires, preferred, date) == version


EXTENSION = """#include <Python.h>
static struct PyModuleDef module = {PyModuleDef_HEAD_INIT, "speed"};
PyMODINIT_FUNC PyInit_speed(void) { PyObject *m = PyModule_Create(&module);
  PyModule_AddIntConstant(m, "LIMIT", 1); return m; }
"""
PYPROJECT = """[build-system]
requires = ["setuptools", "setuptools-scm"]
[project]
name = "six"
dynamic = ["version"]
dependencies = ["python-dateutil"]
[tool.setuptools_scm]
root = "../.."
"""
TEST = """from importlib.metadata import version
import dateutil, six, speed

def test_all():
    assert (speed.LIMIT, six.OURS, version("six"), open("made").read()) == (2, True, "1.20", "1\\n")
    assert version("pytest") == "8.4.1"  # the newest at the commit's date
"""


def test_a_compiled_project_in_a_subfolder_that_its_own_dependencies_need(product, tmp_path):
    need(shutil.which("cc"), "no C compiler")
    history = History(tmp_path / "repo")
    setup = "from setuptools import *\nsetup(py_modules=['six'], ext_modules=[Extension('speed', ['speed.c'])])\n"
    files = {"pyproject.toml": PYPROJECT, "setup.py": setup, "six.py": "OURS = True\n", "speed.c": EXTENSION}
    history.commit("Start", {f"libs/six/{name}": text for name, text in files.items()})
    history.git("tag", "v1.20")
    fix = history.commit(
        "Raise the limit", {"libs/six/speed.c": ('"LIMIT", 1', '"LIMIT", 2'), "libs/six/tests/test_all.py": TEST}
    )
    tasks, dropped = product.mine(history.path, "environment.generate=echo 1 > made")
    assert not dropped
    assert tasks[fix]["fail_to_pass"] == ["libs/six/tests/test_all.py::test_all"]
    for copy in [
        *product.home.glob("volumes/bwrap/*/venv/**/six.py"),
        *product.home.glob("volumes/bwrap/*/venv/**/speed*"),
    ]:
        assert "_vendor" in str(copy) or "python-dateutil" not in (copy.parents[4] / "lock").read_text()
