"""A tree in a running sandbox, and the results of running tests on it."""

import secrets
import shlex
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from runner.config.schema.limits import Limits
from runner.sandbox.session import CommandResult, Session, TooLargeError
from runner.storage.git import File
from runner.toolchains.base import LIVE_REPORT, OUTSIDE, Project, Result, Selection, Status, TestCommand, Toolchain

BEST_TO_WORST = ("passed", "skipped", "failed")
CANARY_LETTERS = "bcdfghjkmnpqrstvwxz"
COMMIT_SCRIPT = """if command -v git >/dev/null; then (cd "$OWNBENCH_WORK"
git config --global user.name developer; git config --global user.email developer@localhost
git init -q --template= . && mkdir .git/info && printf '%s\\n' {ignored_files} >.git/info/exclude &&
git add -Af && git -c gc.auto=0 commit -q --allow-empty -m Snapshot); fi
"""
# Lines written to the pipe go straight to the host. If the tests stop that, nothing that they report is believed.
WITH_LIVE_PIPE = """export OWNBENCH_LIVE="$OWNBENCH_SCRATCH/live"
rm -rf "$OWNBENCH_REPORTS" "$OWNBENCH_LIVE"; mkdir "$OWNBENCH_REPORTS"; mkfifo "$OWNBENCH_LIVE"
exec 6<>"$OWNBENCH_LIVE"
while IFS= read -r line && [ "$line" != {end} ]; do printf '%s\\n' "$line"; done <&6 >&5 & relay=$!
(
{script}
) 5>&- 6>&-; status=$?
printf '\\n{end}\\n' >&6; wait $relay || rm -rf "$OWNBENCH_REPORTS"/*; exit $status"""


@dataclass(frozen=True)
class TestRun:
    """One start of the test runner: each test's result, and how the command ended."""

    __test__ = False
    results: Mapping[str, Result]
    completed: CommandResult
    canary: Status | None = None  # the best status given to the planted test that must fail, if it was reported

    def passed(self, test: str) -> bool:
        return test in self.results and self.results[test].status == "passed"

    def having(self, status: Status) -> list[str]:
        return [test for test, result in self.results.items() if result.status == status]


def files_with(status: Status, results: Mapping[str, Result]) -> set[str]:
    """The files that hold a test with this status."""
    return {result.file for result in results.values() if result.status == status and result.file}


@dataclass
class Testbed:
    """A tree in a running sandbox. `TaskEnvironment.open` makes one."""

    __test__ = False
    session: Session
    project: Project
    test_runner: Toolchain
    limits: Limits
    preparation: str  # the script that builds the tree and starts its service
    ignored_files: Sequence[str]

    def commit(self) -> None:
        """Make the files a repository of one commit."""
        script = COMMIT_SCRIPT.format(ignored_files=shlex.join(self.ignored_files or [""]))
        self.session.run(script, self.limits.build_seconds)

    @cached_property
    def prepared(self) -> CommandResult:
        """Build the tree and start its service, once."""
        return self.session.run(self.preparation, self.limits.test_seconds)

    def run_tests(self, selection: Selection, seconds: float | None = None) -> TestRun:
        """Run the project's tests, with a canary among them: a planted test that must fail."""
        if not self.prepared.ok:
            return TestRun({}, self.prepared)
        canary = "".join(secrets.choice(CANARY_LETTERS) for _ in range(12)) if selection.wants_canary else ""
        run = self.run_and_read_reports(self.test_runner.test(self.project, replace(selection, canary=canary)), seconds)
        results = {test: result for test, result in run.results.items() if not (canary and canary in test)}
        planted = [result.status for test, result in run.results.items() if test not in results]
        if results and not run.completed.ok and not run.having("failed"):
            message = f"No test failed, but the test runner ended with status {run.completed.status}."
            results[OUTSIDE] = Result(OUTSIDE, "failed", message=message)
        return TestRun(results, run.completed, min(planted, key=BEST_TO_WORST.index, default=None))

    def run_and_read_reports(self, command: TestCommand, seconds: float | None = None) -> TestRun:
        self._write(command.scratch_files, self.session.scratch)
        self._write(command.planted_files, self.session.work)
        script = WITH_LIVE_PIPE.format(script=command.script, end=secrets.token_hex(8))
        completed = self.session.run(script, seconds or self.limits.test_seconds, stream=True)
        if completed.stopped_by:
            return TestRun({}, completed)
        try:
            reports = self.session.read(f"{self.session.scratch}/reports", self.limits.report_mb)
        except TooLargeError:
            return TestRun({}, replace(completed, stopped_by="report"))
        if command.planted_files:
            self.session.run(f'cd "$OWNBENCH_WORK"; rm -f -- {shlex.join(command.planted_files)}', 60)
        contents = {name: file.data for name, file in reports.items()}
        if completed.streamed.strip():
            contents[LIVE_REPORT] = completed.streamed
        return TestRun(_worst_of_each(self.test_runner.results(self.project, contents, completed)), completed)

    def _write(self, files: Mapping[str, bytes], folder: str) -> None:
        if files:
            self.session.write({path: File(data) for path, data in files.items()}, folder)


def _worst_of_each(results: Iterable[Result]) -> dict[str, Result]:
    worst: dict[str, Result] = {}
    for result in results:
        earlier = worst.setdefault(result.test, result)
        if BEST_TO_WORST.index(result.status) > BEST_TO_WORST.index(earlier.status):
            worst[result.test] = result
    return worst
