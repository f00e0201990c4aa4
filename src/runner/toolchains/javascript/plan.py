"""Which runner gets which test files, and what is built first."""

import posixpath
import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from typing import Any

from runner.toolchains.base import Project, Selection
from runner.toolchains.javascript import commands
from runner.toolchains.javascript.commands import RunnerCommand
from runner.toolchains.javascript.manifests import Package, glob_pattern, local_packages

IMPORT = r"""(?:from|import|require)\s*\(?\s*['"]({})['"]"""
RUNNER_IMPORT = re.compile(IMPORT.format("vitest|ava|tape|tap|node:test"))
BUILT_IMPORT = re.compile(IMPORT.format(r"""\.\.?(?:/\.\.)*/(?:dist|build)(?:/[^'"]*)?"""))
TYPE_TEST = re.compile(r"\.(test|spec)-d\.\w+$")
FILES_READ = 40  # of each package's tests, to learn what they import


@dataclass(frozen=True)
class Suite:
    package: Package
    invocations: Sequence[RunnerCommand]
    files: list[str]


class Plan:
    def __init__(self, project: Project, test_files: Sequence[str]) -> None:
        self._project = project
        self._packages = local_packages(project.tree, project.root)
        self._root = self._packages[0]
        self._files = [path for path in test_files if self._root.holds(path)]

    def _sources(self, files: Sequence[str]) -> str:
        return "\n".join(map(self._project.tree.text, files[:FILES_READ]))

    @cached_property
    def suites(self) -> list[Suite]:
        """A file belongs to the innermost package whose scripts start a runner."""
        suites, left = [], self._files
        inner_first = sorted(
            filter(lambda each: self._root.holds(f"{each.folder}/"), self._packages), key=lambda each: -len(each.folder)
        )
        for guessing in (False, True):
            for package in inner_first:
                if not (files := list(filter(package.holds, left))):
                    continue
                imported = next(
                    (name.removesuffix(":test") for name in RUNNER_IMPORT.findall(self._sources(files))), None
                )
                found = (
                    commands.guess([package, self._root], imported)
                    if guessing
                    else commands.invocations(package, imported)
                )
                if found:
                    suites.append(Suite(package, found, files))
                    left = [path for path in left if not package.holds(path)]
        return suites

    def runs(self, selection: Selection) -> Iterator[dict[str, Any]]:
        """The jobs of scripts/drive.cjs."""
        known, chosen = set(self._files), set(selection.files)
        # A result may name a compiled file, which only a run of everything reaches again.
        everything = not chosen or not chosen <= known
        for suite in self.suites:
            wanted = [
                path for path in suite.files if (everything or path in chosen) and path not in selection.done_files
            ]
            named = [_named(suite.package, invocation, suite.files) for invocation in suite.invocations]
            strays = [path for path in wanted if path in chosen and not any(path in files for files in named)]
            for invocation, its_files in zip(suite.invocations, named, strict=True):
                # A file that the script does not name may run alone, or only through one that it does.
                files = [*sorted(its_files if strays else its_files.intersection(wanted)), *strays]
                if not any(named):
                    files = wanted
                if run := self._run(suite, invocation, files, compiled=not any(named)):
                    yield run

    def _run(self, suite: Suite, invocation: RunnerCommand, files: list[str], compiled: bool) -> dict[str, Any] | None:
        options, typed = list(invocation.options), list(filter(TYPE_TEST.search, files))
        if "typecheck" in options:
            files = typed
        elif not (typed and any(option.startswith("--typecheck") for option in options)):
            # Checking types takes longer than most suites, and decides nothing outside the type tests.
            options = [option for option in options if not option.startswith("--typecheck")]
            files = [path for path in files if path not in typed]
        if not files:
            return None
        return {
            "folder": suite.package.folder,
            "runner": invocation.runner,
            "program": invocation.program,
            "options": [*options, *self._project.settings.test_args],
            "patterns": invocation.patterns,
            "variables": invocation.variables,
            "files": files,
            "others": sorted(set(self._files).difference(files)) if invocation.runner == "mocha" else [],
            "compiled": compiled,
        }

    def builds(self) -> list[str]:
        """What `npm test` builds. A wide environment, or tests that import built files, get every build script."""
        wanted = {suite.package.folder: commands.builds_before_tests(suite.package) for suite in self.suites}
        if self._project.environment.wide or any(
            BUILT_IMPORT.search(self._sources(suite.files)) for suite in self.suites
        ):
            wanted |= {
                package.folder: ["npm run build"] for package in self.buildable if not wanted.get(package.folder)
            }
        return [
            f'(cd "$OWNBENCH_WORK"/{shlex.quote(package.folder)}; PATH="$PWD/node_modules/.bin:$PATH"; {step})'
            for package in self._in_build_order()
            for step in wanted.get(package.folder, ())
        ]

    @property
    def buildable(self) -> list[Package]:
        """In a workspace, the root's script is taken to build the members."""
        packages = [package for package in self._packages if "build" in package.scripts]
        return [self._root] if self._root in packages else packages

    def _in_build_order(self) -> list[Package]:
        folders = {package.name: package.folder for package in self._packages}
        needs = {
            each.folder: sorted(folders[name] for name in folders.keys() & each.dependencies) for each in self._packages
        }
        try:
            order = list(TopologicalSorter(needs).static_order())
        except CycleError:
            return self._packages
        return sorted(self._packages, key=lambda package: order.index(package.folder))


def _named(package: Package, invocation: RunnerCommand, files: Sequence[str]) -> set[str]:
    """The files that a script's arguments take in."""
    if not invocation.patterns:
        return set(files)
    if invocation.runner in ("jest", "vitest"):  # these look for the argument anywhere in a path
        patterns = [f".*{glob_pattern(posixpath.normpath(pattern))}.*" for pattern in invocation.patterns]
    else:
        ending = (
            r"(/index\.\w+|\.\w+)?"
            if invocation.program == ("node",) and invocation.runner != "node"
            else r"(/.*|\.\w+)?"
        )
        patterns = [
            glob_pattern(path) + ending if (path := package.path(pattern)) else ".*" for pattern in invocation.patterns
        ]
    return set(filter(re.compile("|".join(patterns)).fullmatch, files))
