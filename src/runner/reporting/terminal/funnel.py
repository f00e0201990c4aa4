"""How many changes became tasks, why the others did not, and what would help."""

from collections import Counter

from rich.table import Table

from runner.records import Dropped, TaskSet
from runner.reporting.terminal.console import console, plain
from runner.reporting.terminal.progress import say

# For each reason: what it means, and the setting that would help where the set-up may be at fault.
REASONS = {
    "passes_before": ("tests pass without the fix, as in a refactor", ""),
    "breaks_tests": ("the fix breaks tests that passed", ""),
    "reverted": ("undone later", ""),
    "revert": ("only undoes a change", ""),
    "duplicate": ("the same fix as another", ""),
    "too_large": ("too many files", ""),
    "flaky": ("its tests come and go", ""),
    "cannot_fail": ("the test runner passes anything", "Check environment.test and environment.report."),
    "skipped": ("its tests are skipped here", "If they need a package, add environment.packages=[NAME]."),
    "no_toolchain": (
        "language not recognised",
        "Give the commands: environment.test, with environment.install and environment.report.",
    ),
    "environment": (
        "dependencies did not install",
        "Try environment.runtime=VERSION, environment.system_packages=[NAME] or environment.install=COMMAND.",
    ),
    "no_tests": (
        "no tests were seen",
        "Try environment.packages=[NAME], environment.generate=COMMAND or environment.root=FOLDER.",
    ),
    "fails_with_fix": (
        "its tests fail even with the fix",
        "Try environment.packages=[NAME], environment.service=COMMAND or environment.variables.NAME=VALUE.",
    ),
    "suite_broken": (
        "the rest of the suite does not run",
        "Leave out what cannot run with environment.test_args=[...].",
    ),
    "snapshot_broken": ("the snapshot does not build", "Try environment.build=COMMAND."),
    "limit": (
        "the tests passed a limit",
        "Raise the limit named, or leave out slow tests with environment.test_args=[...].",
    ),
    "sandbox": ("the sandbox failed", "Run `doctor`, then `mine` again."),
}
LOG_LINES = 12
SHOWN_TASKS = 40


def print_funnel(task_set: TaskSet, brief: bool = False) -> None:
    tasks, dropped = task_set.tasks, task_set.dropped
    by_hand = any(task.source == "dir" for task in tasks) or any(
        one.reason not in REASONS and not one.title for one in dropped
    )
    candidates = len(tasks) + len(dropped)
    steps = (
        []
        if task_set.scanned == candidates and by_hand
        else [f"{task_set.scanned} changes scanned", f"{candidates} touch source and tests"]
    )
    say(
        f"{task_set.repository}: " + " > ".join([*(steps or [f"{candidates} given"]), f"{len(tasks)} validated tasks"]),
        "bold",
    )
    for one in dropped if by_hand else ():
        say(f"  Dropped {one.commit} ({one.reason}). {one.detail}")
    if brief or by_hand:
        return
    counts = Counter(one.reason for one in dropped).most_common()
    for reason, count in counts:
        meaning = (
            REASONS[reason][0] if reason in REASONS else next(one.detail for one in dropped if one.reason == reason)
        )
        say(f"  {count:>4} {reason}: {meaning}")
    mendable = [reason for reason, _ in counts if REASONS.get(reason, ("", ""))[1]]
    lost = sum(count for reason, count in counts if reason in mendable)
    for reason in mendable[:2] if lost * 4 > len(tasks) else ():
        _explain(max((one for one in dropped if one.reason == reason), key=lambda one: bool(one.log)))
    if not candidates:
        say("No change alters both source and tests. Look further back with tasks.max_commits (a shallow clone needs")
        say("`git fetch --unshallow` first), or say which files are tests with environment.tests=[PATTERN].")


def _explain(example: Dropped) -> None:
    say(f"\nFor example, {example.commit[:10]} ({example.reason}): {example.detail}", "bold")
    for line in example.log.strip().splitlines()[-LOG_LINES:]:
        say(f"    {line[:300]}", "dim")
    if "git-lfs" in example.log:
        say("Files are in Git LFS: run `git lfs fetch --all` in the repository.", "yellow")
    say(REASONS[example.reason][1], "yellow")


def print_tasks(task_set: TaskSet) -> None:
    if not task_set.tasks:
        return
    table = Table("task", "area", "size", "kind", "title", box=None, pad_edge=False, header_style="dim")
    for column in table.columns:
        column.no_wrap = True
    table.columns[-1].ratio, table.expand = 1, True
    for task in task_set.tasks[:SHOWN_TASKS]:
        title = f"{'! ' if task.flags else ''}{task.title}"
        table.add_row(*map(plain, (task.id, task.area[-24:], task.size, task.kind, title)))
    console.print("", table)
    if more := len(task_set.tasks[SHOWN_TASKS:]):
        say(f"and {more} more.")
    if flags := Counter(flag for task in task_set.tasks for flag in task.flags).most_common():
        flagged = sum(bool(task.flags) for task in task_set.tasks)
        say(f"\n! {flagged} flagged by the audit: " + ", ".join(f"{count} {flag}" for flag, count in flags) + ".")
