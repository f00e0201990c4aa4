import pytest

from runner.records import EnvironmentSpec
from runner.storage.git import File, GitStore
from runner.storage.home import Home
from runner.storage.trees import EMPTY_TREE
from runner.toolchains.base import Project, Selection
from runner.toolchains.python.toolchain import PythonToolchain


@pytest.mark.parametrize(
    ("written", "kept"),
    [
        ("-x -n 4 --cov shop -W error {posargs:tests}", "-W error"),
        ("--timeout 60 --ignore-glob '*_it.py' tests", "--timeout 60 --ignore-glob '*_it.py'"),
        ("--ignore {toxinidir}/docs --strict-config tests", "--ignore docs --strict-config"),
        ("--log-level {env:LEVEL} --runslow {posargs}", "--runslow"),
        ("--runslow tests/", "--runslow"),
    ],
)
def test_pytest_keeps_the_options_of_tox_with_their_values(tmp_path, written, kept):
    store = GitStore(Home(tmp_path), "tox")
    files = {"tox.ini": File(f"[testenv]\ncommands = pytest {written}\n".encode()), "tests/test_a.py": File(b"")}
    tree = store.tree(store.edit(EMPTY_TREE, files))
    project = Project(tree, tree, EnvironmentSpec(toolchain="python"), on_host=False)
    script = PythonToolchain().test(project, Selection(("tests/test_a.py",))).script
    assert script.endswith(f'/pytest" {kept} ./tests/test_a.py')
