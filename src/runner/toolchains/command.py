"""Any other project, from the commands in its config alone."""

from collections.abc import Iterable, Mapping
from typing import Literal

from runner.sandbox.base import Recipe
from runner.sandbox.session import Completed
from runner.settings import EnvironmentSettings
from runner.storage.git import Tree
from runner.toolchains.base import Project, Result, Selection, TestCommand, Toolchain


class CommandToolchain(Toolchain):
    selects_files = False

    def root(self, tree: Tree, path: str) -> str | None:
        return ""

    def recipe(self, project: Project) -> Recipe:
        return Recipe("env", "")

    def activate(self, project: Project) -> str:
        return 'export PATH="$OWNBENCH_ENV/bin:$PATH"'

    def test(self, project: Project, selection: Selection) -> TestCommand:
        return TestCommand(project.settings.test or "")

    def results(self, project: Project, reports: Mapping[str, bytes], completed: Completed) -> Iterable[Result]:
        return [Result("exit status", "passed" if completed.ok else "failed")]

    def evidence(self, settings: EnvironmentSettings) -> Literal["tests", "exit_status"]:
        return "exit_status"
