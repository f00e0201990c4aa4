"""The Python toolchain: uv installs, and pytest runs both its own tests and unittest's."""

import configparser
import json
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
from runner.toolchains.file_roles import TEST_FOLDER
from runner.toolchains.python import interpreters
from runner.toolchains.python.requirements import LOCKS, Requirements, dig, requirements_files
from runner.toolchains.python.uv import with_uv
from runner.toolchains.report_formats.result_lines import read_result_lines

TEST_FILE = re.compile(r"(^|/)(test_[^/]*|[^/]*_tests?|tests)\.py$")
SETTINGS = re.compile(
    r"(^|/)(conftest\.py|\.?pytest\.(ini|toml)|(site|user)customize(\.py|/.*)|[^/]*\.(dist|egg)-info/.*"
    r"|\.?mypy\.ini|\.?ruff\.toml|\.flake8|\.?pylintrc|pyrightconfig\.json|\.coveragerc)$"
    r"|^(src/)?((pytest|unittest|mypy|ruff)(\.py|/__main__\.py)|[^/]*\.pth)$|(^|/)__pycache__/"
)
MIXED = ("pyproject.toml", "setup.cfg", "tox.ini")
CHECKERS = re.compile(r"pytest|mypy|ruff|flake8|pylint|pyright|coverage")
USES_TAGS = re.compile(r"[-_]scm|[-_]vcs|\bscm\b|pbr|dynamic-versioning")
VERSION_VARIABLES = (
    "SETUPTOOLS_SCM_PRETEND_VERSION PDM_BUILD_SCM_VERSION PBR_VERSION POETRY_DYNAMIC_VERSIONING_BYPASS "
    "UV_DYNAMIC_VERSIONING_BYPASS"
)
ACTIVATE = """export VIRTUAL_ENV="$OWNBENCH_ENV/venv" PYTHONHASHSEED=0
export PATH="$OWNBENCH_SCRATCH/project/bin:$VIRTUAL_ENV/bin:$OWNBENCH_ENV/bin:$PATH"
"""
# Where the project cannot be installed, its folder goes on the import path instead.
BUILD = """set --
[ ! -f "$OWNBENCH_ENV/local-folders" ] ||
  while read -r folder; do set -- "$@" -e "$OWNBENCH_WORK/$folder"; done <"$OWNBENCH_ENV/local-folders"
if [ $# = 0 ] || ! "$OWNBENCH_ENV/uv" pip install --quiet --offline --no-config --no-deps --no-sources \\
  --no-build-isolation --python "$VIRTUAL_ENV" --prefix "$OWNBENCH_SCRATCH/project" "$@"; then
  for library in "$VIRTUAL_ENV"/lib/python3*; do
    packages="$OWNBENCH_SCRATCH/project/lib/${library##*/}/site-packages"
    mkdir -p "$packages"; printf '%s\\n' "$PWD/src" "$PWD" >"$packages/project.pth"
  done
fi"""
PYTEST = (
    'python "$OWNBENCH_SCRATCH/ownbench_pytest.py" {canary} --rootdir=. --continue-on-collection-errors -q --tb=short '
    '--color=no -p no:randomly -o cache_dir="$OWNBENCH_SCRATCH/pytest" {arguments}'
)


def _checker_settings(path: str, content: bytes | None) -> Any:
    """The parts of a file that steer the tests, linters and type checkers."""
    text = (content or b"").decode("utf-8-sig", errors="replace")
    if path.endswith(".toml"):
        data = tomllib.loads(text)
        plugins = dig(data, "project", "entry-points", "pytest11"), dig(data, "tool", "poetry", "plugins", "pytest11")
        return {name: table for name, table in dig(data, "tool").items() if CHECKERS.match(name)}, plugins
    parser = configparser.RawConfigParser(strict=False)
    parser.read_string(text)
    sections = {name: dict(parser[name]) for name in parser.sections() if CHECKERS.search(name)}
    return sections, parser.get("options.entry_points", "pytest11", fallback="")


