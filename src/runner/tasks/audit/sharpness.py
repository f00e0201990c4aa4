"""Measures how much of a fix its tests notice, by undoing it one hunk at a time."""

import io
import re
from collections.abc import Callable, Iterator, Sequence

from runner.records import Record, Task, digest
from runner.storage.git import File, Store
from runner.storage.home import Home
from runner.tasks.audit.fix import Edit, Fix, Hunk

MOST_HUNKS = 12
NEARBY = 3  # lines; closer changes are one hunk
# Undoing an import breaks its users, which says nothing about the tests.
IMPORT = re.compile(r"\s*(?:import |from \S+ import |(?:pub )?use |.*= require\()")
NEVER_RUN = (".pyi", ".d.ts", ".md", ".rst", ".txt")


class Sharpness(Record):
    noticed: int
    hunks: int


def sharpness_of(
    tasks: Sequence[Task], store: Store, home: Home, fails: Callable[[Sequence[tuple[Task, str]]], list[bool]] | None
) -> dict[str, float]:
    """By task id. Without `fails`, only what was measured earlier."""
    cache = home.cache("sharpness")
    if not fails and not any(cache.path.iterdir()):
        return {}
    keys = {task.id: _key(task) for task in tasks if task.solution}
    known = {name: found for name, key in keys.items() if (found := cache.get(key, Sharpness))}
    if fails:
        new = [task for task in tasks if task.id in keys and task.id not in known]
        jobs = [(task, tree) for task in new for tree in _partial_fixes(Fix(task, store))]
        results = list(zip(jobs, fails(jobs) if jobs else [], strict=True))
        for task in new:
            noticed = [failed for (graded, _), failed in results if graded is task]
            known[task.id] = Sharpness(noticed=sum(noticed), hunks=len(noticed))
            cache.put(keys[task.id], known[task.id])
    return {name: found.noticed / found.hunks for name, found in known.items() if found.hunks}


def _key(task: Task) -> str:
    graded_by = (task.fail_to_pass, task.pass_to_pass, task.gates, task.verify, task.intent, task.environment)
    return digest(task.snapshot, task.solution, task.source_files, graded_by, MOST_HUNKS)


def _partial_fixes(fix: Fix) -> Iterator[str]:
    """Trees of the whole fix less one hunk. Of a long fix, hunks are taken at even steps."""
    assert fix.task.solution
    hunks = [(edit, hunk) for edit in fix.sources if not edit.path.endswith(NEVER_RUN) for hunk in _live_hunks(edit)]
    count = min(len(hunks), MOST_HUNKS)
    changes = {change.path: change for change in fix.changes}
    for edit, hunk in (hunks[step * len(hunks) // count] for step in range(count)):
        _, before, after = changes[edit.path]
        if not before or not after:
            yield fix.store.edit(fix.task.solution, {edit.path: before})
            continue
        old, new = (io.BytesIO(fix.content(entry)).readlines() for entry in (before, after))
        new[hunk.added.start : hunk.added.stop] = old[hunk.removed.start : hunk.removed.stop]
        yield fix.store.edit(fix.task.solution, {edit.path: File(b"".join(new), after.mode)})


def _live_hunks(edit: Edit) -> list[Hunk]:
    """Those that change code, not just comments, imports or layout."""
    old, new = edit.before.code.split("\n"), edit.after.code.split("\n")

    def code(lines: list[str], numbers: range) -> str:
        kept = [
            line.rstrip() for line in lines[numbers.start : numbers.stop] if line.strip() and not IMPORT.match(line)
        ]
        indent = kept[0][: -len(kept[0].lstrip())] if kept and edit.after.language == "python" else ""
        return indent + "".join("".join(kept).split())

    live: list[Hunk] = []
    for hunk in edit.hunks:
        if code(old, hunk.removed) == code(new, hunk.added):
            continue
        if live and hunk.added.start - live[-1].added.stop <= NEARBY:
            last = live.pop()
            hunk = Hunk(range(last.removed.start, hunk.removed.stop), range(last.added.start, hunk.added.stop))
        live.append(hunk)
    return live
