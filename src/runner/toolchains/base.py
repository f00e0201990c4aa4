"""What a toolchain is. Scripts are shell code that runs in the project's folder; paths start at the repository."""

import posixpath
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from importlib.resources import files
from typing import ClassVar, Literal, NamedTuple

from runner.config.schema.environment import EnvironmentSettings
from runner.records import EnvironmentSpec
from runner.sandbox.base import Recipe
from runner.sandbox.session import CommandResult
from runner.settings import Settings
from runner.storage.git import Tree

# test: can be run. support: data and helpers of tests. settings: decides how tests run. Those three come from the
# merged fix, whole; of a mixed file, only a part does. notes (changelogs, locks) count in no measure.
Role = Literal["source", "test", "support", "settings", "mixed", "notes", "docs"]
Status = Literal["passed", "failed", "skipped"]
UNFINISHED = "(the test run)"  # the id of a failure to report where the test runner was cut short


@cache
def resource(package: str, name: str) -> bytes:
    """A file that lies beside a toolchain's code."""
    return files(package).joinpath(name).read_bytes()


class Result(NamedTuple):
    test: str  # whole, and the same in every run
    status: Status
    file: str = ""  # selects the test again, if known
    message: str = ""


@dataclass(frozen=True)
class Project:
    tree: Tree  # after the merged fix; a task folder's repo/
    snapshot: Tree
    environment: EnvironmentSpec
    on_host: bool  # whether sandboxes run the host's programs rather than an image's

    @property
    def root(self) -> str:
        return self.environment.root

    @property
    def settings(self) -> EnvironmentSettings:
        return self.environment.settings

    def path(self, name: str) -> str:
        return posixpath.normpath(posixpath.join(self.root, name))

    def has(self, name: str) -> bool:
        return self.path(name) in self.tree

    def text(self, name: str) -> str:
        return self.tree.text(self.path(name))

    def relative(self, path: str) -> str:
        """A repository path as the project's scripts see it."""
        return posixpath.relpath(f"/{path}", f"/{self.root}")


@dataclass(frozen=True)
class Selection:
    """Running more than is asked costs time but is never wrong."""

    files: tuple[str, ...] = ()  # empty: the whole suite
    done_files: tuple[str, ...] = ()  # have just run, and may be left out
    canary: str = ""  # plant a test that must fail, with these letters in its id


@dataclass(frozen=True)
class TestCommand:
    """`script` writes its reports into `$OWNBENCH_REPORTS`, and ends with status 0 if nothing was left to run."""

    __test__ = False
    script: str
    scratch_files: Mapping[str, bytes] = field(default_factory=dict)  # put in `$OWNBENCH_SCRATCH`
    planted_files: Mapping[str, bytes] = field(default_factory=dict)  # put in the repository for this run


class Toolchain(Settings):
    """Subclass this, and name the class in a file under conf/toolchains/."""

    markers: ClassVar[tuple[str, ...]] = ()  # names of the files that make a folder a project
    ignored_files: ClassVar[
        tuple[str, ...]
    ] = ()  # left by builds and tests; .gitignore syntax, from the project's folder
    selects_files: ClassVar[bool] = True

    def role(self, path: str) -> Role | None:
        """None leaves it to the rules that hold for every language."""
        return None

    def root(self, tree: Tree, path: str) -> str | None:
        """The folder of the project that holds a file, or None if it is not in a project of this kind."""
        folder = path
        while folder:
            folder = posixpath.dirname(folder)
            if any(posixpath.join(folder, marker) in tree for marker in self.markers):
                return folder
        return None

    def dependency_files(self, tree: Tree, root: str) -> Sequence[str]:
        """The files that decide what is installed. Their last change dates the environment."""
        return [path for marker in self.markers if (path := posixpath.join(root, marker)) in tree]

    def dependency_key(self, tree: Tree, path: str) -> str:
        """Equal for versions of a dependency file that install the same things, which then share an environment."""
        return tree.entries[path].blob

    def hold_out(self, path: str, attempt: bytes | None, merged: bytes | None) -> bytes | None:
        """A mixed file with the attempt's source and the merged file's tests and settings. None is no file."""
        return attempt

    def has_tests(self, path: str, content: bytes) -> bool:
        """Whether a mixed file holds tests that can be run."""
        return False

    def recipe(self, project: Project) -> Recipe:
        """Installs the dependencies. The build sees the merged fix, and must leave none of it in the layer.

        The dependency files are added to the key. `environment.install` replaces the script.
        """
        raise NotImplementedError

    def after_install(self, project: Project) -> str:
        """Runs after the recipe's script, or after `environment.install`."""
        return ""

    def activate(self, project: Project) -> str:
        """Exports that make the environment usable offline, by builds, tests and agents. It runs for installs too."""
        return ""

    def attach(self, project: Project) -> str:
        """Connects a fresh tree to the environment, before the build or `environment.build`."""
        return ""

    def build(self, project: Project) -> str:
        """Readies a fresh tree, offline. `environment.build` replaces it."""
        return ""

    def test(self, project: Project, selection: Selection) -> TestCommand:
        raise NotImplementedError

    def results(self, project: Project, reports: Mapping[str, bytes], completed: CommandResult) -> Iterable[Result]:
        """Read the reports, which may be cut short or missing."""
        raise NotImplementedError

    def writes_result_lines(self, project: Project) -> bool:
        """Whether its reports are `*.jsonl` files of result lines, which an exported task can read by itself."""
        return False

    def evidence(self, settings: EnvironmentSettings) -> Literal["tests", "exit_status"]:
        return "tests"

    def observe(self, project: Project) -> TestCommand | None:
        """Exports that make the test runner write reports when a task folder's own script starts it."""
        return None

    def check(self) -> str:
        """For `doctor`: the host's version of the toolchain. Raises SetupError if it has none."""
        return "nothing to check"