class PythonToolchain(Toolchain):
    markers = ("pyproject.toml", "setup.py", "setup.cfg", "tox.ini", "pytest.ini", "Pipfile", "manage.py")
    ignored_files = (
        *("__pycache__/", "*.pyc", "*.egg-info/", ".pytest_cache/", ".mypy_cache/", ".ruff_cache/", ".hypothesis/"),
        *(".coverage", ".tox/", ".venv/", "/venv/"),
    )

    def role(self, path: str) -> Role | None:
        if SETTINGS.search(path):
            return "settings"
        in_tests = TEST_FOLDER.search(path)
        if TEST_FILE.search(path) or (in_tests and re.search(r"(^|/)test[^/]*\.py$", path)):
            return "test"
        return "mixed" if posixpath.basename(path) in MIXED and not in_tests else None

    def root(self, tree: Tree, path: str) -> str | None:
        # Settings inside a folder of tests do not make it a project.
        in_tests = TEST_FOLDER.search(path)
        found = super().root(tree, path[: in_tests.end() - 1] if in_tests else path)
        return "" if found is None and path.endswith(".py") else found

    def dependency_files(self, tree: Tree, root: str) -> Sequence[str]:
        locks = [path for folder in {root, ""} for name in LOCKS if (path := posixpath.join(folder, name)) in tree]
        return [*super().dependency_files(tree, root), *locks, *requirements_files(tree, root)]

    def hold_out(self, path: str, attempt: bytes | None, merged: bytes | None) -> bytes | None:
        try:
            return attempt if _checker_settings(path, attempt) == _checker_settings(path, merged) else merged
        except (tomllib.TOMLDecodeError, configparser.Error, AttributeError):
            return attempt  # a file that the patch broke stays broken

    def recipe(self, project: Project) -> Recipe:
        needs = Requirements(project)
        version, python, host_paths = self._interpreter(project, needs.python)
        listed = [argument for name in needs.files for argument in ("-r", name)]
        extras = f"[{','.join(needs.extras)}]" if needs.extras else ""
        itself = ["-e", f".{extras}"] if needs.installable else ["-r", "$OWNBENCH_SCRATCH/running.txt"]
        arguments = " ".join(
            [itself[0], f'"{itself[1]}"' if itself[0] == "-r" else shlex.quote(itself[1]), *map(shlex.quote, listed)]
        )
        lines = {"tests.txt": needs.for_tests, "running.txt": needs.for_running, "pins.txt": needs.pins}
        recipe = Recipe(
            name="env",
            script=f"set -- {arguments}\n{resource(__package__, 'install.sh').decode()}",
            variables={
                "PYTHON": python,
                "PROJECT": needs.name if re.fullmatch(r"\w[\w.-]*", needs.name) else "",
                "FILES": " ".join(listed),
                "DATE": project.environment.date,
                "USABLE_FROM": json.dumps(interpreters.USABLE_FROM),
                # A cooldown in the project's settings counts from today, which would make two builds differ.
                "NO_CONFIG": "--no-config" if "exclude-newer" in dig(needs.pyproject, "tool", "uv") else "",
            },
            files={name: "\n".join(content).encode() for name, content in lines.items()}
            | {"venv_tools.py": resource(__package__, "venv_tools.py")},
            image=f"python:{version}",
            host_paths=host_paths,
            hide=tuple(self._other_copies(project, needs.name, host_paths)),
        )
        return with_uv(recipe, project.on_host)

    @staticmethod
    def _interpreter(project: Project, requires: str) -> tuple[str, str, tuple[str, ...]]:
        """The version, how to ask uv for it, and the host folders that it needs."""
        forced, date = project.settings.runtime, project.environment.date
        preferred = project.text(".python-version")
        wanted = forced or interpreters.choose(list(interpreters.USABLE_FROM), requires, preferred, date) or "3.12"
        if not project.on_host:
            return wanted, forced or requires or "python3", ()
        installed = interpreters.installed()
        found = (
            interpreters.minor(forced) if forced else interpreters.choose(list(installed), requires, preferred, date)
        )
        if found not in installed:
            return wanted, wanted, ()  # uv downloads it
        return found, str(installed[found]), (str(installed[found].parent.parent),)

    @staticmethod
    def _other_copies(project: Project, name: str, prefixes: Sequence[str]) -> Iterator[str]:
        """Where the system may hold a later release of the project, with the fix in it."""
        paths = (project.relative(path) for path in project.tree if path.endswith("/__init__.py"))
        packages = {found[1] for path in paths if (found := re.fullmatch(r"(?:src/|lib/)?(\w+)/__init__\.py", path))}
        for package in sorted((packages | set(re.findall(r"^\w+$", name.replace("-", "_")))) - {"tests", "test"}):
            for prefix in ("/usr", "/usr/local", *map(shlex.quote, prefixes)):
                folder = f"{prefix}/lib/python3*/*-packages"
                yield from (f"{folder}/{package}", f"{folder}/{package}.py", f"{folder}/*/_vendor/{package}")

    def activate(self, project: Project) -> str:
        if not USES_TAGS.search(" ".join(map(project.text, ("pyproject.toml", "setup.py", "setup.cfg")))):
            return ACTIVATE
        # With no tag to go by, a high version satisfies the dependencies that depend on the project in turn.
        return ACTIVATE + exports(dict.fromkeys(VERSION_VARIABLES.split(), project.environment.version or "9999.0.0"))

    def build(self, project: Project) -> str:
        return BUILD

    def test(self, project: Project, selection: Selection) -> TestCommand:
        arguments = [f"./{project.relative(path)}" for path in selection.files if path.endswith(".py")]
        arguments += [f"--ignore={project.relative(path)}" for path in selection.done_files]
        script = PYTEST.format(canary=selection.canary, arguments=shlex.join([*project.settings.test_args, *arguments]))
        return TestCommand(script, {"ownbench_pytest.py": resource(__package__, "pytest_driver.py")})

    def observe(self, project: Project) -> TestCommand:
        script = (
            'export PYTEST_PLUGINS=ownbench_pytest PYTHONPATH="${PYTHONPATH:+$PYTHONPATH:}$OWNBENCH_SCRATCH/plugin"'
        )
        return TestCommand(script, {"plugin/ownbench_pytest.py": resource(__package__, "pytest_driver.py")})

    def results(self, project: Project, reports: Mapping[str, bytes], completed: CommandResult) -> Iterable[Result]:
        for report in reports.values():
            yield from read_result_lines(report)
            if report.count(b'"started"\n') > report.count(b'"finished"\n'):
                yield Result(UNFINISHED, "failed", message="pytest ended before its session did")

    def writes_result_lines(self, project: Project) -> bool:
        return True

    def check(self) -> str:
        if not interpreters.installed():
            raise SetupError("No Python from 3.8 on was found.")
        return "Python " + ", ".join(
            version for version in interpreters.USABLE_FROM if version in interpreters.installed()
        )
