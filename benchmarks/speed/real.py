"""Mining and grading a real pytest project, against its own suite run bare."""

import time
from argparse import Namespace
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

from timing import Place, row

from runner.config.loading.building import load_toolchains
from runner.config.schema.limits import Limits
from runner.environments.factory import EnvironmentFactory
from runner.records import Task
from runner.sandbox.bubblewrap import BubblewrapSandbox
from runner.storage.git import GitStore
from runner.storage.home import Home
from runner.storage.runs import RunFolder

SAMPLE = 16
WRONG = "--- /dev/null\n+++ b/comment.py\n@@ -0,0 +1 @@\n+# Nothing else changes.\n"


def bare(home: Path, store: str, tasks: Sequence[Task]) -> float:
    """Only `python -m pytest` is timed: each merged fix is checked out and installed beforehand."""
    environments = EnvironmentFactory(
        home, store, BubblewrapSandbox(), load_toolchains(), Limits(), GitStore(Home(home), store)
    )
    with ExitStack() as sandboxes, ThreadPoolExecutor(2) as pool:
        testbeds = [sandboxes.enter_context(environments.for_task(task).open(str(task.solution))) for task in tasks]
        assert all(testbed.prepared.ok for testbed in testbeds)
        started = time.monotonic()
        runs = list(pool.map(lambda testbed: testbed.session.run("python -m pytest -q", 600), testbeds))
        assert all(" passed" in run.output for run in runs)
        return time.monotonic() - started


def measure(place: Place, options: Namespace) -> Iterator[str]:
    if not options.repository:
        return
    words = [f"repo={Path(options.repository).resolve()}", "workers.verify=2"]
    mining = place.ownbench("mine", *words)
    task_set = RunFolder(place.out).task_set()
    count = len(task_set.tasks)
    sample = [task_set.tasks[number * count // SAMPLE] for number in range(SAMPLE)]
    floor = bare(place.path / "home", task_set.store, sample)
    work = f"Mining {count} tasks, {mining.cpu_seconds / count:.1f} CPU s each"
    yield row(work, mining.seconds, "One bare suite a task", floor * count / SAMPLE)

    words.append(f"only={','.join(task.id for task in sample)}")
    seconds = place.ownbench(*words).seconds
    assert place.passes() == SAMPLE
    yield row(f"{SAMPLE} real tasks, all passing", seconds, "Their bare suites", floor)

    patches = place.new()
    for number, task in enumerate(sample):
        right = RunFolder(place.out).fix_path(task.id).read_bytes()
        (patches / f"{task.id}.diff").write_bytes(WRONG.encode() if number % 2 else right)
    words += ["model=patches", f"model.path={patches}"]
    seconds = place.ownbench(*words).seconds
    assert place.passes() == SAMPLE // 2
    yield row("The same, half the patches wrong", seconds, "Their bare suites", floor)

    seconds = place.ownbench(*words, "reuse_verdicts=true").seconds
    runs = sum(not trial["cached"] for trial in place.rows("trials"))
    yield row(f"The same again: {runs} test runs", seconds, "Their bare suites", floor)
