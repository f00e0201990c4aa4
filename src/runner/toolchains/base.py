"""The interface of a toolchain, which tells ownbench how to install, build and test projects in one language.

Paths are relative to the top of the repository. Scripts are POSIX shell, and run in a sandbox, in the project's folder.
They can use `$OWNBENCH_WORK` (the repository), `$OWNBENCH_ENV` (the installed dependencies, read-only once installed)
and `$OWNBENCH_SCRATCH` (a temporary folder).
"""

import posixpath
from collections.abc import Iterable, Iterator, Mapping, Sequence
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

# Test, support and settings files are held out: grading takes them from the merged fix, whatever a patch did to them.
Role = Literal[
    "source",
    "test",  # holds tests that can be run
    "support",  # data and helpers of tests
    "settings",  # decides how tests run
    "mixed",  # source with tests or settings inside, which `Toolchain.hold_out` separates
    "notes",  # changelogs and locks, which count in no measure
    "docs",
]
Status = Literal["passed", "failed", "skipped"]
UNFINISHED = "(the test run)"  # report a failure under this id if the test runner was cut short
OUTSIDE = "(outside any test)"  # and under this one if it fails the run for what is no test's failure
LIVE_REPORT = "live.jsonl"  # the name of the report that holds the lines written to the pipe `$OWNBENCH_LIVE`


@cache
def resource(package: str, name: str) -> bytes:
    """A file that is shipped beside a toolchain's code, as in `resource(__package__, "install.sh")`."""
    return files(package).joinpath(name).read_bytes()


def folders_above(path: str) -> Iterator[str]:
    """The folders that hold a path, nearest first. The last is "", the top of the repository."""
    while path:
        path = posixpath.dirname(path)
        yield path


class Result(NamedTuple):
    """The outcome of one test."""

    test: str  # its full id, which must be the same every time: no timings, addresses or line numbers
    status: Status
    file: str = ""  # the path that runs it again when given in `Selection.files`, if known
    message: str = ""  # why it failed


@dataclass(frozen=True)
class Project:
    """The project of one task. `path`, `has` and `text` take names relative to its folder, and read `tree`."""

    tree: Tree  # the repository after the merged fix, or a task folder's repo/
    snapshot: Tree  # the repository as the agent gets it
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
        """A repository path as seen from the project's folder, for use in scripts."""
        return posixpath.relpath(f"/{path}", f"/{self.root}")


@dataclass(frozen=True)
class Selection:
    """Which tests to run. A toolchain may run more than these, but never fewer."""

    files: tuple[str, ...] = ()  # empty means the whole suite
    done_files: tuple[str, ...] = ()  # have just been run, and may be left out
    canary: str = ""  # if you can, add a failing test with these letters in its id: its passing shows tampering
    wants_canary: bool = True  # whether ownbench is to fill in `canary`


@dataclass(frozen=True)
class TestCommand:
    """A script that runs tests, with the files that it needs."""

    __test__ = False  # keeps pytest from collecting the class
    script: str  # writes reports into the folder `$OWNBENCH_REPORTS`; exits with 0 if no test was left to run
    scratch_files: Mapping[str, bytes] = field(default_factory=dict)  # written into `$OWNBENCH_SCRATCH` first
    planted_files: Mapping[str, bytes] = field(default_factory=dict)  # written into the repository, then removed


