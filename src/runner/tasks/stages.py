"""The records that a task passes through."""

from runner.records import Record


class FixFiles(Record):
    """The trees before and after a fix, and which of its changed files are source and which are tests."""

    commit: str | None = None
    snapshot: str
    solution: str | None = None
    source_files: tuple[str, ...] = ()
    test_files: tuple[str, ...] = ()
    fix_lines: int = 0  # added plus removed, in `source_files`
