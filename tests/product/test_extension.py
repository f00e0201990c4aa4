"""The examples in docs/extending.md, saved in a user's folder, add a toolchain and a harness."""

import re
from pathlib import Path

from support.history import History, write_files

PAGE = Path(__file__).parents[2] / "docs/extending.md"


def test_a_toolchain_and_a_harness_from_the_users_own_folder(product, provider, tmp_path):
    history = History(tmp_path / "repo")
    history.commit("Start", {"greet.awk": 'BEGIN { print "hi" }\n'})
    history.commit("Say hello in full", {"greet.awk": ("hi", "hello"), "greet.expected": "hello\n"})
    write_files(history.path, dict(re.findall(r"`(conf/\S+)`:\n\n```\w+\n(.*?)```", PAGE.read_text(), re.S)))
    provider.say('BEGIN { print "hel" "lo" }', "BEGIN { }")
    run = product("harness=rewrite", "harness.path=greet.awk", *provider.words(), "repeats=2", cwd=history.path)
    assert run.rows("tasks")[0]["fail_to_pass"] == ["greet"]
    assert sorted((trial["outcome"], trial["calls"]) for trial in run.rows("trials")) == [("fail", 1), ("pass", 1)]
    assert b"pycache" not in history.git("status", "--porcelain", "--untracked-files=all")
