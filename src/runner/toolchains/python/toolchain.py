"""The Python toolchain."""

import json
import logging
import posixpath
import re
import shlex
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

from packaging.requirements import Requirement

from runner.errors import SetupError
from runner.sandbox.base import Recipe
from runner.sandbox.session import CommandResult, exports
from runner.storage.git import Tree
from runner.toolchains.base import (
    OUTSIDE,
    UNFINISHED,
    Project,
    Result,
    Role,
    Selection,
    TestCommand,
    Toolchain,
    resource,
)
from runner.toolchains.declared_commands import declared_command
from runner.toolchains.file_roles import TEST_FOLDER, up_to_test_folder
from runner.toolchains.mixed_files import Keys, with_ini_sections, with_toml_parts
from runner.toolchains.python import interpreters, packages
from runner.toolchains.python.project_files import dig
from runner.toolchains.python.pytest_settings import is_in_python_files
from runner.toolchains.python.requirements import PythonRequirements, lock_files, requirements_files
from runner.toolchains.python.uv import with_uv
from runner.toolchains.report_formats.result_lines import read_result_lines

logger = logging.getLogger(__name__)

SETTINGS_FILE = re.compile(
    r"(^|/)(conftest\.py|\.?pytest\.(ini|toml)|(site|user)customize(\.py|/.*)|[^/]*\.(dist|egg)-info/.*"
    r"|\.?mypy\.ini|\.?ruff\.toml|\.flake8|\.?pylintrc|pyrightconfig\.json|\.coveragerc)$"
    r"|^(src/)?((pytest|unittest|mypy|ruff)(\.py|/__main__\.py)|[^/]*\.pth)$|(^|/)__pycache__/"
)
MIXED_FILES = ("pyproject.toml", "setup.cfg", "tox.ini")
CHECKER_NAME = re.compile(r"pytest|mypy|ruff|flake8|pylint|pyright|coverage")
CHECKER_SECTION = re.compile(rf"\[[^\]]*({CHECKER_NAME.pattern})|\[options.entry_points\](?s:.*)^pytest11", re.M)
DISTRIBUTION_NAME = re.compile(r"\w[\w.-]*")
TOP_LEVEL_PACKAGE = re.compile(r"(?:src/|lib/)?(?P<name>\w+)/__init__\.py")
VERSION_FROM_TAGS_PLUGIN = re.compile(r"[-_]scm|[-_]vcs|\bscm\b|pbr|dynamic-versioning")
VERSION_VARIABLES = (
    *("SETUPTOOLS_SCM_PRETEND_VERSION", "PDM_BUILD_SCM_VERSION", "PBR_VERSION"),
    *("POETRY_DYNAMIC_VERSIONING_BYPASS", "UV_DYNAMIC_VERSIONING_BYPASS"),
)
ACTIVATE = """export VIRTUAL_ENV="$OWNBENCH_ENV/venv" PYTHONHASHSEED=0
export PATH="$OWNBENCH_SCRATCH/project/bin:$VIRTUAL_ENV/bin:$OWNBENCH_ENV/bin:$PATH"
"""
PYTEST = (
    'python "$OWNBENCH_SCRATCH/ownbench_pytest.py" {canary} --rootdir=. --continue-on-collection-errors -q --tb=short '
    '--color=no -p no:randomly -o cache_dir="$OWNBENCH_SCRATCH/pytest" {arguments}'
)
PYTEST_PROGRAM = re.compile(r"py\.?test")
PYTEST_OPTION_WITH_VALUE = re.compile(r"-[Wmkpoc]|--(ignore|deselect|\S*(dir|file|path|config|ini))")
PYTEST_FLAG = re.compile(r"--(doctest-modules|strict|benchmark-(disable|skip))")
# These stop early, watch, update snapshots, choose by the last run, spread the work, or only report.
DROPPED_PYTEST_OPTION = re.compile(
    r"-[xnvqrslf]|--(exitfirst|maxfail|(no-)?cov|junit|html|numprocesses|dist|lf|ff|last-failed|failed-first|sw|stepwise"
    r"|looponfail|\S*(update|regen)|verbose|quiet|tb|color|durations|basetemp|pdb|reruns|showlocals|pyargs|rootdir|$)"
)
USE_PLUGIN = 'export PYTEST_PLUGINS=ownbench_pytest PYTHONPATH="${PYTHONPATH:+$PYTHONPATH:}$OWNBENCH_SCRATCH/plugin"'


