"""Tests that run by the user's own command, and projects that are described by their config alone."""

import posixpath
import re
import shlex
from collections.abc import Iterable, Mapping
from typing import Literal

from runner.config.schema.environment import EnvironmentSettings
from runner.sandbox.base import Recipe
from runner.sandbox.session import CommandResult
from runner.storage.git import Tree
from runner.toolchains.base import Project, Result, Role, Selection, TestCommand, Toolchain
from runner.toolchains.report_formats.junit import read_junit
from runner.toolchains.report_formats.tap import read_tap

STDOUT = "-"
RUNNER_SETTINGS = re.compile(
    r"(^|/)(conftest\.py|pytest\.ini|sitecustomize\.py|\.rspec|\.proverc|phpunit\.xml(\.dist)?|[^/]*\.runsettings"
    r"|(jest|vitest|karma)\.conf[\w.]*|\.mocharc[\w.]*|CTestConfig\.cmake)$"
)
GLOB_WILDCARD = re.compile(r"[*?[]")
XML_START = re.compile(rb"(\xef\xbb\xbf)?\s*<")
WITH_STDOUT = """(
{test}
) >"$OWNBENCH_REPORTS/stdout"; status=$?
cat "$OWNBENCH_REPORTS/stdout"; exit $status"""
# A report that exists before the tests start came with the patch, so it is removed.
WITH_FILES = """reports() {{ find {folder} ! -type d -path {pattern} "$@" 2>/dev/null; }}
reports -exec rm -f {{}} +
(
{test}
); status=$?
reports | sort | {{ n=0; while read -r report; do cp "$report" "$OWNBENCH_REPORTS/$((n += 1))"; done; }}
exit $status"""


class CommandToolchain(Toolchain):
    """Runs `environment.test`, and reads the JUnit XML or TAP that `environment.report` names."""

    selects_files = False

    def role(self, path: str) -> Role | None:
        return "settings" if RUNNER_SETTINGS.search(path) else None

    def root(self, tree: Tree, path: str) -> str | None:
        return ""

    def recipe(self, project: Project) -> Recipe:
        return Recipe("env", "")

    def activate(self, project: Project) -> str:
        return 'export PATH="$OWNBENCH_ENV/bin:$PATH"'

    def test(self, project: Project, selection: Selection) -> TestCommand:
        test = f"set -e\n{project.settings.test}"
        report = project.settings.report
        if not report:
            return TestCommand(test)
        if report == STDOUT:
            return TestCommand(WITH_STDOUT.format(test=test))
        pattern = posixpath.join(".", posixpath.normpath(report)).replace("**/", "*")  # in `find`, * crosses folders
        folder = posixpath.dirname(GLOB_WILDCARD.split(pattern)[0])
        return TestCommand(WITH_FILES.format(test=test, folder=shlex.quote(folder), pattern=shlex.quote(pattern)))

    def results(self, project: Project, reports: Mapping[str, bytes], completed: CommandResult) -> Iterable[Result]:
        if not project.settings.report:
            yield Result("exit status", "passed" if completed.ok else "failed")
            return
        for report in reports.values():
            yield from read_junit(report) if XML_START.match(report) else read_tap(report)

    def evidence(self, settings: EnvironmentSettings) -> Literal["tests", "exit_status"]:
        return "tests" if settings.report else "exit_status"
