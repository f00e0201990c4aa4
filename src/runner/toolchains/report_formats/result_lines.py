"""Per-test results as ownbench's own reporters write them: one JSON list a line."""

import json
from collections.abc import Iterator
from contextlib import suppress

from runner.toolchains.base import Result


def read_result_lines(report: bytes) -> Iterator[Result]:
    """Each line is `[test, status, file, message]`. Any other line is ignored."""
    for line in report.splitlines():
        with suppress(ValueError, RecursionError):
            match json.loads(line):
                case [str(test), "passed" | "failed" | "skipped" as status, str(file), str(message)]:
                    yield Result(test, status, file, message)