class PythonToolchain(Toolchain):
    """Installs with uv, and runs pytest, which also finds unittest's tests."""

    markers = ("pyproject.toml", "setup.py", "setup.cfg", "tox.ini", "pytest.ini", "Pipfile", "manage.py")
    ignored_files = (
        *("__pycache__/", "*.pyc", "*.egg-info/", ".pytest_cache/", ".mypy_cache/", ".ruff_cache/", ".hypothesis/"),
        *(".coverage", ".tox/", ".venv/", "/venv/"),
    )

    def role(self, path: str) -> Role | None:
        if SETTINGS_FILE.search(path):
            return "settings"
        if packages.TEST_FILE.search(path):
            return "test"
        name = posixpath.basename(path)
        if TEST_FOLDER.search(path):
            return "test" if name.startswith("test") and name.endswith(".py") else None
        return "mixed" if name in MIXED_FILES else None

    def root(self, tree: Tree, path: str) -> str | None:
        folder = super().root(tree, up_to_test_folder(path))
        if folder is None and path.endswith(".py"):
            return ""
        return folder

    def dependency_files(self, tree: Tree, root: str) -> Sequence[str]:
        return [*super().dependency_files(tree, root), *lock_files(tree, root), *requirements_files(tree, root)]

    def hold_out(self, path: str, attempt: bytes | None, merged: bytes | None) -> bytes | None:
        if path.endswith(".toml"):
            return with_toml_parts(attempt, merged, _checker_tables)
        return with_ini_sections(attempt, merged, CHECKER_SECTION.match)

    def ships(self, tree: Tree, path: str) -> bool | None:
        return packages.ships(tree, path)

    def collects(self, tree: Tree, path: str) -> bool:
        if not path.endswith(".py") or not is_in_python_files(tree, self.root(tree, path) or "", path):
            return False
        return bool(packages.DECLARES_TESTS.search(tree.text(path)))

    def recipe(self, project: Project) -> Recipe:
        requirements = PythonRequirements(project)
        interpreter = interpreters.for_project(project, requirements.python)
        file_options = [word for name in requirements.files for word in ("-r", name)]
        arguments = " ".join([_project_argument(requirements), *map(shlex.quote, file_options)])
        each = [*requirements.in_files(requirements.files), *requirements.for_running, *requirements.for_tests]
        logger.info("Python %s, with the dependencies of: %s", interpreter.version, arguments)
        recipe = Recipe(
            name="env",
            script=f"set -- {arguments}\n{resource(__package__, 'install.sh').decode()}",
            variables={
                "PYTHON": interpreter.uv_request,
                "PROJECT": requirements.name if DISTRIBUTION_NAME.fullmatch(requirements.name) else "",
                "PRODUCT": "-e ." if requirements.installable else "",
                "FILES": " ".join(file_options),
                "DATE": project.environment.date,
                "USABLE_FROM": json.dumps(interpreters.USABLE_FROM),
                # The project's own cutoff may count back from today, which would make two builds differ.
                "NO_CONFIG": "--no-config" if requirements.sets_cutoff_date else "",
            },
            files={
                "tests.txt": "\n".join(requirements.for_tests).encode(),
                "running.txt": "\n".join(requirements.for_running).encode(),
                "dropped.txt": "\n".join(_dropped_requirements(project, requirements)).encode(),
                "each.txt": "".join(f"{line}\n" for line in dict.fromkeys(each)).encode(),
                "pins.txt": "\n".join(requirements.pins).encode(),
                "venv_tools.py": resource(__package__, "venv_tools.py"),
            },
            image=f"python:{interpreter.version}",
            host_paths=interpreter.host_paths,
            hide=tuple(_system_copies(project, requirements.name, interpreter.host_paths)),
        )
        return with_uv(recipe, project.on_host)

    def activate(self, project: Project) -> str:
        build_files = map(project.text, ("pyproject.toml", "setup.py", "setup.cfg"))
        if not any(map(VERSION_FROM_TAGS_PLUGIN.search, build_files)):
            return ACTIVATE
        # With no tag to go by, a high version satisfies the dependencies that depend on the project in turn.
        return ACTIVATE + exports(dict.fromkeys(VERSION_VARIABLES, project.environment.version or "9999.0.0"))

    def build(self, project: Project) -> str:
        return resource(__package__, "build.sh").decode()

    def test(self, project: Project, selection: Selection) -> TestCommand:
        arguments = [f"./{project.relative(path)}" for path in selection.files if path.endswith(".py")]
        arguments += [f"--ignore={project.relative(path)}" for path in selection.done_files]
        declared = declared_command(project, PYTEST_PROGRAM)
        arguments = [*_pytest_options(project, declared.arguments), *project.settings.test_args, *arguments]
        script = exports(declared.variables) + PYTEST.format(
            canary=shlex.quote(selection.canary), arguments=shlex.join(arguments)
        )
        return TestCommand(script, {"ownbench_pytest.py": resource(__package__, "pytest_driver.py")})

    def observe(self, project: Project) -> TestCommand:
        return TestCommand(USE_PLUGIN, {"plugin/ownbench_pytest.py": resource(__package__, "pytest_driver.py")})

    def results(self, project: Project, reports: Mapping[str, bytes], completed: CommandResult) -> Iterable[Result]:
        for report in reports.values():
            yield from read_result_lines(report)
            if report.count(b'"started"\n') > report.count(b'"finished"\n'):
                yield Result(UNFINISHED, "failed", message="pytest ended before its session did")
            elif b'"status is not that of the tests"\n' in report and not completed.ok:
                message = f"Apart from any test's failure, pytest ended with status {completed.status}."
                yield Result(OUTSIDE, "failed", message=message)

    def writes_result_lines(self, project: Project) -> bool:
        return True

    def check(self) -> str:
        versions = [version for version in interpreters.USABLE_FROM if version in interpreters.installed()]
        if not versions:
            raise SetupError("No Python from 3.8 on was found.")
        return "Python " + ", ".join(versions)


