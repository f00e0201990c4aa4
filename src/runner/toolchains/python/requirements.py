"""What a Python project's tests need, read from its own files."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from typing import Any

from packaging.requirements import InvalidRequirement, Requirement

from runner.storage.git import Tree
from runner.toolchains.base import Project
from runner.toolchains.python.project_files import (
    SetupScript,
    dig,
    locked_versions,
    poetry_range,
    poetry_requirements,
    read_ini,
    read_toml,
)
from runner.toolchains.python.pytest_settings import pytest_setting

LOCKS = ("uv.lock", "poetry.lock", "pdm.lock")
REQUIREMENTS_FILE = re.compile(r"(tests?/)?(requirements/[^/]+|[^/]*(requirements|constraints)[^/]*)\.(txt|in)")
FILE_IN_TOX_DEPS = re.compile(r"^-r\s*(?:\{toxinidir\}/)?(\S+)", re.M)  # `min: -r FILE` is for some environments only
# What an extra, a dependency group or a requirements file is for, going by its name.
FOR_TESTS = re.compile(r"(unit[-_]?)?test(s|ing)?|pytest")
FOR_DEVELOPMENT = re.compile(r"dev(el|elop|elopment)?|ci|local")
FOR_RUNNING = re.compile(r"|base|common|main|prod(uction)?|default|app")
NEVER_FOR_TESTS = re.compile(
    r"doc|lint|typ|mypy|release|publish|bench|build|style|format|pre-commit|gpu|cuda|tox|min|constraints"
)
SETUP_SCRIPT_EXTRAS = ("test", "tests", "testing", "dev", "all")
GROUP_OF_HATCH_ENVIRONMENT = {"hatch-test": "test", "default": "dev"}
PYTEST_PLUGIN_OF_OPTION = {
    "--cov": "pytest-cov",
    "-n": "pytest-xdist",
    "--numprocesses": "pytest-xdist",
    "--timeout": "pytest-timeout",
}


def requirements_files(tree: Tree, root: str) -> list[str]:
    prefix = f"{root}/" if root else ""
    return [path for path in tree if path.startswith(prefix) and REQUIREMENTS_FILE.fullmatch(path, len(prefix))]


def lock_files(tree: Tree, root: str) -> list[str]:
    """The project's own locks, then those of a workspace at the top of the repository."""
    paths = [posixpath.join(folder, name) for folder in dict.fromkeys([root, ""]) for name in LOCKS]
    return [path for path in paths if path in tree]


def _valid_requirements(lines: Iterable[Any]) -> Iterator[str]:
    for line in lines:
        with suppress(InvalidRequirement, TypeError):
            yield str(Requirement(line))


def _purpose(requirements_file: str) -> str:
    """`requirements-dev.txt` and `requirements/dev.in` are both for `dev`."""
    return posixpath.splitext(requirements_file)[0].replace("requirements", "").strip("-_./")


