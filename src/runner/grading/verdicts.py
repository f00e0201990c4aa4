"""Verdicts that say what went wrong."""

from collections.abc import Sequence

from runner.records import Verdict
from runner.sandbox.session import CommandResult

LOG_CHARACTERS = 6000
LISTED_TESTS = 50
LIMIT_KEYS = {"time": "test_seconds", "output": "output_mb", "memory": "memory_mb", "report": "report_mb"}
NO_TESTS_SEEN = "No tests were seen"
STOPPED = "Stopped at limits."


def limit_message(stopped_by: str) -> str:
    return f"{STOPPED}{LIMIT_KEYS.get(stopped_by, stopped_by)}."


def failure(reason: str, detail: str, completed: CommandResult, tests: Sequence[str] = ()) -> Verdict:
    """If the command was stopped at a limit, that is the cause, whatever was seen of its tests."""
    log = completed.output[-LOG_CHARACTERS:]
    if completed.stopped_by == "time":
        reason = "timeout"
    if completed.stopped_by:
        return Verdict(outcome="fail", reason=reason, detail=limit_message(completed.stopped_by), log=log)
    return Verdict(outcome="fail", reason=reason, detail=detail, failing_tests=tuple(tests[:LISTED_TESTS]), log=log)


def hit_a_limit(verdict: Verdict) -> bool:
    return verdict.detail.startswith(STOPPED)


def may_be_the_machines(verdict: Verdict) -> bool:
    """Whether another try might end otherwise, so that it must not be cached."""
    return hit_a_limit(verdict) or verdict.detail.startswith(NO_TESTS_SEEN)
