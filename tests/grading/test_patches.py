import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.history import History, write_files

from runner.grading.applying import apply_patch
from runner.grading.diffs import PatchError
from runner.storage.git import File, GitStore
from runner.storage.home import Home
from runner.storage.trees import EMPTY_TREE

BEFORE = b"def one():\n    return 1\n\n\ndef two():\n    return 3\n\n\ndef last():\n    pass\n"
AFTER = BEFORE.replace(b"return 3", b"return 2")
FILES = {"src/m.py": BEFORE, "dos.txt": b"a\r\nb\r\n", "README.md": b"```py\nold\n```\n"}
HEADER = b"--- a/src/m.py\n+++ b/src/m.py\n"
BODY = b" \n \n def two():\n-    return 3\n+    return 2\n \n \n def last():\n"
CLEAN = HEADER + b"@@ -3,7 +3,7 @@\n" + BODY


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return GitStore(Home(tmp_path_factory.mktemp("home")), "patches")


def tree_of(store, files):
    return store.edit(EMPTY_TREE, {path: File(data) for path, data in files.items()})


def patched(store, patch, files=FILES):
    tree, repaired = apply_patch(store, tree_of(store, files), patch)
    return {path: store.tree(tree).read(path) for path in store.tree(tree)}, repaired


@pytest.mark.parametrize(
    ("patch", "repaired"),
    [
        (CLEAN, False),
        (b"\xef\xbb\xbf" + CLEAN, False),
        (CLEAN.replace(b"a/src", b"src").replace(b"b/src", b"src"), False),
        (CLEAN.replace(b"a/src/m.py", b"src/m.py.orig\t2026-01-01 10:00").replace(b"b/src", b"src"), False),
        (CLEAN.replace(b"a/src", b"old/src").replace(b"b/src", b"new/src"), False),
        (CLEAN.replace(b"-3,7 +3,7", b"-40,7 +40,7"), False),
        (CLEAN.replace(b"\n \n \n", b"\n\n\n"), False),
        (CLEAN.replace(b"\n", b"\r\n"), True),
        (CLEAN.rstrip(), True),
        (CLEAN.replace(b"-3,7 +3,7", b"-3,3 +3,3"), True),
        (CLEAN.replace(b"-3,7 +3,7", b"-3,70 +3,2"), True),
        (CLEAN.replace(b"@@ -3,7 +3,7 @@", b"@@ ... @@"), True),
        (CLEAN.replace(b" def two", b"def two"), True),
        (HEADER + b"@@ -2,5 +2,5 @@\n    return 1\n" + BODY, True),
        (HEADER + b"@@ -5,2 +5,2 @@\n def two():\n-    return 3\n+    return 2\n", True),
        (b"Try this:\n\n```diff\n" + CLEAN + b"```\n\n- it is short\n+ and right\n", True),
        (b"1. Apply:\n   ```diff\n" + b"".join(b"   " + line for line in CLEAN.splitlines(True)) + b"   ```\n", True),
        (CLEAN + b"Binary files a/x.png and b/x.png differ\n", True),
        (
            b"diff --git a/x.pyc b/x.pyc\nnew file mode 100644\nBinary files /dev/null and b/x.pyc differ\n" + CLEAN,
            True,
        ),
        (CLEAN + b"\nWhy it works:\n- two is two\n", False),
    ],
)
def test_forms_of_one_patch_give_one_result(store, patch, repaired):
    assert patched(store, patch) == (FILES | {"src/m.py": AFTER}, repaired)


def test_counts_that_are_too_small_never_leave_a_hunk_half_applied(store):
    patch = HEADER + b"@@ -1,3 +1,3 @@\n def one():\n-    return 1\n+    return 0\n \n" + BODY[2:]
    assert patched(store, patch)[0]["src/m.py"] == AFTER.replace(b"return 1", b"return 0")


def test_line_endings_follow_the_file(store):
    for ending in (b"\n", b"\r\n"):
        patch = b"--- a/dos.txt\n+++ b/dos.txt\n@@ -1,2 +1,2 @@\n a\n-b\n+c\n".replace(b"\n", ending)
        assert patched(store, patch)[0]["dos.txt"] == b"a\r\nc\r\n"


def test_a_fenced_diff_of_fences(store):
    reply = b"```diff\n--- a/README.md\n+++ b/README.md\n@@ -1,3 +1,3 @@\n ```py\n-old\n+new\n ```\n```\n"
    assert patched(store, reply)[0]["README.md"] == b"```py\nnew\n```\n"


def test_a_new_file_without_a_prefix_keeps_its_folder(store):
    assert "src/new.py" in patched(store, b"--- /dev/null\n+++ src/new.py\n@@ -0,0 +1 @@\n+x\n")[0]


def test_what_git_and_diff_write(store, tmp_path):
    history = History(tmp_path / "repo")
    base = history.commit("Start", FILES)
    moved = {"src/é [1].py": AFTER, "logo.gif": b"GIF\0\xff" * 40, "empty": b"", "dos.txt": b"a\r\nc"}
    history.commit("Move\n\n- one\n+ two", {"src/m.py": None, **moved})
    history.commit("Drop the readme", {"README.md": None})
    for command in (["diff", "--binary", "-M", base], ["format-patch", "--stdout", base]):
        assert patched(store, history.git(*command)) == (moved, False)
    write_files(tmp_path / "old", FILES)
    write_files(tmp_path / "new", FILES | {"src/m.py": AFTER, "added.txt": b"x\n"})
    plain = subprocess.run(["diff", "-ruN", "old", "new"], cwd=tmp_path, capture_output=True).stdout
    assert patched(store, plain)[0] == FILES | {"src/m.py": AFTER, "added.txt": b"x\n"}


LINK = b"diff --git a/l b/l\nnew file mode 120000\n--- /dev/null\n+++ b/l\n"
LINK += b"@@ -0,0 +1 @@\n+%b\n\\ No newline at end of file\n"


@pytest.mark.parametrize(
    ("patch", "cause"),
    [
        (CLEAN.replace(b"-    return 3\n+    return 2", b"-    return 2\n+    return 3"), "does not apply"),
        (CLEAN + b"--- a/dos.txt\n+++ b/dos.txt\n@@ -1 +1 @@\n-z\n+y\n", "dos.txt"),
        (b"--- /dev/null\n+++ b/../out.py\n@@ -0,0 +1 @@\n+x\n", "invalid path"),
        (b"--- /dev/null\n+++ b/.git/hooks/x\n@@ -0,0 +1 @@\n+x\n", "invalid path"),
        (LINK % b"../../elsewhere", "leaves the repository"),
        (LINK % b"/etc", "leaves the repository"),
        (b"I could not find the bug.\n", "no diff"),
    ],
)
def test_refusals_name_the_cause(store, patch, cause):
    with pytest.raises(PatchError, match=cause):
        patched(store, patch)


LINES = st.lists(
    st.sampled_from([b"", b"a", b"b\r", b"- x", b"-- ", b"++ y", b"@@", b"```", b" ", b"\xff", b"\\"]), max_size=14
)


@settings(max_examples=80, deadline=None, derandomize=True, database=None)
@given(LINES, LINES, st.booleans(), st.booleans())
def test_any_diff_from_git_is_applied_exactly(store, old, new, final_newline, fenced):
    before, after = {"f": b"\n".join(old) + b"\n"}, {"f": b"\n".join(new) + b"\n" * final_newline}
    if patch := store.diff(tree_of(store, before), tree_of(store, after)):
        assert patched(store, b"Here:\n```\n" + patch + b"```\n" if fenced else patch, before) == (after, fenced)
