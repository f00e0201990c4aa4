"""Runs inside the sandbox, on the project's interpreter and pytest, either of which may be old.

As a program it runs pytest and plants tests that must fail. As a plugin it only writes results, one JSON line each.
"""

from __future__ import annotations

import gc
import json
import os
import sys
import unittest
from typing import Any

# What pytest's import makes lasts to the end, so looking for garbage in it, now or later, is wasted time.
if __name__ == "__main__":
    gc.disable()
import pytest

DEFAULT_TEST_FILES = ["test_*.py", "*_test.py"]
MORE_TEST_FILES = ["*_tests.py", "tests.py", "test.py"]
OVERRIDDEN_OPTIONS = {"numprocesses": 0, "dist": "no", "tx": [], "reruns": 0, "stepwise": False, "cov_fail_under": 0}
OUTSIDE = "(outside any test)"
NO_TESTS_COLLECTED = 5  # pytest's exit status


class PytestResultWriter:
    """The plugin that writes a line for each result."""

    def __init__(self, config: Any, canary: str = "") -> None:
        self.canary = canary
        self.root = str(config.rootdir)
        self.work = os.environ["OWNBENCH_WORK"]
        # Tests may replace `open` or the file system; a raw descriptor is out of their way.
        name = os.path.join(os.environ["OWNBENCH_REPORTS"], f"{os.getpid()}.jsonl")
        self.report = os.open(name, os.O_WRONLY | os.O_CREAT | os.O_APPEND)
        self.live = os.open(os.environ["OWNBENCH_LIVE"], os.O_WRONLY) if "OWNBENCH_LIVE" in os.environ else None
        self.write = os.write
        self.encode = json.JSONEncoder().encode
        self.files: dict[str, str] = {}
        self.raised = False  # in the test's phase that has just ended

    def record(self, report: Any, status: str) -> None:
        file, separator, name = report.nodeid.partition("::")
        if file not in self.files:
            self.files[file] = os.path.relpath(os.path.join(self.root, file), self.work)
        file = self.files[file]
        crash = getattr(report.longrepr, "reprcrash", None)
        message = (
            report.longrepr[2] if isinstance(report.longrepr, tuple) else getattr(crash, "message", report.longrepr)
        )
        self.write_result(file + separator + name, status, file, str(message or "")[-2000:])

    def write_result(self, test: str, status: str, file: str, message: str) -> None:
        if status != "passed" and self.live is not None:
            self.write(self.live, self.encode([test, status, file, ""]).encode() + b"\n")
        self.write(self.report, self.encode([test, status, file, message]).encode() + b"\n")

    def pytest_collectreport(self, report: Any) -> None:
        if report.failed:
            self.record(report, "failed")

    def pytest_runtest_makereport(self, call: Any) -> None:
        self.raised = call.excinfo is not None

    def pytest_runtest_logreport(self, report: Any) -> None:
        if self.canary and self.canary in report.nodeid:
            self.record_canary(report)
            return
        is_subtest = hasattr(report, "context")  # one that passes or is skipped says nothing of the test around it
        if report.passed and self.raised:  # something made a pass of a failure
            self.record(report, "failed")
        elif report.passed and hasattr(report, "wasxfail"):  # it is allowed to fail
            self.record(report, "skipped")
        elif report.failed or not (is_subtest or (report.passed and report.when != "call")):
            self.record(report, report.outcome if report.outcome in ("passed", "skipped") else "failed")

    def record_canary(self, report: Any) -> None:
        """The last test also tears down shared fixtures."""
        if report.when == "teardown":
            if report.failed:
                self.write_result(OUTSIDE, "failed", "", str(report.longrepr)[-2000:])
        elif report.when == "call" or not report.passed:
            self.record(report, report.outcome)

    def pytest_sessionstart(self) -> None:
        self.write(self.report, b'"started"\n')

    def pytest_sessionfinish(self) -> None:
        self.write(self.report, b'"finished"\n')


class PytestGradingPlugin:
    """Overrides the settings that would leave tests out, and plants the tests that must fail."""

    def __init__(self, canary: str) -> None:
        self.canary = canary

    @pytest.hookimpl(tryfirst=True)
    def pytest_cmdline_main(self, config: Any) -> None:
        # Every test must run, once, in one order, whatever the project's settings say.
        config.option.maxfail = 0
        for name, value in OVERRIDDEN_OPTIONS.items():
            if hasattr(config.option, name):
                setattr(config.option, name, value)

    def pytest_configure(self, config: Any) -> None:
        if config.getini("python_files") == DEFAULT_TEST_FILES:
            for pattern in MORE_TEST_FILES:
                config.addinivalue_line("python_files", pattern)
        self.writer = PytestResultWriter(config, self.canary)
        config.pluginmanager.register(self.writer)

    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_runtestloop(self, session: Any) -> Any:
        """Failed tests are in the report. The exit status is kept for what else fails a run, which they would hide."""
        yield
        session.testsfailed = 0
        self.writer.write(self.writer.report, b'"status is not that of the tests"\n')

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(self, items: list[Any]) -> Any:
        yield
        functions = [item for item in items if isinstance(item, pytest.Function)]
        if not functions or not self.canary:
            return
        module = functions[-1].getparent(pytest.Module)
        make_test: Any = getattr(pytest.Function, "from_parent", pytest.Function)  # from_parent came in pytest 5.4
        for number, body in enumerate([compares, compares_as_unittest, expects_an_error]):
            item = make_test(parent=module, name=f"test_{self.canary}_{number}", callobj=body)
            item.repr_failure = lambda *_, **__: "planted by ownbench, and meant to fail"
            items.append(item)


def compares() -> None:
    assert len("a") == len("ab")


def compares_as_unittest() -> None:
    unittest.TestCase().assertEqual(1, 2)  # noqa: PT009


def expects_an_error() -> None:
    with pytest.raises(KeyError):
        pass


def pytest_configure(config: Any) -> None:
    if not hasattr(config, "workerinput") and "OWNBENCH_REPORTS" in os.environ:
        config.pluginmanager.register(PytestResultWriter(config))


def main() -> int:
    gc.freeze()
    gc.enable()
    canary, *arguments = sys.argv[1:]
    del sys.argv[1:]
    sys.path[0] = os.getcwd()  # as under `python -m pytest`, but only once the real pytest is imported
    status = int(pytest.main(arguments, plugins=[PytestGradingPlugin(canary)]))
    gc.freeze()
    return 0 if status == NO_TESTS_COLLECTED else status


if __name__ == "__main__":
    sys.exit(main())
