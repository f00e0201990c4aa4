"""Twelve tiny pytest tasks with their right patches, two at a time. The peers get them from `export`."""

import subprocess
from argparse import Namespace
from collections.abc import Iterator, Sequence
from pathlib import Path

from peers import harbor, inspect, swebench
from support.history import History
from timing import Place, Timing, row, timed, typical

TASKS = 12
WORK = f"{TASKS} tiny tasks"


def write_history(path: Path) -> History:
    history = History(path)
    history.commit("Start", {f"part{number}.py": "def value():\n    return 0\n" for number in range(TASKS)})
    for number in range(TASKS):
        test = f"from part{number} import value\n\ndef test_value():\n    assert value() == 1\n"
        history.commit(f"Mend part {number}", {f"part{number}.py": ("0", "1"), f"test_part{number}.py": test})
    return history


def ours(place: Place, words: Sequence[str]) -> float:
    place.ownbench(*words)  # mines, and builds the environment
    seconds = typical(lambda: place.ownbench(*words), 5)
    assert place.passes() == TASKS
    return seconds


def floor(place: Place, history: History, python: Path) -> Timing:
    folder = place.new()
    for back in range(TASKS):
        subprocess.run(f"git archive --prefix={back}/ HEAD~{back} | tar -xC {folder}", shell=True, cwd=history.path)
    return timed(["sh", "-c", f"ls | xargs -P2 -I@ sh -c 'cd @ && {python} -m pytest -q'"], folder)


def measure(place: Place, options: Namespace) -> Iterator[str]:
    history = write_history(place.new() / "tiny")
    words = [f"repo={history.path}", "workers.verify=2"]
    seconds = ours(place, words)
    python = next(place.path.glob("home/volumes/bwrap/*/venv/bin/python"))
    yield row(f"{WORK}, bubblewrap", seconds, "Bare pytest", typical(lambda: floor(place, history, python)))
    if options.inspect:
        theirs = typical(lambda: inspect(place, options, history, TASKS, python))
        yield row(f"{WORK}, bubblewrap", seconds, "Inspect AI, no containers", theirs, faster=True)
    if not options.image:
        return
    words += ["sandbox=docker", f"sandbox.base_image={options.image}"]
    seconds = ours(place, words)
    if options.harbor:
        place.ownbench("export", *words, "export.format=harbor", "export.network=public")
        for init, name in ((True, "Harbor with `init: true`"), (False, "Harbor as shipped")):
            timing, rewards = harbor(place, options, place.out / "tasks", init)
            assert sum(rewards.values()) == TASKS
            yield row(f"{WORK}, Docker", seconds, name, timing.seconds, faster=True)
    if options.swebench:
        place.ownbench("export", *words)
        timing, resolved = swebench(place, options, place.out / "instances.jsonl", "gold")
        assert sum(resolved.values()) == TASKS
        yield row(f"{WORK}, Docker", seconds, "swebench as shipped", timing.seconds, faster=True)
