"""Reads the events of `go test -json`."""

import json
from collections.abc import Iterator
from typing import NamedTuple

from runner.toolchains.base import Status

STATUSES: dict[str, Status] = {"pass": "passed", "skip": "skipped"}
MESSAGE_CHARACTERS = 2000


class GoResult(NamedTuple):
    package: str
    test: str
    status: Status
    message: str


def read_events(report: bytes) -> Iterator[GoResult]:
    """A test that started and never ended has failed. One that ends without having started cannot pass."""
    running: dict[tuple[str, str], str] = {}  # with its output so far
    for line in report.splitlines():
        try:
            event = json.loads(line)
        except (ValueError, RecursionError):
            continue
        match event:
            case {"Action": "run", "Package": str(package), "Test": str(test)}:
                running.setdefault((package, test), "")
            case {"Action": "output", "Package": str(package), "Test": str(test), "Output": str(text)}:
                if (package, test) in running and not text.lstrip().startswith(("===", "---")):
                    running[package, test] = (running[package, test] + text)[:MESSAGE_CHARACTERS]
            case {"Action": "fail", "Package": str(package), "Test": str(test)}:
                yield GoResult(package, test, "failed", running.pop((package, test), ""))
            case {"Action": "pass" | "skip" as action, "Package": str(package), "Test": str(test)}:
                if running.pop((package, test), None) is not None:
                    yield GoResult(package, test, STATUSES[action], "")
    for (package, test), output in running.items():
        yield GoResult(package, test, "failed", output)
