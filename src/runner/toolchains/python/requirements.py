"""What a Python project's tests need, read from its own files."""

import configparser
import posixpath
import re
import tomllib
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from typing import Any

from packaging.requirements import InvalidRequirement, Requirement

from runner.storage.git import Tree
from runner.toolchains.base import Project

LOCKS = ("uv.lock", "poetry.lock", "pdm.lock")
REQUIREMENTS_FILE = re.compile(r"(tests?/)?(requirements/[^/]+|[^/]*(requirements|constraints)[^/]*)\.(txt|in)")
FOR_TESTS = re.compile(r"(unit[-_]?)?test(s|ing)?|pytest")
FOR_DEVELOPMENT = re.compile(r"dev(el|elop|elopment)?|ci|local")
FOR_RUNNING = re.compile(r"|base|common|main|prod(uction)?|default|app")
NEVER_FOR_TESTS = re.compile(r"doc|lint|typ|mypy|release|publish|bench|build|style|format|pre-commit|gpu|cuda|tox|min")
PLUGIN_OPTIONS = {
    "--cov": "pytest-cov",
    "-n": "pytest-xdist",
    "--numprocesses": "pytest-xdist",
    "--timeout": "pytest-timeout",
}
PIN = re.compile(r'^name = "(.+)"\r?\nversion = "(.+)"\r?\n(?!source = \{ (?:editable|virtual|directory|git))', re.M)


def read_toml(text: str) -> dict[str, Any]:
    with suppress(tomllib.TOMLDecodeError):
        return tomllib.loads(text)
    return {}


def read_ini(text: str) -> dict[str, dict[str, str]]:
    parser = configparser.RawConfigParser(strict=False, inline_comment_prefixes=("#",))
    with suppress(configparser.Error):
        parser.read_string(text)
    return {name: dict(parser[name]) for name in parser.sections()}


def dig(data: Any, *keys: str) -> Any:
    """A nested value, or an empty table."""
    for key in keys:
        data = data.get(key, {}) if isinstance(data, dict) else {}
    return data


def requirements_files(tree: Tree, root: str) -> list[str]:
    prefix = f"{root}/" if root else ""
    return [path for path in tree if path.startswith(prefix) and REQUIREMENTS_FILE.fullmatch(path, len(prefix))]


def poetry_range(constraint: Any) -> str:
    """A Poetry version constraint in standard form."""
    text = constraint.get("version", "") if isinstance(constraint, dict) else constraint
    if not isinstance(text, str) or "|" in text or text in ("", "*"):
        return ""
    found = re.fullmatch(r"([\^~])\s*(\d+(?:\.\d+)*)(\S*)", text)
    if not found:
        return f"=={text}" if text[0].isdigit() else re.sub(r"(?<=\d) +(?=[<>!])", ",", text)
    parts = [int(part) for part in found[2].split(".")]
    leading = next((index for index, part in enumerate(parts) if part), len(parts) - 1)
    fixed = leading if found[1] == "^" else min(1, len(parts) - 1)
    return f">={found[2]}{found[3]},<{'.'.join(map(str, [*parts[:fixed], parts[fixed] + 1]))}"


def _named(table: dict[str, Any]) -> Iterator[str]:
    for name, constraint in table.items():
        details = constraint if isinstance(constraint, dict) else {}
        if name != "python" and not {"path", "git", "url"} & details.keys():
            extras = f"[{','.join(details['extras'])}]" if details.get("extras") else ""
            yield f"{name}{extras}{poetry_range(constraint)}"


def _valid(lines: Iterable[Any]) -> Iterator[str]:
    for line in lines:
        with suppress(InvalidRequirement, TypeError):
            yield str(Requirement(line))


