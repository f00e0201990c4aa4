"""The Python toolchain."""

import configparser
import json
import logging
import posixpath
import re
import shlex
import tomllib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from runner.errors import SetupError
from runner.sandbox.base import Recipe
from runner.sandbox.session import CommandResult, exports
from runner.storage.git import Tree
from runner.toolchains.base import UNFINISHED, Project, Result, Role, Selection, TestCommand, Toolchain, resource
from runner.toolchains.file_roles import TEST_FOLDER, up_to_test_folder
from runner.toolchains.python import interpreters
from runner.toolchains.python.project_files import dig
from runner.toolchains.python.requirements import PythonRequirements, lock_files, requirements_files
from runner.toolchains.python.uv import with_uv
from runner.toolchains.report_formats.result_lines import read_result_lines

logger = logging.getLogger(__name__)

TEST_FILE = re.compile(r"(^|/)(test_[^/]*|[^/]*_tests?|tests)\.py$")
SETTINGS_FILE = re.compile(
    r"(^|/)(conftest\.py|\.?pytest\.(ini|toml)|(site|user)customize(\.py|/.*)|[^/]*\.(dist|egg)-info/.*"
    r"|\.?mypy\.ini|\.?ruff\.toml|\.flake8|\.?pylintrc|pyrightconfig\.json|\.coveragerc)$"
    r"|^(src/)?((pytest|unittest|mypy|ruff)(\.py|/__main__\.py)|[^/]*\.pth)$|(^|/)__pycache__/"
)
MIXED_FILES = ("pyproject.toml", "setup.cfg", "tox.ini")
CHECKER_NAME = re.compile(r"pytest|mypy|ruff|flake8|pylint|pyright|coverage")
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
        if TEST_FILE.search(path):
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
        try:
            return attempt if _checker_settings(path, attempt) == _checker_settings(path, merged) else merged
        except (tomllib.TOMLDecodeError, configparser.Error, AttributeError):
            return attempt  # a file that the patch broke stays broken

    def recipe(self, project: Project) -> Recipe:
        requirements = PythonRequirements(project)
        interpreter = interpreters.for_project(project, requirements.python)
        file_options = [word for name in requirements.files for word in ("-r", name)]
        arguments = " ".join([_project_argument(requirements), *map(shlex.quote, file_options)])
        logger.info("Python %s, with the dependencies of: %s", interpreter.version, arguments)
        recipe = Recipe(
            name="env",
            script=f"set -- {arguments}\n{resource(__package__, 'install.sh').decode()}",
            variables={
                "PYTHON": interpreter.uv_request,
                "PROJECT": requirements.name if DISTRIBUTION_NAME.fullmatch(requirements.name) else "",
                "FILES": " ".join(file_options),
                "DATE": project.environment.date,
                "USABLE_FROM": json.dumps(interpreters.USABLE_FROM),
                # The project's own cutoff may count back from today, which would make two builds differ.
                "NO_CONFIG": "--no-config" if requirements.sets_cutoff_date else "",
            },
            files={
                "tests.txt": "\n".join(requirements.for_tests).encode(),
                "running.txt": "\n".join(requirements.for_running).encode(),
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
        script = PYTEST.format(canary=selection.canary, arguments=shlex.join([*project.settings.test_args, *arguments]))
        return TestCommand(script, {"ownbench_pytest.py": resource(__package__, "pytest_driver.py")})

    def observe(self, project: Project) -> TestCommand:
        return TestCommand(USE_PLUGIN, {"plugin/ownbench_pytest.py": resource(__package__, "pytest_driver.py")})

    def results(self, project: Project, reports: Mapping[str, bytes], completed: CommandResult) -> Iterable[Result]:
        for report in reports.values():
            yield from read_result_lines(report)
            if report.count(b'"started"\n') > report.count(b'"finished"\n'):
                yield Result(UNFINISHED, "failed", message="pytest ended before its session did")

    def writes_result_lines(self, project: Project) -> bool:
        return True

    def check(self) -> str:
        versions = [version for version in interpreters.USABLE_FROM if version in interpreters.installed()]
        if not versions:
            raise SetupError("No Python from 3.8 on was found.")
        return "Python " + ", ".join(versions)


def _checker_settings(path: str, content: bytes | None) -> list[Any]:
    """The parts of a mixed file that steer pytest and its plugins, linters and type checkers."""
    text = (content or b"").decode("utf-8-sig", errors="replace")
    if path.endswith(".toml"):
        data = tomllib.loads(text)
        return [
            {name: table for name, table in dig(data, "tool").items() if CHECKER_NAME.match(name)},
            dig(data, "project", "entry-points", "pytest11"),
            dig(data, "tool", "poetry", "plugins", "pytest11"),
        ]
    parser = configparser.RawConfigParser(strict=False)
    try:
        parser.read_file(text.splitlines())  # lines end where pytest takes them to
    except configparser.MissingSectionHeaderError:
        raise
    except configparser.ParsingError:
        logger.info("%s has a line that is not valid INI. pytest may accept it, so the rest is compared.", path)
    sections = {name: dict(parser[name]) for name in parser.sections() if CHECKER_NAME.search(name)}
    return [sections, parser.get("options.entry_points", "pytest11", fallback="")]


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
