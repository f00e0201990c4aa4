"""One task's environment: its installed dependencies, and fresh sandboxes that hold a tree in them."""

import shlex
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property

from runner.environments.testbed import Testbed, TestRun
from runner.sandbox.base import Recipe
from runner.sandbox.layers import Layer, LayerCache
from runner.sandbox.session import Session, exports
from runner.storage.git import File
from runner.toolchains.base import Project, Selection, Toolchain
from runner.toolchains.command import CommandToolchain
from runner.toolchains.file_roles import FileRoles, dependency_files

# Its output goes to a file, which the service may hold open. Inside `||`, the shell would ignore `set -e`.
SERVICE_SCRIPT = """set +e; (set -e
{script}
) >"$OWNBENCH_SCRATCH/service.log" 2>&1
[ $? = 0 ] || {{ cat "$OWNBENCH_SCRATCH/service.log"; false; }}"""


class TaskEnvironment:
    """Joins what a toolchain infers with the user's `environment` settings, which win."""

    def __init__(self, layers: LayerCache, toolchain: Toolchain, project: Project) -> None:
        self.layers = layers
        self.toolchain = toolchain
        self.project = project
        self.store = project.tree.store
        self.limits = layers.limits
        self.roles = FileRoles(toolchain, project.settings, project.tree)
        self.test_runner = CommandToolchain() if project.settings.test else toolchain

    @cached_property
    def recipe(self) -> Recipe:
        """How the dependencies are installed."""
        project = self.project
        inferred = self.toolchain.recipe(project)
        paths = dependency_files(self.toolchain, project)
        file_keys = {path: self.toolchain.dependency_key(project.tree, path) for path in paths}
        steps = (self._activation, project.settings.install or inferred.script, self.toolchain.after_install(project))
        return replace(
            inferred,
            name="env",
            script="\n".join(step for step in steps if step),
            key=(inferred.key, file_keys),
            archive=lambda: self.store.archive(project.tree.id),
            system_packages=(*inferred.system_packages, *project.settings.system_packages),
        )

    @property
    def layer(self) -> Layer:
        """The installed dependencies, which are built on first use."""
        return self.layers.get(self.recipe)

    @property
    def entry(self) -> str:
        """The script that goes from the top of the repository to the project's folder."""
        root = f"./{shlex.quote(self.project.root)}"
        return f"mkdir -p {root}; cd {root}"

    @cached_property
    def _activation(self) -> str:
        return "\n".join([self.entry, self.toolchain.activate(self.project), exports(self.project.settings.variables)])

    def preparation(self, with_service: bool) -> str:
        """The script that builds a fresh tree."""
        settings = self.project.settings
        build = settings.build or self.toolchain.build(self.project)
        steps = [self.toolchain.attach(self.project), build, settings.generate]
        if with_service and settings.service:
            steps.append(SERVICE_SCRIPT.format(script=settings.service))
        return "\n".join(["set -e", *(f"(\n{step}\n)" for step in steps if step)])

    @property
    def ignored_files(self) -> list[str]:
        """What builds and tests leave behind, in .gitignore syntax from the top of the repository."""
        root = f"/{self.project.root}".rstrip("/")
        return [root + pattern if pattern.startswith("/") else pattern for pattern in self.toolchain.ignored_files]

    def with_held_out_tests(self, tree: str) -> str:
        """A tree's source, with the merged fix's tests."""
        joined = self.store.tree(self.roles.with_tests_of(self.store, tree, self.project.tree.id))
        edits = self.toolchain.fit_tests(self.project, joined)
        return self.store.edit(joined.id, {path: File(data) for path, data in edits.items()})

    @contextmanager
    def open(self, tree: str, more_layers: Sequence[Layer] = ()) -> Iterator[Testbed]:
        """Start a fresh sandbox that holds a tree."""
        with self.layers.open([self.layer, *more_layers]) as session:
            yield self.testbed(session, tree)

    def testbed(self, session: Session, tree: str) -> Testbed:
        """Put a tree in a sandbox that is already running."""
        session.extract(self.store.archive(tree))
        session.define(exports({"OWNBENCH_ENV": self.layer.path, "OWNBENCH_REPORTS": f"{session.scratch}/reports"}))
        session.define(self._activation)
        preparation = self.preparation(with_service=True)
        return Testbed(session, self.project, self.test_runner, self.limits, preparation, self.ignored_files)

    def run_tests(self, tree: str, selection: Selection) -> TestRun:
        with self.open(tree) as testbed:
            return testbed.run_tests(selection)
