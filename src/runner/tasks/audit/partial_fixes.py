"""Trees of a fix with one hunk undone."""

import io
from collections.abc import Iterator

from runner.storage.git import File
from runner.tasks.parsing.fix import FileEdit, Fix, Hunk
from runner.tasks.parsing.source_file import SourceFile

MOST_HUNKS = 12
NEARBY = 3  # lines; closer changes are one hunk
NEVER_RUN = (".pyi", ".d.ts", ".md", ".rst", ".txt")


def partial_fixes(fix: Fix) -> Iterator[str]:
    """Trees of the whole fix less one hunk. Of a long fix, hunks are taken at even steps."""
    assert fix.files.solution
    hunks = [(edit, hunk) for edit in fix.sources if not edit.path.endswith(NEVER_RUN) for hunk in _code_hunks(edit)]
    count = min(len(hunks), MOST_HUNKS)
    changes = {change.path: change for change in fix.changes}
    for step in range(count):
        edit, hunk = hunks[step * len(hunks) // count]
        change = changes[edit.path]
        if not change.before or not change.after:
            yield fix.store.edit(fix.files.solution, {edit.path: change.before})
            continue
        old, new = (io.BytesIO(fix.content(entry)).readlines() for entry in (change.before, change.after))
        new[hunk.added.start : hunk.added.stop] = old[hunk.removed.start : hunk.removed.stop]
        yield fix.store.edit(fix.files.solution, {edit.path: File(b"".join(new), change.after.mode)})


def _code_hunks(edit: FileEdit) -> list[Hunk]:
    """Those that change code, not just comments, imports or layout."""
    kept: list[Hunk] = []
    for hunk in edit.hunks:
        if _bare_code(edit.before, hunk.removed) == _bare_code(edit.after, hunk.added):
            continue
        if kept and hunk.added.start - kept[-1].added.stop <= NEARBY:
            last = kept.pop()
            hunk = Hunk(range(last.removed.start, hunk.removed.stop), range(last.added.start, hunk.added.stop))
        kept.append(hunk)
    return kept


def _bare_code(source: SourceFile, numbers: range) -> str:
    """Those lines without layout or imports. Undoing an import breaks its users, which says nothing of the tests."""
    numbered = enumerate(source.code.split("\n")[numbers.start : numbers.stop], numbers.start)
    lines = [line for number, line in numbered if line.strip() and number not in source.import_lines]
    code = "".join("".join(lines).split())
    if lines and source.family == "python":  # where indentation has meaning
        return lines[0].removesuffix(lines[0].lstrip()) + code
    return code