class PythonRequirements:
    """The Python versions and the packages that a project declares, with whichever packaging tools."""

    def __init__(self, project: Project) -> None:
        self._project = project
        self._pyproject = read_toml(project.text("pyproject.toml"))
        self._pipfile = read_toml(project.text("Pipfile"))
        self._setup_cfg = read_ini(project.text("setup.cfg"))
        self._setup_py = SetupScript(project.text("setup.py"))
        self._tools = dig(self._pyproject, "tool")
        self._poetry = dig(self._tools, "poetry")
        self._tox_toml = dig(self._tools, "tox", "env_run_base")
        self._tox_ini = read_ini(project.text("tox.ini") or dig(self._tools, "tox", "legacy_tox_ini") or "")
        self._testenv = dig(self._tox_ini, "testenv")

    @property
    def name(self) -> str:
        return str(
            dig(self._pyproject, "project", "name")
            or dig(self._poetry, "name")
            or dig(self._setup_cfg, "metadata", "name")
            or self._setup_py.string("name")
        )

    @property
    def python(self) -> str:
        """The range of Python versions that it supports."""
        return str(
            dig(self._pyproject, "project", "requires-python")
            or poetry_range(dig(self._poetry, "dependencies", "python"))
            or dig(self._setup_cfg, "options", "python_requires")
            or self._setup_py.string("python_requires")
        )

    @property
    def installable(self) -> bool:
        if dig(self._tools, "uv", "package") is False or dig(self._poetry, "package-mode") is False:
            return False
        return bool(self.name or "build-system" in self._pyproject or self._project.has("setup.py"))

    @property
    def sets_cutoff_date(self) -> bool:
        return "exclude-newer" in dig(self._tools, "uv")

    @property
    def pins(self) -> list[str]:
        locks = lock_files(self._project.tree, self._project.root)
        versions = locked_versions(self._project.tree.text(locks[0])) if locks else {}
        own_name = self.name
        return [f"{name}=={version}" for name, version in versions.items() if name != own_name]

    @property
    def extras(self) -> list[str]:
        """The extras to install."""
        return [name for name in self._all_extras if self._is_wanted(name)]

    @property
    def files(self) -> list[str]:
        """The requirements files to install."""
        in_tox = FILE_IN_TOX_DEPS.findall(self._testenv.get("deps", ""))
        return [
            name
            for name in self._all_files
            if name in in_tox or self._is_wanted(_purpose(name)) or FOR_RUNNING.fullmatch(_purpose(name))
        ]

    @property
    def for_running(self) -> list[str]:
        """The project's own dependencies. Where it can be installed, the installer finds these by itself."""
        lines = list(dig(self._pyproject, "project", "dependencies"))
        lines += poetry_requirements(dig(self._poetry, "dependencies"))
        lines += dig(self._setup_cfg, "options").get("install_requires", "").splitlines()
        for name in self.extras:
            lines += self._all_extras[name]
        return list(_valid_requirements(lines))

    @property
    def declared(self) -> list[str]:
        """What the product needs, in any file that says so."""
        files = [name for name in self._all_files if FOR_RUNNING.fullmatch(_purpose(name))]
        return [
            *self.for_running,
            *_valid_requirements(self._setup_py.strings("install_requires")),
            *self.in_files(files),
        ]

    def in_files(self, names: Iterable[str]) -> list[str]:
        """Without options, and so without the files that they include."""
        lines = [line for name in names for line in self._project.text(name).splitlines()]
        return list(_valid_requirements(line.partition(" #")[0].rstrip("\\ ") for line in lines))

    @property
    def for_tests(self) -> list[str]:
        """What the tests need besides `extras` and `files`."""
        lines = [line for name in filter(self._is_wanted, self._all_groups) for line in self._group_with_includes(name)]
        lines += self._testenv.get("deps", "").splitlines()
        lines += poetry_requirements(dig(self._pipfile, "packages"))
        addopts = pytest_setting(self._project.tree, self._project.root, "addopts")
        for option, plugin in PYTEST_PLUGIN_OF_OPTION.items():
            if any(word.startswith(option) for word in addopts):
                lines.append(plugin)
        return [*_valid_requirements(lines), "pytest", *self._project.settings.packages]

    @cached_property
    def _all_files(self) -> list[str]:
        """Of a `.in` file and the `.txt` file compiled from it, only the second, which has the pins."""
        names = [self._project.relative(path) for path in requirements_files(self._project.tree, self._project.root)]
        return [name for name in names if name.removesuffix(".in") + ".txt" not in names]

    @cached_property
    def _all_extras(self) -> dict[str, list[str]]:
        """The requirements of each extra. The list is empty where only a build of the project can tell."""
        names = [name for name in self._setup_py.extras() if name in SETUP_SCRIPT_EXTRAS]
        names += dig(self._poetry, "extras")
        names += dig(self._tools, "setuptools", "dynamic", "optional-dependencies")
        extras: dict[str, list[str]] = {name: [] for name in names}
        for name, lines in dig(self._setup_cfg, "options.extras_require").items():
            extras[name] = lines.splitlines()
        extras.update(dig(self._pyproject, "project", "optional-dependencies"))
        return extras

    @cached_property
    def _all_groups(self) -> dict[str, list[Any]]:
        """The standard dependency groups, joined by name with each tool's own kind of group."""
        groups: dict[str, list[Any]] = defaultdict(list)
        for table in (dig(self._pyproject, "dependency-groups"), dig(self._tools, "pdm", "dev-dependencies")):
            for name, lines in table.items():
                groups[name] += lines
        for name, group in dig(self._poetry, "group").items():
            groups[name] += poetry_requirements(dig(group, "dependencies"))
        for name, environment in dig(self._tools, "hatch", "envs").items():
            lines = [*dig(environment, "dependencies"), *dig(environment, "extra-dependencies")]
            groups[GROUP_OF_HATCH_ENVIRONMENT.get(name, name)] += lines
        groups["dev"] += poetry_requirements(dig(self._poetry, "dev-dependencies"))
        groups["dev"] += poetry_requirements(dig(self._pipfile, "dev-packages"))
        groups["dev"] += dig(self._tools, "uv", "dev-dependencies")
        groups["test"] += dig(self._tox_toml, "deps")
        groups["test"] += self._setup_py.strings("tests_require")
        return {name: lines for name, lines in groups.items() if lines}

    def _group_with_includes(self, name: str, included_by: tuple[str, ...] = ()) -> Iterator[Any]:
        if name in included_by:
            return
        for entry in self._all_groups.get(name, []):
            if isinstance(entry, dict):
                yield from self._group_with_includes(entry.get("include-group", ""), (*included_by, name))
            else:
                yield entry

    @cached_property
    def _used_by_tox(self) -> set[str]:
        """The extras and groups that tox installs in every test environment."""
        names: set[str] = set()
        for key in ("extras", "dependency_groups"):
            names.update(name for name in dig(self._tox_toml, key) if isinstance(name, str))
            for line in self._testenv.get(key, "").splitlines():
                if ":" not in line:  # `py38: name` is for some environments only
                    names.update(line.replace(",", " ").split())
        return names

    def _is_for_tests(self, name: str) -> bool:
        return bool(FOR_TESTS.fullmatch(name)) or name in self._used_by_tox

    def _is_wanted(self, name: str) -> bool:
        """Whether to install an extra, a group or a file. Those for development stand in if none is for tests."""
        if self._is_for_tests(name):
            return True
        if self._project.environment.wide:
            return not NEVER_FOR_TESTS.search(name)
        all_names = [*self._all_groups, *self._all_extras, *map(_purpose, self._all_files)]
        return bool(FOR_DEVELOPMENT.fullmatch(name)) and not any(map(self._is_for_tests, all_names))
