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
from runner.toolchains.python.project_files import poetry_range
from runner.toolchains.python.requirements import PythonRequirements
from runner.toolchains.python.toolchain import PythonToolchain


@pytest.fixture(scope="module")
def requirements_of(tmp_path_factory):
    store = GitStore(Home(tmp_path_factory.mktemp("home")), "python")

    def read(files, wide=False):
        tree = store.tree(store.edit(EMPTY_TREE, {path: File(text.encode()) for path, text in files.items()}))
        return PythonRequirements(Project(tree, tree, EnvironmentSpec(toolchain="python", wide=wide), True))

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
        ({"setup.py": "setup(tests_require=['a[b]',  # 'c'\n'd'] + more)"}, ["a[b]", "d"]),
        ({"pyproject.toml": '[tool.pytest.ini_options]\naddopts = """\n-n 2\n"""\n'}, ["pytest-xdist"]),
        ({"pytest.ini": "[pytest]\n# addopts = --cov\n"}, []),
        ({"pytest.ini": "[pytest]\naddopts = -q\n  --cov=x\n"}, ["pytest-cov"]),
    ],
)
def test_test_dependencies_are_inferred(requirements_of, files, packages):
    assert requirements_of(files).for_tests == [*packages, "pytest"]


def test_a_wide_environment_adds_all_but_docs(requirements_of):
    assert set(requirements_of({"pyproject.toml": GROUPS}, wide=True).for_tests) == {"a>1", "b", "pytest"}


def test_extras_files_and_pins(requirements_of):
    project = '[project]\nname = "x"\n[project.optional-dependencies]\ntest = []\nyaml = []\ndocs = []\n'
    locked = [("a", "1", "registry"), ("b", "1", "registry"), ("b", "2", "registry"), ("member", "1", "editable")]
    found = requirements_of(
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
    assert found.extras == ["test", "yaml"]
    assert found.files == ["requirements.txt", "requirements/tests.txt"]
    assert found.pins == ["a==1"]


SETUP_PY = """# name = "commented"
print "Python 2"
EXTRAS = {"dev": ["a"]}
EXTRAS["tests"] = ["b"]
setup(name="x", python_requires=">=2.7", extras_require=EXTRAS, cmdclass={"test": Test})
"""


def test_setup_py_is_read_without_running_it(requirements_of):
    found = requirements_of({"setup.py": SETUP_PY})
    assert found.name == "x"
    assert found.python == ">=2.7"
    assert found.extras == ["tests"]


@pytest.mark.parametrize(
    ("constraint", "standard"),
    [
        ("^1.2", ">=1.2,<2"),
        ("~1.2.3", ">=1.2.3,<1.3"),
        ("~=1.2", "~=1.2"),
        ("1.2", "==1.2"),
        ("*", ""),
        (">=1 <2", ">=1,<2"),
        ("^3.7, <3.11", ">=3.7,<4, <3.11"),
    ],
)
def test_poetry_ranges(constraint, standard):
    assert poetry_range(constraint) == standard


MERGED_TOX_INI = b"[tox]\nenvlist = py\n"


@pytest.mark.parametrize("added", [b"[pytest]\naddopts = -p x\n= y\n", b"# z\f[pytest]\faddopts = -p x\n"])
def test_settings_that_only_pytest_can_read_are_held_out(added):
    assert b"addopts" not in PythonToolchain().hold_out("tox.ini", MERGED_TOX_INI + added, MERGED_TOX_INI)


@pytest.mark.parametrize("broken", [b"no section\n", MERGED_TOX_INI + b"no value\n"])
def test_a_file_that_the_patch_broke_stays_broken(broken):
    assert PythonToolchain().hold_out("tox.ini", broken, MERGED_TOX_INI) == broken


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
    assert speed.LIMIT == 2
    assert six.OURS is True
    assert version("six") == "1.20"
    assert open("made").read() == "1\\n"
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


def test_a_flat_project_is_on_the_path_of_programs_that_tests_start(product, tmp_path):
    history = History(tmp_path / "flat")
    setup = "from setuptools import setup\nsetup(name='flat', packages=['flat'])\n"
    history.commit("Start", {"setup.py": setup, "flat/__init__.py": "ON = False\n"})
    check = "import flat, os, sys; assert flat.ON and os.path.dirname(flat.__path__[0]) in sys.path"
    test = f"import subprocess, sys\ndef test_on(): subprocess.check_call([sys.executable, '-c', {check!r}], cwd='/')"
    fix = history.commit("Switch it on", {"flat/__init__.py": "ON = True\n", "tests/test_on.py": test})
    assert product.mine(history.path)[0][fix]["fail_to_pass"] == ["tests/test_on.py::test_on"]
