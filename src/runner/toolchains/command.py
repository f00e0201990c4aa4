"""Tests that run by the user's own command, and projects that are described by their config alone."""

import posixpath
import re
import shlex
from collections.abc import Iterable, Iterator, Mapping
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
WITH_STDOUT = """(
{test}
) >"$OWNBENCH_REPORTS/stdout"; status=$?
cat "$OWNBENCH_REPORTS/stdout"; exit $status"""
# A report that is there before the run came with the patch.
WITH_FILES = """reports() {{ find {folder} ! -type d -path {pattern} "$@" 2>/dev/null; }}
reports -exec rm -f {{}} +
(
{test}
); status=$?
reports | sort | {{ n=0; while read -r report; do cp "$report" "$OWNBENCH_REPORTS/$((n += 1))"; done; }}
exit $status"""


def _search_for(glob: str) -> dict[str, str]:
    """The arguments of `find`, in whose patterns `*` crosses folders."""
    pattern = posixpath.join(".", posixpath.normpath(glob)).replace("**/", "*")
    folder = posixpath.dirname(re.split(r"[*?[]", pattern)[0])
    return {"folder": shlex.quote(folder), "pattern": shlex.quote(pattern)}


def _read(report: bytes) -> Iterator[Result]:
    return read_junit(report) if re.match(rb"(\xef\xbb\xbf)?\s*<", report) else read_tap(report)


class CommandToolchain(Toolchain):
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
        test, report = f"set -e\n{project.settings.test}", project.settings.report
        if report == STDOUT:
            return TestCommand(WITH_STDOUT.format(test=test))
        return TestCommand(WITH_FILES.format(test=test, **_search_for(report)) if report else test)

    def results(self, project: Project, reports: Mapping[str, bytes], completed: CommandResult) -> Iterable[Result]:
        if project.settings.report:
            return [result for report in reports.values() for result in _read(report)]
        return [Result("exit status", "passed" if completed.ok else "failed")]

    def evidence(self, settings: EnvironmentSettings) -> Literal["tests", "exit_status"]:
        return "tests" if settings.report else "exit_status"
