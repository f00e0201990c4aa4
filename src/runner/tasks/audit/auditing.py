"""The audit of one task: its statement, read beside its fix and its tests."""

from runner.tasks.audit.flags import raise_flags
from runner.tasks.audit.leaks import LeakFilter
from runner.tasks.cached_fix import CachedFix
from runner.tasks.stages import Audit, Candidate, Statement


def audit_task(candidate: Candidate, statement: Statement, fix: CachedFix) -> Audit:
    return fix.cached(Audit, lambda: _audit(candidate, statement, fix), candidate.source, statement)


def _audit(candidate: Candidate, statement: Statement, fix: CachedFix) -> Audit:
    files, parsed = fix.files, fix.parsed
    flags = {}
    # Whoever writes a task folder chose its words and its size, and its tests are in plain view.
    if candidate.source != "dir":
        flags = raise_flags(statement.request, statement.text, statement.topics, parsed, fix.needed_names)
    if LeakFilter(parsed, fix.needed_names).found_in(statement.request):
        flags["contains_fix"] = "The statement quotes the fix."
    lines = parsed.store.changed_lines(files.snapshot, files.solution) if files.solution else {}
    return Audit(
        flags=flags,
        adds_public_names=any(not name.private for name in fix.needed_names),
        changed_lines={path: lines.get(path, 0) for path in files.source_files},
        bytes_to_read=sum(len(parsed.content(one.before)) for one in parsed.changes if one.path in files.source_files),
    )
