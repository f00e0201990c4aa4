"""Which runner gets which test files, and what is built first."""

import posixpath
import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from typing import Any

from runner.toolchains.base import Project, Selection
from runner.toolchains.javascript.commands import RUNNERS, RunnerCommand, builds_before_tests, scripted_runners
from runner.toolchains.javascript.imports import imported_modules
from runner.toolchains.javascript.manifests import NpmPackage, glob_to_regex, local_packages

RUNNER_OF_MODULE = {"vitest": "vitest", "ava": "ava", "tape": "tape", "tap": "tap", "node:test": "node"}
BUILT_MODULE = re.compile(r"\.\.?(/\.\.)*/(dist|build)(/.*)?")
TYPE_TEST = re.compile(r"\.(test|spec)-d\.\w+$")
NODE_TEST_FILE = re.compile(r"(^|/)test/|(^|/)(test(-[^/]*)?|[^/]*[._-]test)\.\w+$")  # what `node --test` looks for
FILES_READ = 40  # of each package's tests, to learn what they import


@dataclass(frozen=True)
class PackageSuite:
    """A package's test files, and the commands that run them."""

    package: NpmPackage
    commands: Sequence[RunnerCommand]
    files: list[str]

    def files_named_by(self, command: RunnerCommand) -> set[str]:
        if not command.patterns:
            found_by_node = filter(NODE_TEST_FILE.search, self.files) if command.runner == "node" else ()
            return set(found_by_node) or set(self.files)
        regex = "|".join(self._regex(command, pattern) for pattern in command.patterns)
        return {path for path in self.files if re.fullmatch(regex, path)}

    def _regex(self, command: RunnerCommand, pattern: str) -> str:
        if command.runner in ("jest", "vitest"):  # these look for the pattern anywhere in a path
            return f".*{glob_to_regex(posixpath.normpath(pattern))}.*"
        path = self.package.path(pattern)
        if not path:
            return ".*"
        if command.program == ("node",) and command.runner != "node":  # without --test, a folder means its index
            return glob_to_regex(path) + r"(/index\.\w+|\.\w+)?"
        return glob_to_regex(path) + r"(/.*|\.\w+)?"


class JavaScriptTestPlan:
    """How the packages of one project are built and tested."""

    def __init__(self, project: Project, test_files: Sequence[str]) -> None:
        self._project = project
        self.packages = local_packages(project.tree, project.root)
        self._root = self.packages[0]
        self._files = [path for path in test_files if self._root.holds(path)]

    @cached_property
    def suites(self) -> list[PackageSuite]:
        """A file belongs to the innermost package whose scripts start a runner. For the rest, one is guessed."""
        packages = [package for package in self.packages if self._root.holds(f"{package.folder}/")]
        packages.sort(key=lambda package: len(package.folder), reverse=True)
        suites = []
        unclaimed = self._files
        for find_runners in (scripted_runners, self._guess_runners):
            for package in packages:
                files = [path for path in unclaimed if package.holds(path)]
                if files and (commands := find_runners(package, self._imported_runner(files))):
                    suites.append(PackageSuite(package, commands, files))
                    unclaimed = [path for path in unclaimed if not package.holds(path)]
        return suites

    def _guess_runners(self, package: NpmPackage, imported: str | None) -> list[RunnerCommand]:
        """The runner that the tests import, or else one that is installed."""
        installed = package.dependencies | self._root.dependencies
        runner = imported or next((name for name in RUNNERS if name in installed), None)
        return [RunnerCommand(runner, (runner,))] if runner else []

    def _imported_runner(self, files: Sequence[str]) -> str | None:
        return next((RUNNER_OF_MODULE[module] for module in self._imports(files) if module in RUNNER_OF_MODULE), None)

    def _imports(self, files: Sequence[str]) -> Iterator[str]:
        for path in files[:FILES_READ]:
            yield from imported_modules(self._project.tree, path)

    def batches(self, selection: Selection) -> Iterator[dict[str, Any]]:
        """Each command with the files to give it, as the JSON that scripts/drive.cjs reads."""
        selected = set(selection.files)
        # A result may name a compiled file, which only the whole suite reaches again.
        wanted = selected if selected and selected <= set(self._files) else set(self._files)
        wanted = wanted - set(selection.done_files)
        for suite in self.suites:
            named = set().union(*map(suite.files_named_by, suite.commands))
            suite_files = [path for path in suite.files if path in wanted]
            unnamed = [path for path in suite_files if path in selected and path not in named]
            for command in suite.commands:
                if not named:  # the script names the tests' compiled output
                    files = suite_files
                elif unnamed:  # such a file may run alone, or only through one that is named
                    files = sorted(suite.files_named_by(command)) + unnamed
                else:
                    files = sorted(suite.files_named_by(command) & wanted)
                batch = self._batch(command, files)
                if batch["files"]:
                    yield batch | {"folder": suite.package.folder, "compiled": not named}

    def _batch(self, command: RunnerCommand, files: list[str]) -> dict[str, Any]:
        options = list(command.options)
        type_tests = [path for path in files if TYPE_TEST.search(path)]
        typecheck_options = [option for option in options if option.startswith("--typecheck")]
        if "typecheck" in options:
            files = type_tests
        elif not (type_tests and typecheck_options):
            # Checking types takes longer than most suites, and decides nothing outside the type tests.
            options = [option for option in options if option not in typecheck_options]
            files = [path for path in files if path not in type_tests]
        # mocha adds the files that its settings name, so it is told which to leave out.
        others = sorted(set(self._files) - set(files)) if command.runner == "mocha" else []
        options += self._project.settings.test_args
        return asdict(command) | {"options": options, "files": files, "others": others}

    def build_steps(self) -> list[str]:
        """What `npm test` builds. A wide environment, or tests that import built files, get every build script."""
        steps = {suite.package.folder: builds_before_tests(suite.package) for suite in self.suites}
        modules = (module for suite in self.suites for module in self._imports(suite.files))
        if self.buildable and (self._project.environment.wide or any(map(BUILT_MODULE.fullmatch, modules))):
            for package in self.buildable:
                steps[package.folder] = steps.get(package.folder) or ["npm run build"]
        return [
            f'(cd "$OWNBENCH_WORK"/{shlex.quote(package.folder)}; PATH="$PWD/node_modules/.bin:$PATH"; {step})'
            for package in self._in_build_order()
            for step in steps.get(package.folder, [])
        ]

    @cached_property
    def buildable(self) -> list[NpmPackage]:
        """The packages whose `build` script to run. In a workspace, the root's is taken to build the members."""
        packages = [package for package in self.packages if "build" in package.scripts]
        return [self._root] if self._root in packages else packages

    def _in_build_order(self) -> list[NpmPackage]:
        folders = {package.name: package.folder for package in self.packages}
        graph = {}
        for package in self.packages:
            graph[package.folder] = sorted(folders[name] for name in package.dependencies if name in folders)
        try:
            order = list(TopologicalSorter(graph).static_order())
        except CycleError:
            return self.packages
        return sorted(self.packages, key=lambda package: order.index(package.folder))