class Toolchain(Settings):
    """Subclass this, and name the class as `_target_` in a file under conf/toolchains/.

    Define `role`, `recipe`, `test`, `results`, and either `markers` or `root`. The rest is optional.

    An environment is installed once, with network, by the scripts of `activate`, `recipe` and `after_install`. Each
    tree is then tested in a fresh sandbox, without network, by those of `activate`, `attach`, `build` and `test`.
    """

    markers: ClassVar[tuple[str, ...]] = ()  # names of the files that make a folder a project, such as `go.mod`
    # What builds and tests leave behind, to be kept out of patches. In .gitignore syntax, from the project's folder.
    ignored_files: ClassVar[tuple[str, ...]] = ()
    selects_files: ClassVar[bool] = True  # False if `test` always runs the whole suite
    # True if the canary's failure hides failures outside any test. The whole suite is then also run without it.
    canary_hides_failures: ClassVar[bool] = False

    def role(self, path: str) -> Role | None:
        """What a file is for. Return None to leave it to the rules for all languages, which never say "test"."""
        return None

    def ships(self, tree: Tree, path: str) -> bool | None:
        """Whether a folder or file is part of the product, whatever its name says. None if nothing shows it."""
        return None

    def collects(self, tree: Tree, path: str) -> bool:
        """Whether the project's settings have the test runner take a file for tests, whatever its name says."""
        return False

    def root(self, tree: Tree, path: str) -> str | None:
        """The folder of the project that holds a test file: "" for the top, None if it is in none of this language."""
        for folder in folders_above(path):
            if any(posixpath.join(folder, marker) in tree for marker in self.markers):
                return folder
        return None

    def dependency_files(self, tree: Tree, root: str) -> Sequence[str]:
        """The files that decide what is installed. The day of their last change is `project.environment.date`."""
        paths = [posixpath.join(root, marker) for marker in self.markers]
        return [path for path in paths if path in tree]

    def dependency_key(self, tree: Tree, path: str) -> str:
        """A digest of a dependency file. Leave out what does not affect the install, so that more tasks share one."""
        return tree.entries[path].blob

    def hold_out(self, path: str, attempt: bytes | None, merged: bytes | None) -> bytes | None:
        """The "mixed" file to grade: the attempt's source with the merged fix's tests and settings. None is no file."""
        return attempt

    def has_tests(self, path: str, content: bytes) -> bool:
        """Whether a file declares tests that can be run."""
        return False

    def fit_tests(self, project: Project, tree: Tree) -> Mapping[str, bytes]:
        """Edits that let the held-out tests build beside a patch's source, where only their names are in the way."""
        return {}

    def recipe(self, project: Project) -> Recipe:
        """How to install the dependencies into `$OWNBENCH_ENV`. The user's `environment.install` replaces its script.

        The script sees the merged fix and agents see what it installs, so it must install none of the project's source.
        The dependency files are added to the recipe's key for you.
        """
        raise NotImplementedError

    def after_install(self, project: Project) -> str:
        """A script that finishes the install, even where `environment.install` replaced the recipe's."""
        return ""

    def activate(self, project: Project) -> str:
        """A script that exports the variables, such as `PATH`, that installs, builds, tests and agents need."""
        return ""

    def attach(self, project: Project) -> str:
        """A script that links a fresh tree to the dependencies. It runs even where the user replaced `build`."""
        return ""

    def build(self, project: Project) -> str:
        """A script that compiles or installs the project itself. The user's `environment.build` replaces it."""
        return ""

    def test(self, project: Project, selection: Selection) -> TestCommand:
        """The command that runs the selected tests. It should carry on after a failure.

        Code under test can rewrite a report. It cannot take back a failure that was also written to `$OWNBENCH_LIVE`.
        """
        raise NotImplementedError

    def results(self, project: Project, reports: Mapping[str, bytes], completed: CommandResult) -> Iterable[Result]:
        """Read the outcome of each test. Of two results with one id, the worse counts.

        `reports` maps the names of the files in `$OWNBENCH_REPORTS` to their contents, and any may be missing or cut
        short. `completed` has the script's status and output. `report_formats` has readers for JUnit XML and TAP.
        """
        raise NotImplementedError

    def writes_result_lines(self, project: Project) -> bool:
        """Whether the reports are `*.jsonl` files of `[test, status, file, message]` lines, which exports can grade."""
        return False

    def evidence(self, settings: EnvironmentSettings) -> Literal["tests", "exit_status"]:
        """What verdicts rest on: a result for each test, or only the command's exit status."""
        return "tests"

    def observe(self, project: Project) -> TestCommand | None:
        """A script of exports that makes the test runner write reports when a task folder's own script starts it."""
        return None

    def check(self) -> str:
        """The versions on the host, for `doctor` to show. Raise SetupError if there are none."""
        return "nothing to check"
