"""Chooses the interpreter that a project would have used at a date."""

import os
import re
import sys
from functools import cache
from pathlib import Path

from packaging.specifiers import InvalidSpecifier, SpecifierSet

# From when the packages of the day worked on each version: some months after its release.
USABLE_FROM = {
    "3.8": "2020-01-01",
    "3.9": "2021-01-01",
    "3.10": "2022-02-01",
    "3.11": "2023-02-01",
    "3.12": "2024-03-01",
    "3.13": "2025-03-01",
    "3.14": "2026-03-01",
}
MANAGERS = (".pyenv/versions", ".local/share/uv/python", ".asdf/installs/python", ".local/share/mise/installs/python")


@cache
def installed() -> dict[str, Path]:
    """The host's interpreters by minor version."""
    folders = [Path(sys.base_prefix, "bin"), *map(Path, os.get_exec_path())]
    folders += [
        folder for manager in MANAGERS for folder in sorted((Path.home() / manager).glob("*/bin"), reverse=True)
    ]
    found: dict[str, Path] = {}
    for folder in folders:
        for version in USABLE_FROM:
            program = (folder / f"python{version}").resolve()
            # The library beside it tells a real interpreter from a version manager's shim.
            if program.is_file() and any(program.parent.parent.glob(f"lib*/python{version}/os.py")):
                found.setdefault(version, program)
    return found


def choose(available: list[str], requires: str, preferred: str, date: str) -> str | None:
    try:
        allowed = SpecifierSet(requires)
    except InvalidSpecifier:
        allowed = SpecifierSet()
    suited = [
        version
        for version in USABLE_FROM
        if version in available
        and (f"{version}.0" in allowed or f"{version}.99" in allowed or f"=={version}." in requires)
    ]
    if (named := minor(preferred)) in suited:
        return named
    if not date:
        running = "{}.{}".format(*sys.version_info)
        return running if running in suited else next(reversed(suited), None)
    return next(reversed([version for version in suited if USABLE_FROM[version] <= date]), next(iter(suited), None))


def minor(text: str) -> str:
    found = re.search(r"\d+\.\d+", text)
    return found[0] if found else ""
