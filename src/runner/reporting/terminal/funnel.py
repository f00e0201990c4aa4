"""How many changes became tasks, why the others did not, and what would help."""

from collections import Counter
from collections.abc import Sequence

from rich.table import Table

from runner.records import Dropped, TaskSet
from runner.reporting.terminal.console import console, plain
from runner.reporting.terminal.progress import say
from runner.reporting.text.wording import count, percent
from runner.tasks.drop_reasons import DropReason, traits_of

LOG_LINES = 12
SHOWN_TASKS = 40
NEVER_MINED = (
    DropReason.NO_COMMIT,
    DropReason.SOLUTION_REJECTED,
    DropReason.SOLUTION_FAILS,
    DropReason.PASSES_UNTOUCHED,
)


def print_funnel(task_set: TaskSet, brief: bool = False) -> None:
    """Tasks that the user gave are accounted for one by one, and mined ones by reason."""
    tasks, dropped = task_set.tasks, task_set.dropped
    candidates = len(tasks) + len(dropped)
    reasons = Counter(one.reason for one in dropped)
    were_given = any(task.source != "git" for task in tasks) or any(one.code in reasons for one in NEVER_MINED)
    start = f"{task_set.scanned} changes scanned > {candidates} touch source and tests"
    if were_given and task_set.scanned == candidates:
        start = f"{candidates} given"
    say(f"{task_set.repository}: {start} > {len(tasks)} validated tasks", "bold")
    if not brief:
        _print_unchecked(task_set)
    if were_given:
        for one in dropped:
            say(f"  Dropped {one.commit} ({one.reason}). {one.detail}")
    if brief or were_given:
        return

    examples = {reason: _clearest(dropped, reason) for reason, _ in reasons.most_common()}
    for reason, example in examples.items():
        say(f"  {reasons[reason]:>4} {reason}: {traits_of(example).meaning}")
    mendable = [example for example in examples.values() if traits_of(example).advice]
    if sum(reasons[example.reason] for example in mendable) > len(tasks) / 4:
        for example in mendable[:2]:
            _explain(example)
    if not candidates:
        say("No change alters both source and tests. Look further back with tasks.max_commits (a shallow clone needs")
        say("`git fetch --unshallow` first), or say which files are tests with environment.tests=[PATTERN].")


def _print_unchecked(task_set: TaskSet) -> None:
    partial = [task for task in task_set.tasks if task.unchecked.failed or "weak_check" in task.flags]
    if not partial:
        return
    lost = sum(task.unchecked.failed + task.unchecked.skipped for task in partial)
    required = sum(len(task.fail_to_pass) + len(task.pass_to_pass) for task in partial)
    causes: Counter[str] = Counter()
    for task in partial:
        causes[task.unchecked.cause] += task.unchecked.failed or task.unchecked.skipped
    share = percent(lost / (lost + required))
    say(
        f"  In {count(len(partial), 'task')}, {share} of the tests fail or are skipped with the fix, and check nothing."
    )
    if causes.most_common(1)[0][0]:
        say(f"  Most often: {causes.most_common(1)[0][0]}")


def _clearest(dropped: Sequence[Dropped], reason: str) -> Dropped:
    """The first that has output to show, if any has."""
    return max((one for one in dropped if one.reason == reason), key=lambda one: bool(one.log))


def _explain(example: Dropped) -> None:
    say(f"\nFor example, {example.commit[:10]} ({example.reason}): {example.detail}", "bold")
    for line in example.log.strip().splitlines()[-LOG_LINES:]:
        say(f"    {line[:300]}", "dim")
    if "git-lfs" in example.log:
        say("Files are in Git LFS: run `git lfs fetch --all` in the repository.", "yellow")
    say(traits_of(example).advice, "yellow")


def print_tasks(task_set: TaskSet) -> None:
    if not task_set.tasks:
        return
    table = Table("task", "area", "size", "kind", "title", box=None, pad_edge=False, header_style="dim")
    for column in table.columns:
        column.no_wrap = True
    table.columns[-1].ratio = 1
    table.expand = True
    for task in task_set.tasks[:SHOWN_TASKS]:
        title = f"{'! ' if task.flags else ''}{task.title}"
        table.add_row(*map(plain, (task.id, task.area[-24:], task.size, task.kind, title)))
    console.print("", table)
    if len(task_set.tasks) > SHOWN_TASKS:
        say(f"and {len(task_set.tasks) - SHOWN_TASKS} more.")
    flags = Counter(flag for task in task_set.tasks for flag in task.flags).most_common()
    if flags:
        flagged = sum(bool(task.flags) for task in task_set.tasks)
        say(f"\n! {flagged} flagged by the audit: " + ", ".join(f"{number} {flag}" for flag, number in flags) + ".")
