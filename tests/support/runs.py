"""Runs and run folders, from a row of marks a task and one mark a repeat.

P passes, F fails its target tests, G breaks another test, T tampers, R is rejected, - gives no patch, E is an error
and . has not run.
"""

from datetime import UTC, datetime, timedelta

from runner.records import Call, Change, EnvironmentSpec, Review, Run, RunInfo, Step, Task, TaskSet, Trial, Usage
from runner.storage.files import replace
from runner.storage.runs import RunFolder

START = datetime(2026, 3, 1, 9, tzinfo=UTC)
MARKS = {
    "P": ("pass", None),
    "F": ("fail", "target_tests"),
    "G": ("fail", "regression"),
    "T": ("fail", "tampered"),
    "R": ("patch_rejected", None),
    "-": ("no_patch", None),
    "E": ("error", None),
}


def diff_of(line):
    return f"--- a/shop/cart.py\n+++ b/shop/cart.py\n@@ -7,2 +7,2 @@\n def total(items):\n-    return 0\n+    {line}\n"


def make_task(number, merged_at=None, **fields):
    change = None
    if merged_at:
        change = Change(commit="c", base_commit="b", message="", started_at=merged_at, merged_at=merged_at)
    defaults = {
        "id": f"t{number}",
        "source": "git",
        "snapshot": f"tree-{number}",
        "environment": EnvironmentSpec(toolchain="python"),
        "title": f"Fix number {number}",
        "statement": f"Statement of task {number}.",
        "area": "core",
        "change": change,
    }
    return Task(**defaults | fields)


def make_trial(task, repeat, mark, **fields):
    outcome, reason = MARKS[mark]
    applied = {"lines_ratio": 1.0, "files_ratio": 1.0, "files_outside_area": 0} if outcome in ("pass", "fail") else {}
    failing = ("tests/test_cart.py::test_total",) if outcome == "fail" else ()
    defaults = {"outcome": outcome, "reason": reason, "failing_tests": failing, "started_at": START, **applied}
    return Trial(task=task, repeat=repeat, **defaults | fields)


def make_call(task, repeat, cost, **fields):
    usage = Usage(input=1000, output=100)
    return Call(task=task, repeat=repeat, model="m", started_at=START, seconds=1, usage=usage, cost_usd=cost, **fields)


def make_review(task, repeat, decision="merge", **fields):
    return Review(task=task, repeat=repeat, decision=decision, reviewed_at=START, **fields)


def make_run(*rows, name="model-a", tasks=None, cost=0.1, day=0, served=None, reviews=(), trial=None, **info):
    """Each trial makes one call that costs `cost`. `trial` holds more fields for every trial."""
    tasks = tuple(tasks or (make_task(number) for number in range(1, len(rows) + 1)))
    trials = tuple(
        make_trial(task.id, repeat, mark, cost_usd=cost, **trial or {})
        for task, row in zip(tasks, rows, strict=True)
        for repeat, mark in enumerate(row, 1)
        if mark != "."
    )
    defaults = {
        "id": f"{name}-{day}",
        "name": name,
        "repository": "shop",
        "model": name,
        "harness": "agent",
        "sandbox": "bwrap",
        "repeats": max(map(len, rows), default=1),
        "task_set": TaskSet(repository="shop", store="shop", tasks=tasks).digest,
        "started_at": START + timedelta(days=day),
        "config": {},
    }
    calls = tuple(make_call(each.task, each.repeat, cost, served_model=served) for each in trials)
    return Run(info=RunInfo(**defaults | info), tasks=tasks, trials=trials, calls=calls, reviews=tuple(reviews))


def write_run(path, run, diff=None, steps=None):
    """The run as the pipeline leaves it. Unless `diff` is given, each trial's differs from all others."""
    folder = RunFolder(path)
    folder.write_info(run.info)
    folder.write_task_set(TaskSet(repository=run.info.repository, store="shop", tasks=run.tasks))
    for task in run.tasks:
        replace(folder.fix_path(task.id), diff_of("return sum(items)"))
    trials = []
    for number, trial in enumerate(run.trials):
        files = {"transcript": folder.write_transcript(trial.key, steps or [Step(role="assistant", text="Done.")])}
        if trial.outcome not in ("no_patch", "error"):
            text = diff or diff_of(f"return {sum(run.info.id.encode())} + {number}")
            files["diff"] = folder.write_diff(trial.key, text if isinstance(text, bytes) else text.encode())
        trials.append(trial.model_copy(update=files))
    entries = (*run.calls, *trials, *run.reviews)
    replace(folder.journal.path, "".join(entry.model_dump_json() + "\n" for entry in entries))
    return folder
