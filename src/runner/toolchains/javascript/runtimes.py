"""Which Node.js a project runs on."""

import re
import shutil
import subprocess
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from packaging.version import Version

from runner.errors import SetupError
from runner.toolchains.base import Project
from runner.toolchains.host import install_folder
from runner.toolchains.javascript.manifests import NpmPackage

# When each major version became the long-term release.
RELEASES = {14: "", 16: "2021-10-26", 18: "2022-10-25", 20: "2023-10-24", 22: "2024-10-29", 24: "2025-10-28"}
VERSION_MANAGERS = (
    ".nvm/versions/node/*",
    ".local/share/fnm/node-versions/*/installation",
    "Library/Application Support/fnm/node-versions/*/installation",
    ".volta/tools/image/node/*",
    ".asdf/installs/nodejs/*",
    ".local/share/mise/installs/node/*",
    ".nodenv/versions/*",
)
MAJOR_VERSION = re.compile(r"\s*v?(\d+)")
NODE_IN_TOOL_VERSIONS = re.compile(r"^node(?:js)? (.*)", re.M)
HYPHEN_RANGE = re.compile(r"(\S+) - (\S+)")
COMPARATOR = re.compile(r"([<>]?=?)\s*v?(\d+(?:\.\d+)*)\S*")


@cache
def installed() -> dict[int, str]:
    """The host's install folders by major version, the one on the PATH first. Raises SetupError if it has none."""
    folders = [install_folder("node")] if shutil.which("node") else []
    folders += [str(path) for pattern in VERSION_MANAGERS for path in sorted(Path.home().glob(pattern), reverse=True)]
    found: dict[int, str] = {}
    for folder in folders:
        if program := shutil.which("node", path=f"{folder}/bin:{folder}"):
            version = subprocess.run([program, "--version"], capture_output=True, text=True).stdout
            if (major := _major(version)) >= min(RELEASES):
                found.setdefault(major, folder)
    if not found:
        raise SetupError("No Node.js from 14 on was found. Install it, or use sandbox=docker.")
    return found


def _major(version: str) -> int:
    found = MAJOR_VERSION.match(version)
    return int(found[1]) if found else 0


def allows(npm_range: str, major: int) -> bool:
    """Whether some release of a major version is in a range."""

    def satisfies(operator: str, bound: str) -> bool:
        if operator == "<":
            return Version(str(major)) < Version(bound)
        if operator == "<=":
            return major <= _major(bound)
        if operator.startswith(">"):
            return major >= _major(bound)
        return major == _major(bound)

    for alternative in HYPHEN_RANGE.sub(r">=\1 <=\2", npm_range).split("||"):
        if all(satisfies(operator, bound) for operator, bound in COMPARATOR.findall(alternative)):
            return True
    return False


def _choose(project: Project, majors: Sequence[int]) -> int:
    """The version that the project pins, else the first that it allows, and if possible not an older one."""

    def text(name: str) -> str:
        return project.text(name) or project.tree.text(name)

    package = NpmPackage.at(project.tree, project.root)
    pins = [text(".nvmrc"), text(".node-version"), *NODE_IN_TOOL_VERSIONS.findall(text(".tool-versions"))]
    pins.append(package.section("volta").get("node", ""))
    pinned = next((major for major in map(_major, pins) if major), 0)
    if pinned in majors or (not project.on_host and pinned >= min(RELEASES)):
        return pinned
    engines = package.section("engines").get("node", "")
    allowed = [major for major in majors if allows(engines, major)] or majors
    return next((major for major in allowed if major >= pinned), allowed[0])


def image(project: Project) -> str:
    """Prefers the newest version that was out at the environment's date, then the oldest that was not."""
    date = project.environment.date or "9999"
    released = [major for major in reversed(RELEASES) if RELEASES[major] <= date]
    later = [major for major in RELEASES if RELEASES[major] > date]
    return f"node:{project.settings.runtime or _choose(project, released + later)}"


def host_folder(project: Project) -> str:
    forced = project.settings.runtime
    major = _major(forced) if forced else _choose(project, list(installed()))
    if major not in installed():
        raise SetupError(
            f"environment.runtime={forced}: this machine has only Node.js {', '.join(map(str, installed()))}. "
            "Install it with nvm, fnm, Volta, asdf or mise, or use sandbox=docker."
        )
    return installed()[major]
