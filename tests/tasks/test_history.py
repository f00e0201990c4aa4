"""Which changes become candidates. No test is run here."""

import hashlib
import subprocess
from collections import namedtuple

import pytest
from support.history import History, write_files

from runner.config.schema.environment import EnvironmentSettings
from runner.errors import SetupError
from runner.storage.git import GitStore
from runner.storage.home import Home
from runner.tasks.mining import history as walking
from runner.tasks.mining.classifier import ChangeClassifier
from runner.tasks.mining.repository import Repository, TreeResolver
from runner.tasks.mining.scanning import scan
from runner.toolchains.python.toolchain import PythonToolchain

Picked = namedtuple("Picked", "change root")


@pytest.fixture
def repo(tmp_path):
    history = History(tmp_path / "repo")
    history.commit("Start", {"app.py": "", "README.md": ""})
    return history


@pytest.fixture
def copy(tmp_path):
    home = Home(tmp_path / "home")
    store = GitStore(home, "copy")

    def run(location):
        found = Repository.find(str(location))
        return found, store, found.copy_into(home, store, "HEAD")

    return run


@pytest.fixture
def scanned(copy):
    def run(location, max_commits=200):
        found, store, head = copy(location)
        classifier = ChangeClassifier(store, {"python": PythonToolchain()}, EnvironmentSettings())
        result = scan(store, walking.History(store, head, max_commits, lambda _: True), classifier, found.subfolder)
        picked = {change.commit: Picked(change, project.root) for change, project in result.changes}
        return picked, {one.commit: one.reason for one in result.dropped}

    return run


def fix(repo, name, message=None, folder=""):
    return repo.commit(message or f"Fix {name}", {f"{folder}{name}.py": name, f"{folder}tests/test_{name}.py": name})


def test_only_changes_to_source_and_tests_are_candidates(repo, scanned):
    repo.commit("Source", {"app.py": "1"})
    repo.commit("Tests and docs", {"tests/test_app.py": "", "README.md": "1", "CHANGES.rst": "1", "uv.lock": "1"})
    repo.commit("Nothing", {})
    both = fix(repo, "é a")
    assert list(scanned(repo.path)[0]) == [both]


def test_a_pull_request_is_one_change_and_a_sync_is_its_fixes(repo, scanned):
    repo.git("switch", "-qc", "feature")
    fix(repo, "a"), fix(repo, "b")
    repo.git("switch", "-q", "main")
    base = repo.commit("Meanwhile", {"README.md": "1"})
    pull_request = repo.merge("feature", "Merge pull request #1 from someone/main")
    expected = {pull_request}
    for branch, message, suffix in [("stable", "Merge branch 'stable'", ""), ("hotfixes", "Bring over (#9)", " (#5)")]:
        repo.git("switch", "-qc", branch)
        expected |= {fix(repo, f"{branch}{number}", f"Fix {number}{suffix}") for number in (1, 2)}
        repo.git("switch", "-q", "main")
        repo.merge(branch, message)
    candidates, _ = scanned(repo.path)
    assert set(candidates) == expected
    assert candidates[pull_request].change.base_commit == base
    assert candidates[pull_request].change.branch_messages == ("Fix a", "Fix b")


def test_reverts_and_cherry_picks(repo, scanned):
    undone = fix(repo, "a")
    repo.advance("revert", "--no-edit", "HEAD")
    by_title = fix(repo, "b", "Fix b (#3)")
    repo.commit('Revert "Fix b" (#4)', {"b.py": None, "tests/test_b.py": None})
    repo.git("switch", "-qc", "stable")
    first = fix(repo, "c")
    repo.git("switch", "-qc", "other", "main")
    picked = repo.advance("cherry-pick", first)
    repo.git("switch", "-q", "main")
    repo.commit("Meanwhile", {"README.md": "1"})
    repo.merge("stable", "Merge branch 'stable'")
    repo.commit("Lose it", {"c.py": None})
    repo.merge("other", "Merge branch 'develop'")
    candidates, dropped = scanned(repo.path)
    assert dropped[undone] == "reverted"
    assert dropped[by_title] == "reverted"
    assert len({first, picked} & candidates.keys()) == len(candidates) == 1


def test_a_project_in_a_subfolder(repo, scanned):
    repo.commit("Two projects", {"api/pyproject.toml": "", "web/setup.py": ""})
    api, web = fix(repo, "a", folder="api/"), fix(repo, "b", folder="web/")
    assert {commit: one.root for commit, one in scanned(repo.path)[0].items()} == {api: "api", web: "web"}
    assert list(scanned(repo.path / "api")[0]) == [api]


def test_a_url_and_a_shallow_clone_that_is_deepened(repo, scanned, tmp_path):
    commits = [fix(repo, name) for name in "abc"]
    subprocess.run(["git", "clone", "-q", "--depth=2", repo.path.as_uri(), tmp_path / "shallow"], check=True)
    assert list(scanned(tmp_path / "shallow")[0]) == commits[2:]
    subprocess.run(["git", "fetch", "-q", "--unshallow"], cwd=tmp_path / "shallow", check=True)
    assert set(scanned(tmp_path / "shallow")[0]) == set(commits)
    assert list(scanned(repo.path.as_uri(), max_commits=1)[0]) == commits[2:]


def test_submodules_and_large_files_are_filled_in(repo, copy, tmp_path):
    library = History(tmp_path / "library")
    library.commit("Start", {"lib.py": "shared"})
    repo.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", str(library.path), "vendor/lib")
    oid = hashlib.sha256(b"pixels").hexdigest()
    write_files(repo.path / ".git/lfs/objects", {f"{oid[:2]}/{oid[2:4]}/{oid}": b"pixels"})
    pointer = f"version https://git-lfs.github.com/spec/v1\noid sha256:{oid}\nsize 6\n"
    repo.commit("Add both", {"big.png": pointer, ".gitattributes": "*.png filter=lfs\ntests export-ignore\n"})
    found, store, head = copy(repo.path)
    tree = store.tree(TreeResolver(found, store, store.home).tree_of(head))
    assert tree.read("vendor/lib/lib.py") == b"shared"
    assert tree.read("big.png") == b"pixels"


def test_the_repository_is_not_written_to(repo, scanned):
    fix(repo, "a")

    def state():
        return {path: path.stat().st_mtime_ns for path in repo.path.rglob("*")}

    before = state()
    assert scanned(repo.path)[0]
    assert state() == before


def test_an_empty_repository_and_a_plain_folder_are_named(copy, tmp_path):
    with pytest.raises(SetupError, match="no such commit"):
        copy(History(tmp_path / "empty").path)
    with pytest.raises(SetupError, match="not in a git repository"):
        copy(tmp_path)


def test_a_revert_that_names_its_pull_request_spares_another_of_the_same_title(repo, scanned):
    earlier = fix(repo, "a", "Fix parser (#3)")
    fix(repo, "b", "Fix parser (#12)")
    repo.commit('Revert "Fix parser (#12)" (#13)', {"b.py": None, "tests/test_b.py": None})
    assert list(scanned(repo.path)[0]) == [earlier]


def test_a_branch_of_work_that_is_named_for_a_version_is_one_change(repo, scanned):
    repo.git("switch", "-qc", "upgrade/3.12")
    fix(repo, "a"), fix(repo, "b")
    repo.git("switch", "-q", "main")
    merge = repo.merge("upgrade/3.12", "Merge branch 'upgrade/3.12' into 'main'")
    assert list(scanned(repo.path)[0]) == [merge]
