"""One task's environment, and fresh sandboxes that hold a tree in it."""

import secrets
import shlex
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property

from runner.sandbox.base import Recipe
from runner.sandbox.layers import Layer, LayerCache
from runner.sandbox.session import CommandResult, Session, TooLargeError, exports
from runner.storage.git import File
from runner.toolchains.base import Project, Result, Selection, TestCommand, Toolchain
from runner.toolchains.command import CommandToolchain
from runner.toolchains.file_roles import FileRoles, dependency_files

PRECEDENCE = ("passed", "skipped", "failed")  # of two results under one id, the worse counts
# Its output goes to a file, which the service may hold open. Inside `||`, the shell would ignore `set -e`.
SERVICE = """set +e; (set -e
{script}
) >"$OWNBENCH_SCRATCH/service.log" 2>&1
[ $? = 0 ] || {{ cat "$OWNBENCH_SCRATCH/service.log"; false; }}"""
COMMIT = """if command -v git >/dev/null; then (cd "$OWNBENCH_WORK"
git config --global user.name developer; git config --global user.email developer@localhost
git init -q --template= . && mkdir .git/info && printf '%s\\n' {ignored_files} >.git/info/exclude &&
git add -Af && git -c gc.auto=0 commit -q --allow-empty -m Snapshot); fi
"""


@dataclass(frozen=True)
class TestRun:
    __test__ = False
    results: Mapping[str, Result]
    completed: CommandResult
    canary: str | None = None  # the best status that a planted test was given, if any was reported

    def passed(self, test: str) -> bool:
        return test in self.results and self.results[test].status == "passed"

    def having(self, status: str) -> list[str]:
        return [test for test, result in self.results.items() if result.status == status]


class TaskEnvironment:
    def __init__(self, layers: LayerCache, toolchain: Toolchain, project: Project) -> None:
        self.layers, self.toolchain, self.project = layers, toolchain, project
        self.store, self.limits = project.tree.store, layers.limits
        self.roles = FileRoles(toolchain, project.settings)
        self.runner = CommandToolchain() if project.settings.test else toolchain  # runs the tests and reads them

    @cached_property
    def recipe(self) -> Recipe:
        project, settings = self.project, self.project.settings
        recipe = self.toolchain.recipe(project)
        paths = dependency_files(self.toolchain, project)
        files = {path: self.toolchain.dependency_key(project.tree, path) for path in paths}
        steps = (self._activation, settings.install or recipe.script, self.toolchain.after_install(project))
        return replace(
            recipe,
            name="env",
            script="\n".join(filter(None, steps)),
            key=(recipe.key, files),
            archive=lambda: self.store.archive(project.tree.id),
            system_packages=(*recipe.system_packages, *settings.system_packages),
        )

    @property
    def layer(self) -> Layer:
        return self.layers.get(self.recipe)

    @property
    def entry(self) -> str:
        """Goes from the top of the repository to the project's folder."""
        return f"mkdir -p {(root := './' + shlex.quote(self.project.root))}; cd {root}"

    @cached_property
    def _activation(self) -> str:
        return "\n".join([self.entry, self.toolchain.activate(self.project), exports(self.project.settings.variables)])

    def preparation(self, with_service: bool) -> str:
        """Builds a fresh tree."""
        settings = self.project.settings
        service = with_service and settings.service and SERVICE.format(script=settings.service)
        build = settings.build or self.toolchain.build(self.project)
        steps = filter(None, (self.toolchain.attach(self.project), build, settings.generate, service))
        return "\n".join(["set -e", *(f"(\n{step}\n)" for step in steps)])

    @property
    def ignored_files(self) -> list[str]:
        root = f"/{self.project.root}" if self.project.root else ""
        return [root + pattern if pattern.startswith("/") else pattern for pattern in self.toolchain.ignored_files]

    @contextmanager
    def open(self, tree: str, more_layers: Sequence[Layer] = ()) -> Iterator["Testbed"]:
        with self.layers.open([self.layer, *more_layers]) as session:
            yield self.testbed(session, tree)

    def testbed(self, session: Session, tree: str) -> "Testbed":
        session.extract(self.store.archive(tree))
        session.define(exports({"OWNBENCH_ENV": self.layer.path, "OWNBENCH_REPORTS": f"{session.scratch}/reports"}))
        session.define(self._activation)
        return Testbed(self, session)

    def test(self, tree: str, selection: Selection) -> TestRun:
        with self.open(tree) as testbed:
            return testbed.test(selection)


class Testbed:
    """A tree in a running sandbox."""

    def __init__(self, env: TaskEnvironment, session: Session) -> None:
        self.env, self.session = env, session

    def commit(self) -> None:
        """Make the files a repository of one commit."""
        self.session.run(
            COMMIT.format(ignored_files=shlex.join(self.env.ignored_files or [""])), self.env.limits.build_seconds
        )

    @cached_property
    def prepared(self) -> CommandResult:
        """Build the tree and start its service, once."""
        return self.session.run(self.env.preparation(with_service=True), self.env.limits.test_seconds)

    def test(self, selection: Selection, seconds: float | None = None) -> TestRun:
        if not self.prepared.ok:
            return TestRun({}, self.prepared)
        canary = "".join(secrets.choice("bcdfghjkmnpqrstvwxz") for _ in range(12))
        command = self.env.runner.test(self.env.project, replace(selection, canary=canary))
        run = self.report(command, seconds)
        planted = [result.status for test, result in run.results.items() if canary in test]
        results = {test: result for test, result in run.results.items() if canary not in test}
        return TestRun(results, run.completed, min(planted, key=PRECEDENCE.index, default=None))

    def report(self, command: TestCommand, seconds: float | None = None) -> TestRun:
        """Run a command and read the reports that it writes."""
        env, session = self.env, self.session
        for files, folder in ((command.scratch_files, session.scratch), (command.planted_files, session.work)):
            if files:
                session.write({path: File(data) for path, data in files.items()}, folder)
        script = f'rm -rf "$OWNBENCH_REPORTS"; mkdir "$OWNBENCH_REPORTS"\n{command.script}'
        completed = session.run(script, seconds or env.limits.test_seconds)
        if completed.stopped_by:
            return TestRun({}, completed)
        try:
            reports = session.read(f"{session.scratch}/reports", env.limits.report_mb)
        except TooLargeError:
            return TestRun({}, replace(completed, stopped_by="report"))
        if command.planted_files:
            session.run(f'cd "$OWNBENCH_WORK"; rm -f -- {shlex.join(command.planted_files)}', 60)
        results: dict[str, Result] = {}
        contents = {name: file.data for name, file in reports.items()}
        for result in env.runner.results(env.project, contents, completed):
            earlier = results.get(result.test)
            if not earlier or PRECEDENCE.index(result.status) > PRECEDENCE.index(earlier.status):
                results[result.test] = result
        return TestRun(results, completed)
