"""Ten times the trials, and ten times the history."""

import subprocess
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path

from support.folders import SOLVED, write_tasks
from timing import Place, Timing, row

TASKS = 100


def write_history(path: Path, commits: int) -> Path:
    """Every commit changes source or tests but none both, so that scanning is all there is to time."""
    stream = []
    for number in range(commits):
        file = f"tests/test_{number % 97}.py" if number % 3 else f"src/part{number % 7}/module{number % 211}.py"
        stream.append(f"commit refs/heads/main\ncommitter test <test@example.invalid> {1_600_000_000 + number} +0000\n")
        stream.append(f"data <<END\nChange {number}\nEND\nM 100644 inline {file}\ndata <<END\nvalue = {number}\nEND\n")
    subprocess.run(["git", "init", "--quiet", "--bare", "--initial-branch=main", path], check=True)
    subprocess.run(["git", "fast-import", "--quiet"], cwd=path, input="".join(stream), text=True, check=True)
    return path


def growth(what: str, sizes: tuple[int, int], small: Timing, large: Timing) -> str:
    work = f"{sizes[1]:,} {what}, {large.megabytes:.0f} MB"
    return row(work, large.seconds, f"{sizes[0]:,} {what}, {small.megabytes:.0f} MB", small.seconds)


def measure(place: Place, options: Namespace) -> Iterator[str]:
    words = write_tasks(place.new(), TASKS, SOLVED)
    place.ownbench(*words)
    sizes = 1000, 10_000
    timings = (place.ownbench(*words, f"repeats={size // TASKS}", "reuse_verdicts=true") for size in sizes)
    yield growth("trials", sizes, *timings)
    assert place.passes() == sizes[1]
    sizes = 5000, 50_000
    timings = (
        place.ownbench("mine", f"repo={write_history(place.new(), size)}", f"tasks.max_commits={size}")
        for size in sizes
    )
    yield growth("commits scanned", sizes, *timings)
