"""Verdicts that say what went wrong."""

from collections.abc import Sequence

from runner.records import Verdict
from runner.sandbox.session import CommandResult

LOG_CHARACTERS = 6000
LISTED_TESTS = 50
LIMIT_KEYS = {"time": "test_seconds", "output": "output_mb", "memory": "memory_mb", "report": "report_mb"}
STOPPED = "Stopped at limits."


def log_of(completed: CommandResult) -> str:
    return completed.output[-LOG_CHARACTERS:]


def limit_of(completed: CommandResult) -> str:
    return f"{STOPPED}{LIMIT_KEYS.get(completed.stopped_by or '', completed.stopped_by)}."


def failure(reason: str, detail: str, completed: CommandResult, tests: Sequence[str] = ()) -> Verdict:
    if completed.stopped_by:
        reason, detail, tests = "timeout" if completed.stopped_by == "time" else reason, limit_of(completed), ()
    return Verdict(
        outcome="fail", reason=reason, detail=detail, failing_tests=tuple(tests[:LISTED_TESTS]), log=log_of(completed)
    )


def hit_a_limit(verdict: Verdict) -> bool:
    return verdict.detail.startswith(STOPPED)
