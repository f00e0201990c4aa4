"""Trees of a fix with one hunk undone."""

import io
import re
from collections.abc import Iterator

from runner.storage.git import File
from runner.tasks.parsing.fix import FileEdit, Fix, Hunk

MOST_HUNKS = 12
NEARBY = 3  # lines; closer changes are one hunk
# Undoing an import breaks its users, which says nothing about the tests.
IMPORT = re.compile(r"\s*(?:import |from \S+ import |(?:pub )?use |.*= require\()")


NEVER_RUN = (".pyi", ".d.ts", ".md", ".rst", ".txt")


def partial_fixes(fix: Fix) -> Iterator[str]:
    """Trees of the whole fix less one hunk. Of a long fix, hunks are taken at even steps."""
    assert fix.files.solution
    hunks = [(edit, hunk) for edit in fix.sources if not edit.path.endswith(NEVER_RUN) for hunk in _live_hunks(edit)]
    count = min(len(hunks), MOST_HUNKS)
    changes = {change.path: change for change in fix.changes}
    for edit, hunk in (hunks[step * len(hunks) // count] for step in range(count)):
        _, before, after = changes[edit.path]
        if not before or not after:
            yield fix.store.edit(fix.files.solution, {edit.path: before})
            continue
        old, new = (io.BytesIO(fix.content(entry)).readlines() for entry in (before, after))
        new[hunk.added.start : hunk.added.stop] = old[hunk.removed.start : hunk.removed.stop]
        yield fix.store.edit(fix.files.solution, {edit.path: File(b"".join(new), after.mode)})


def _live_hunks(edit: FileEdit) -> list[Hunk]:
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
