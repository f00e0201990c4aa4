import pytest
from support.provider_trials import after, tree_of

from runner.harnesses.edits import EditError, patch_from


def block(old, new, heading="src/a.py\n"):
    return f"{heading}<<<<<<< SEARCH\n{old}=======\n{new}>>>>>>> REPLACE\n"


def edited(home, content, reply):
    snapshot = tree_of(home, {"src/a.py": content})
    return after(snapshot, patch_from(reply, snapshot))


@pytest.mark.parametrize(
    "heading",
    [
        "src/a.py\n```python\n",
        "Here is the fix.\n\n```\nsrc/a.py\n",
        "**File: `./src/a.py`**\n\n```py\n",
        "### src/a.py\n",
        "```python:src/a.py\n",
        "Change src/a.py like this:\n",
        '<file path="src/a.py">\n',
    ],
)
def test_the_ways_that_models_name_a_file(shared_home, heading):
    assert edited(shared_home, b"x\n", block("x\n", "y\n", heading)) == {"src/a.py": b"y\n"}


@pytest.mark.parametrize(
    ("content", "old", "new", "result"),
    [
        (b"a\r\nb\r\nc\r\n", "a\nb\n", "a\nx\ny\n", b"a\r\nx\r\ny\r\nc\r\n"),
        (b"a\nb", "b\n", "c\n", b"a\nc"),
        (b"a\nb\nc\n", "b\n", "", b"a\nc\n"),
        (b"a  \nb\n", "a\nb\n", "c\n", b"c\n"),
        (b"\xef\xbb\xbfa\n# \xe9\n", "a\n", "é\\1\n", b"\xef\xbb\xbf\xc3\xa9\\1\n# \xe9\n"),
        (b"max = 1\nx = 1\n", "x = 1\n", "x = 2\n", b"max = 1\nx = 2\n"),
        (b"    return a + b\n", "a + b\n", "a - b\n", b"    return a - b\n"),
        (b"Changes\n=======\nold\n", "Changes\n=======\nold\n", "Changes\n=======\nnew\n", b"Changes\n=======\nnew\n"),
    ],
)
def test_every_other_byte_is_kept(shared_home, content, old, new, result):
    assert edited(shared_home, content, block(old, new))["src/a.py"] == result


def test_blocks_build_on_each_other_and_can_create_files(shared_home):
    reply = block("x\n", "y\n") + block("y\n", "z\n", "\nThen:\n") + block("", "new\n", "docs/Makefile\n")
    assert edited(shared_home, b"x\n", reply.replace("\n", "\r\n")) == {"src/a.py": b"z\n", "docs/Makefile": b"new\n"}


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (block("x\n", "y\n"), "more than once"),
        (block("x\nx\n", "y\n") + block("absent\n", "y\n"), "not in the file"),
        (block("", "y\n"), "the file exists"),
        (block("x\n", "y\n", "src/b.py\n"), "no such file"),
        (block("x\n", "y\n", ""), "names no file"),
        (block("", "y\n", "../outside.py\n"), "inside the repository"),
        (block("", "y\n", "/etc/outside\n"), "inside the repository"),
        (block("", "y\n", ".git/config\n"), "inside the repository"),
        (block("", "y\n", "src/a.py/b.py\n"), "not a regular file"),
        (block("", "y\n", "src\n"), "not a regular file"),
    ],
)
def test_an_edit_that_does_not_fit_rejects_them_all(shared_home, reply, cause):
    with pytest.raises(EditError, match=cause):
        edited(shared_home, b"x\nx\n", reply)


def test_a_diff_is_passed_on_and_prose_is_not(shared_home):
    snapshot = tree_of(shared_home, {"a": b"x\n"})
    reply = "Try:\n```diff\n--- a/a\n+++ b/a\n@@ @@\n-x\n+y\n```"
    assert patch_from(reply, snapshot).decode().strip() == reply
    assert patch_from("I cannot see the cause.\n--- Sorry", snapshot) == b""
