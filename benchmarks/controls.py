"""Mines a repository, then checks that its merged fixes pass and that comment-only patches fail.

usage: python benchmarks/controls.py REPOSITORY [key=value ...]
"""

import json
import subprocess
import sys
import tempfile
import time
from collections import Counter
from difflib import unified_diff
from pathlib import Path
from typing import Any

HASH_COMMENTS = (".py", ".pyi", ".toml", ".cfg", ".sh", ".rb", ".yaml", ".yml")
SLASH_COMMENTS = (".js", ".mjs", ".cjs", ".ts", ".tsx", ".jsx", ".go", ".rs", ".java", ".kt", ".c", ".h")


def ownbench(out: Path, *words: str) -> float:
    started = time.monotonic()
    done = subprocess.run([sys.executable, "-m", "runner", *words, f"out={out}"], capture_output=True, text=True)
    if done.returncode > 1:
        sys.exit(done.stdout + done.stderr)
    return time.monotonic() - started


def rows(path: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def comment_only(repository: str, task: dict[str, Any]) -> bytes:
    """Adds a comment at the top of a file that the fix changed."""
    for path in task["source_files"]:
        shown = subprocess.run(["git", "-C", repository, "show", f"{task['base_commit']}:{path}"], capture_output=True)
        if shown.stdout and path.endswith((*HASH_COMMENTS, *SLASH_COMMENTS)):
            lines = shown.stdout.decode("latin-1").splitlines(keepends=True)[:3]
            comment = f"{'#' if path.endswith(HASH_COMMENTS) else '//'} Nothing else changes.\n"
            return "".join(unified_diff(lines, [comment, *lines], f"a/{path}", f"b/{path}")).encode("latin-1")
    return b"--- /dev/null\n+++ b/comment.txt\n@@ -0,0 +1 @@\n+# Nothing else changes.\n"


def main(repository: str, *settings: str) -> int:
    common = [f"repo={repository}", "tracking=none", "repeats=1", "reuse_verdicts=false", *settings]
    work = Path(tempfile.mkdtemp(prefix="controls-"))
    seconds = ownbench(work / "mined", "mine", *common)
    tasks, dropped = rows(work / "mined/tasks.jsonl"), rows(work / "mined/dropped.jsonl")
    print(f"{len(tasks) + len(dropped)} candidates, {len(tasks)} tasks in {seconds:.0f} s; files in {work}")
    print("dropped:", dict(Counter(row["reason"] for row in dropped).most_common()), flush=True)
    (work / "comments").mkdir()
    for task in tasks:
        (work / "comments" / f"{task['id']}.diff").write_bytes(comment_only(repository, task))
    wrong = 0
    controls = {"pass": ["model=reference"], "fail": ["model=patches", f"model.path={work / 'comments'}"]}
    for expected, model in controls.items():
        seconds = ownbench(work / expected, *common, *model)
        trials = rows(work / expected / "trials.jsonl")
        print(f"{model[0]}: {dict(Counter(trial['outcome'] for trial in trials))} in {seconds:.0f} s", flush=True)
        for trial in (trial for trial in trials if trial["outcome"] != expected):
            wrong += 1
            print(f"  {trial['task']}: {trial['outcome']} {trial['reason']} {trial['detail'][:200]}")
    return int(wrong > 0)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if sys.argv[1:] else __doc__)
