"""Which tests a patch must pass, given the runs of a validation."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from runner.environments.testbed import TestRun, files_with
from runner.records import UncheckedTests
from runner.tasks.validation.targets import short_name
from runner.toolchains.base import Result

VARYING = re.compile(r"0x[0-9a-f]+")


class RequiredTests(NamedTuple):
    """The fields are those of a `Task`."""

    target_files: tuple[str, ...]
    fail_to_pass: tuple[str, ...]
    pass_to_pass: tuple[str, ...]
    excused_tests: tuple[str, ...]
    canary_reported: bool
    unchecked: UncheckedTests


def red_on_snapshot(tests: Mapping[str, Result], snapshot: TestRun) -> set[str]:
    """Those that did not pass there, or whose file did not load. One that is merely absent may come from new data."""
    not_loaded = files_with("failed", snapshot.results) - files_with("passed", snapshot.results)
    return {
        test
        for test, result in tests.items()
        if not snapshot.passed(test) and (test in snapshot.results or result.file in not_loaded)
    }


def unchecked_tests(results: Mapping[str, Result]) -> UncheckedTests:
    failed = [result for result in results.values() if result.status == "failed"]
    skipped = [result for result in results.values() if result.status == "skipped"]
    causes = Counter(_cause(result) for result in failed or skipped if result.message.strip())
    return UncheckedTests(
        failed=len(failed), skipped=len(skipped), cause=max(causes, key=causes.__getitem__, default="")
    )


def _cause(result: Result) -> str:
    """The first line of a message, or the last of a traceback."""
    lines = result.message.strip().splitlines()
    line = lines[-1] if lines[-1].startswith("E ") else lines[0]
    return VARYING.sub("0x", line.removeprefix("E ").strip())[:160]


def as_published(tests: Sequence[str], published: Sequence[str]) -> list[str]:
    """The tests that a publisher's list names: whole, cut at the first space, or by their bare function."""
    names = {*published, *(name.partition(" (")[0] for name in published)}  # unittest writes `name (module.Class)`
    return [test for test in tests if names & {test, test.partition(" ")[0], short_name(test)}]
