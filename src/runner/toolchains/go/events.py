"""Reads the events of `go test -json`."""

import json
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from runner.toolchains.base import Status

STATUSES: dict[str, Status] = {"pass": "passed", "fail": "failed", "skip": "skipped"}


class Verdict(NamedTuple):
    package: str
    test: str
    status: Status
    output: str


def verdicts(report: bytes) -> Iterator[Verdict]:
    """A test that started and never ended has failed."""
    running: dict[tuple[str, str], None] = {}
    output: dict[tuple[str, str], str] = defaultdict(str)
    for line in report.splitlines():
        with suppress(ValueError, RecursionError):
            match json.loads(line):
                case {"Action": "run", "Package": str(package), "Test": str(test)}:
                    running[package, test] = None
                case {"Action": "output", "Package": str(package), "Test": str(test), "Output": str(text)}:
                    if len(output[package, test]) < 2000 and not text.lstrip().startswith(("===", "---")):
                        output[package, test] += text
                case {"Action": str(action), "Package": str(package), "Test": str(test)} if action in STATUSES:
                    if (package, test) in running or action == "fail":
                        running.pop((package, test), None)
                        message = output.pop((package, test), "") if action == "fail" else ""
                        yield Verdict(package, test, STATUSES[action], message[:2000])
    for package, test in running:
        yield Verdict(package, test, "failed", output[package, test][:2000])