class Requirements:
    def __init__(self, project: Project) -> None:
        self._project = project
        self.pyproject = read_toml(project.text("pyproject.toml"))
        self._setup_cfg = read_ini(project.text("setup.cfg"))
        self._tox = dig(
            read_ini(project.text("tox.ini") or dig(self.pyproject, "tool", "tox", "legacy_tox_ini") or ""), "testenv"
        )
        self._poetry = dig(self.pyproject, "tool", "poetry")

    @property
    def name(self) -> str:
        in_setup = re.search(r"""\bname\s*=\s*["']([\w.-]+)""", self._project.text("setup.py"))
        declared = (
            dig(self.pyproject, "project", "name")
            or self._poetry.get("name")
            or dig(self._setup_cfg, "metadata", "name")
        )
        return str(declared or (in_setup[1] if in_setup else ""))

    @property
    def installable(self) -> bool:
        if dig(self.pyproject, "tool", "uv", "package") is False or self._poetry.get("package-mode") is False:
            return False
        return bool(self.name or "build-system" in self.pyproject or self._project.has("setup.py"))

    @property
    def python(self) -> str:
        in_setup = re.search(r"""python_requires\s*=\s*["']([^"']+)""", self._project.text("setup.py"))
        return str(
            dig(self.pyproject, "project", "requires-python")
            or poetry_range(dig(self._poetry, "dependencies", "python"))
            or dig(self._setup_cfg, "options", "python_requires")
            or (in_setup[1] if in_setup else "")
        )

    @property
    def pins(self) -> list[str]:
        """Versions in the lock. A package locked at several, for different platforms, is left to the date."""
        tree = self._project.tree
        locks = (
            text
            for folder in (self._project.root, "")
            for name in LOCKS
            if (text := tree.text(posixpath.join(folder, name)))
        )
        locked = PIN.findall(next(locks, ""))
        counts = Counter(name for name, _ in locked)
        return [f"{name}=={version}" for name, version in locked if counts[name] == 1 and name != self.name]

    @property
    def extras(self) -> list[str]:
        return [name for name in self._extras if self._wanted(name)]

    @property
    def for_running(self) -> list[str]:
        """For a project that cannot be installed, whose dependencies the installer will not find itself."""
        listed = [*dig(self.pyproject, "project", "dependencies"), *_named(dig(self._poetry, "dependencies"))]
        listed += dig(self._setup_cfg, "options").get("install_requires", "").splitlines()
        listed += [line for name in self.extras for line in self._extras[name]]
        return list(_valid(listed))

    @property
    def for_tests(self) -> list[str]:
        """Lines of a requirements file."""
        lines = list(_valid(line for name in self._groups if self._wanted(name) for line in self._expand(name)))
        lines += _valid(line.strip() for line in self._tox.get("deps", "").splitlines())
        lines += _valid(_named(dig(read_toml(self._project.text("Pipfile")), "packages")))
        settings = " ".join(map(self._project.text, ("pytest.ini", "tox.ini", "setup.cfg", "pyproject.toml")))
        options = " ".join(re.findall(r"addopts\s*=\s*(\[[^\]]*\]|.*(?:\n[ \t]+.*)*)", settings))
        lines += [plugin for option, plugin in PLUGIN_OPTIONS.items() if re.search(rf"(?<![\w-]){option}", options)]
        return [*lines, "pytest", *self._project.settings.packages]

    @property
    def files(self) -> list[str]:
        in_tox = re.findall(r"-r\s*(?:\{toxinidir\}/)?(\S+)", self._tox.get("deps", ""))
        return [
            name
            for name, purpose in self._files.items()
            if name in in_tox or self._wanted(purpose) or FOR_RUNNING.fullmatch(purpose)
        ]

    @cached_property
    def _files(self) -> dict[str, str]:
        """Each requirements file with its purpose. Of a compiled pair, the `.txt` one has the pins."""
        names = [self._project.relative(path) for path in requirements_files(self._project.tree, self._project.root)]
        return {
            name: re.sub(r"requirements|\.txt$|\.in$", "", name).strip("-_./")
            for name in names
            if name.endswith(".txt") or f"{name[:-3]}.txt" not in names
        }

    @cached_property
    def _extras(self) -> dict[str, list[str]]:
        in_setup = re.search(r"(?is)extras\w*\s*=(.*)", self._project.text("setup.py"))
        guessed = re.findall(r"""["'](tests?|testing|dev|all)["']\s*[:\]]""", in_setup[1]) if in_setup else []
        in_config = {name: lines.splitlines() for name, lines in dig(self._setup_cfg, "options.extras_require").items()}
        others = [
            *guessed,
            *dig(self._poetry, "extras"),
            *dig(self.pyproject, "tool", "setuptools", "dynamic", "optional-dependencies"),
        ]
        return {**{name: [] for name in others}, **in_config, **dig(self.pyproject, "project", "optional-dependencies")}

    @cached_property
    def _groups(self) -> dict[str, list[Any]]:
        tool = dig(self.pyproject, "tool")
        in_setup = re.search(r"tests_require\s*=\s*\[([^\]]*)", self._project.text("setup.py"))
        sources = [
            *dig(self.pyproject, "dependency-groups").items(),
            *dig(tool, "pdm", "dev-dependencies").items(),
            *((name, _named(dig(group, "dependencies"))) for name, group in dig(self._poetry, "group").items()),
            *(
                (
                    {"hatch-test": "test", "default": "dev"}.get(name, name),
                    [*dig(env, "dependencies"), *dig(env, "extra-dependencies")],
                )
                for name, env in dig(tool, "hatch", "envs").items()
            ),
            ("dev", _named(dig(self._poetry, "dev-dependencies"))),
            ("dev", _named(dig(read_toml(self._project.text("Pipfile")), "dev-packages"))),
            ("dev", dig(tool, "uv", "dev-dependencies")),
            ("test", dig(tool, "tox", "env_run_base", "deps")),
            ("test", re.findall(r"""["']([^"']+)["']""", in_setup[1]) if in_setup else []),
        ]
        groups: dict[str, list[Any]] = {}
        for name, lines in sources:
            groups.setdefault(name, []).extend(lines)
        return {name: lines for name, lines in groups.items() if lines}

    def _expand(self, group: str, within: tuple[str, ...] = ()) -> Iterator[Any]:
        for line in self._groups.get(group, ()) if group not in within else ():
            yield from (
                self._expand(line.get("include-group", ""), (*within, group)) if isinstance(line, dict) else [line]
            )

    @cached_property
    def _named_by_tox(self) -> set[str]:
        base = dig(self.pyproject, "tool", "tox", "env_run_base")
        lines = f"{self._tox.get('extras', '')}\n{self._tox.get('dependency_groups', '')}".splitlines()
        unconditional = (name for line in lines if ":" not in line for name in re.findall(r"[\w-]+", line))
        return {
            *unconditional,
            *(name for key in ("extras", "dependency_groups") for name in dig(base, key) if isinstance(name, str)),
        }

    @cached_property
    def _has_test_list(self) -> bool:
        names = [*self._groups, *self._extras, *self._files.values()]
        return any(FOR_TESTS.fullmatch(name) or name in self._named_by_tox for name in names)

    def _wanted(self, name: str) -> bool:
        if FOR_TESTS.fullmatch(name) or name in self._named_by_tox:
            return True
        if self._project.environment.wide:
            return not NEVER_FOR_TESTS.search(name) and "constraints" not in name
        return not self._has_test_list and bool(FOR_DEVELOPMENT.fullmatch(name))
