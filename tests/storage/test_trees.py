import os

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from runner.storage.git import EXECUTABLE, LINK, REGULAR, File, GitStore
from runner.storage.home import Home
from runner.storage.trees import EMPTY_TREE

NAMES = st.sampled_from(["a", "a.b", "a0", "é x", "\udcff", ".git", ".."])
FILES = st.builds(File, st.sampled_from([b"1", b"2"]), st.sampled_from([REGULAR, EXECUTABLE, LINK]))
EDITS = st.dictionaries(st.lists(NAMES, min_size=1, max_size=3).map("/".join), st.none() | FILES, max_size=6)


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return GitStore(Home(tmp_path_factory.mktemp("home")), "trees")


@settings(max_examples=100, deadline=None, derandomize=True, database=None)
@given(EDITS, EDITS)
def test_edits_and_changes_are_those_of_git(store, tmp_path_factory, first, second):
    before = store.edit(EMPTY_TREE, first)
    after = store.edit(before, second)

    index = str(tmp_path_factory.mktemp("index") / "index")
    store.git("read-tree", before, GIT_INDEX_FILE=index)
    removals_first = sorted(second.items(), key=lambda edit: (edit[1] is not None, edit[0]))
    for path, file in removals_first:
        blob = store.text("hash-object", "-w", "--stdin", stdin=file.data) if file else "0" * 40
        line = f"{file.mode if file else 0} {blob}\t{path}\0"
        store.git("update-index", "-z", "--index-info", stdin=os.fsencode(line), GIT_INDEX_FILE=index)
    assert after == store.text("write-tree", GIT_INDEX_FILE=index)

    listed = store.git("diff-tree", "-r", "-z", "--name-only", before, after).split(b"\0")[:-1]
    assert [os.fsencode(change.path) for change in store.changes(before, after)] == listed

    files = store.git("ls-tree", "-r", "-z", after).split(b"\0")[:-1]
    entries = store.entries(after).items()
    assert [os.fsencode(f"{entry.mode} blob {entry.blob}\t{path}") for path, entry in entries] == files


def test_files_from_disk_keep_their_bytes_and_their_kind(store, tmp_path):
    (tmp_path / "two\nlines").write_bytes(b"a\r\n\n")
    (tmp_path / "script").touch(mode=0o755)
    (tmp_path / "link").symlink_to("missing")
    entries = store.add_files([tmp_path / "two\nlines", tmp_path / "script", tmp_path / "link"])
    assert [entry.mode for entry in entries] == [REGULAR, EXECUTABLE, LINK]
    assert [store.read(entry.blob) for entry in entries] == [b"a\r\n\n", b"", b"missing"]
