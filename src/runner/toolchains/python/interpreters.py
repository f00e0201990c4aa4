"""Chooses the interpreter that a project would have used at a date."""

import os
import re
import sys
from functools import cache
from pathlib import Path
from typing import NamedTuple

from packaging.specifiers import InvalidSpecifier, SpecifierSet

from runner.toolchains.base import Project

# From when the packages of the day worked on each version: some months after its release.
USABLE_FROM = {
    "3.8": "2020-03-01",
    "3.9": "2021-01-01",
    "3.10": "2022-02-01",
    "3.11": "2023-02-01",
    "3.12": "2024-03-01",
    "3.13": "2025-03-01",
    "3.14": "2026-03-01",
}
MANAGERS = (".pyenv/versions", ".local/share/uv/python", ".asdf/installs/python", ".local/share/mise/installs/python")
MINOR_VERSION = re.compile(r"\d+\.\d+")


class PythonInterpreter(NamedTuple):
    version: str
    uv_request: str  # a path, a version or a range, for uv's `--python`
    host_paths: tuple[str, ...] = ()


@cache
def installed() -> dict[str, Path]:
    """The host's interpreters by minor version."""
    folders = [Path(sys.base_prefix, "bin"), *map(Path, os.get_exec_path())]
    for manager in MANAGERS:
        folders += sorted((Path.home() / manager).glob("*/bin"), reverse=True)
    found: dict[str, Path] = {}
    for folder in folders:
        for version in USABLE_FROM:
            program = (folder / f"python{version}").resolve()
            # The library beside it tells a real interpreter from a version manager's shim.
            if program.is_file() and any(program.parent.parent.glob(f"lib*/python{version}/os.py")):
                found.setdefault(version, program)
    return found


def for_project(project: Project, requires: str) -> PythonInterpreter:
    forced = project.settings.runtime
    preferred = project.text(".python-version")
    date = project.environment.date
    ideal = forced or choose(list(USABLE_FROM), requires, preferred, date) or "3.12"
    if not project.on_host:
        return PythonInterpreter(ideal, uv_request=forced or requires or "python3")
    version = _minor(forced) if forced else choose(list(installed()), requires, preferred, date)
    if version not in installed():
        return PythonInterpreter(ideal, uv_request=ideal)  # uv downloads it
    program = installed()[version]
    return PythonInterpreter(version, uv_request=str(program), host_paths=(str(program.parent.parent),))


def choose(available: list[str], requires: str, preferred: str, date: str) -> str | None:
    """Of the versions that `requires` allows: the preferred one, else the newest that was usable at the date."""
    allowed = [version for version in USABLE_FROM if version in available and _allows(requires, version)]
    if not allowed:
        return None
    if _minor(preferred) in allowed:
        return _minor(preferred)
    if not date:
        running = "{}.{}".format(*sys.version_info)
        return running if running in allowed else allowed[-1]
    usable = [version for version in allowed if USABLE_FROM[version] <= date]
    return usable[-1] if usable else allowed[0]


def _allows(requires: str, version: str) -> bool:
    """Whether some release of a minor version is in a range. A range that is not valid allows all."""
    try:
        specifiers = SpecifierSet(requires)
    except InvalidSpecifier:
        return True
    is_pinned = any(each.operator in ("==", "===") and _minor(each.version) == version for each in specifiers)
    return is_pinned or f"{version}.0" in specifiers or f"{version}.99" in specifiers


def _minor(text: str) -> str:
    found = MINOR_VERSION.search(text)
    return found[0] if found else ""