def _checker_tables(attempt: dict[str, Any], merged: dict[str, Any]) -> list[Keys]:
    """The parts of pyproject.toml that steer pytest and its plugins, linters and type checkers."""
    tools = [name for name in (*dig(attempt, "tool"), *dig(merged, "tool")) if CHECKER_NAME.match(name)]
    plugins = [("project", "entry-points", "pytest11"), ("tool", "poetry", "plugins", "pytest11")]
    return [*(("tool", name) for name in dict.fromkeys(tools)), *plugins]


def _pytest_options(project: Project, arguments: Sequence[str]) -> Iterator[str]:
    """Those that bear on results, with their values. Files are ownbench's to choose."""
    for word, following in pairwise([*arguments, "-"]):
        if not word.startswith("-") or DROPPED_PYTEST_OPTION.match(word):
            continue
        yield word
        is_path = project.has(following) or project.tree.under(project.path(following)) or following in (".", "./")
        if following.startswith("-") or "=" in word or PYTEST_FLAG.match(word):
            continue
        if PYTEST_OPTION_WITH_VALUE.fullmatch(word) or (word.startswith("--") and not is_path):
            yield following


def _dropped_requirements(project: Project, requirements: PythonRequirements) -> list[str]:
    """Those of the snapshot that the fix did away with. Another fix may keep them."""
    before = PythonRequirements(replace(project, tree=project.snapshot))
    kept = {Requirement(line).name for line in requirements.declared}
    return [line for line in before.declared if Requirement(line).name not in kept]


def _project_argument(requirements: PythonRequirements) -> str:
    """What makes `uv pip install` install the project's own dependencies."""
    if not requirements.installable:
        return '-r "$OWNBENCH_SCRATCH/running.txt"'
    extras = ",".join(requirements.extras)
    return shlex.join(["-e", f".[{extras}]" if extras else "."])


def _system_copies(project: Project, name: str, prefixes: Sequence[str]) -> Iterator[str]:
    """Globs of where the system may hold a later release of the project, with the fix in it."""
    modules = {name.replace("-", "_")}
    for path in project.tree:
        if path.endswith("/__init__.py") and (package := TOP_LEVEL_PACKAGE.fullmatch(project.relative(path))):
            modules.add(package["name"])
    for module in sorted(filter(str.isidentifier, modules - {"tests", "test"})):
        for prefix in ("/usr", "/usr/local", *map(shlex.quote, prefixes)):
            folder = f"{prefix}/lib/python3*/*-packages"
            yield from (f"{folder}/{module}", f"{folder}/{module}.py", f"{folder}/*/_vendor/{module}")
