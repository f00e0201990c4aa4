"""Which Node.js a project runs on."""

import re
import shutil
import subprocess
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from runner.errors import SetupError
from runner.toolchains.base import Project
from runner.toolchains.host import install_folder
from runner.toolchains.javascript.manifests import Package, table

# When each became the long-term release.
RELEASES = {14: "", 16: "2021-10-26", 18: "2022-10-25", 20: "2023-10-24", 22: "2024-10-29", 24: "2025-10-28"}
MISSING = "No Node.js from 14 on was found. Install it, or use sandbox=docker."
VERSION_MANAGERS = (
    ".nvm/versions/node/*",
    ".local/share/fnm/node-versions/*/installation",
    "Library/Application Support/fnm/node-versions/*/installation",
    ".volta/tools/image/node/*",
    ".asdf/installs/nodejs/*",
    ".local/share/mise/installs/node/*",
    ".nodenv/versions/*",
)


@cache
def installed() -> dict[int, str]:
    """The host's install folders by major version, the one on the PATH first."""
    folders = [install_folder("node")] if shutil.which("node") else []
    folders += [str(path) for pattern in VERSION_MANAGERS for path in sorted(Path.home().glob(pattern), reverse=True)]
    found: dict[int, str] = {}
    for folder in folders:
        if program := shutil.which("node", path=f"{folder}/bin:{folder}"):
            version = subprocess.run([program, "--version"], capture_output=True, text=True).stdout
            if (major := _major(version)) >= min(RELEASES):
                found.setdefault(major, folder)
    return found


def _major(version: str) -> int:
    found = re.match(r"\s*v?(\d+)", version)
    return int(found[1]) if found else 0


def allows(wanted: str, major: int) -> bool:
    """Whether some release of a major version is in an npm range."""

    def holds(operator: str, bound: str, rest: str) -> bool:
        if operator == "<":
            return major < int(bound) + bool(re.search(r"[1-9]", rest))
        if operator == "<=":
            return major <= int(bound)
        return major >= int(bound) if operator.startswith(">") else major == int(bound)

    choices = re.sub(r"(\S+) - (\S+)", r">=\1 <=\2", wanted).split("||")
    return any(all(holds(*part) for part in re.findall(r"([<>]?=?)\s*v?(\d+)(\S*)", choice)) for choice in choices)


def _choose(project: Project, majors: Sequence[int]) -> int:
    """The version that the project pins, else the first that it allows."""
    data = Package.at(project.tree, project.root).data
    texts = [project.text(name) or project.tree.text(name) for name in (".nvmrc", ".node-version", ".tool-versions")]
    pins = [*texts[:2], *re.findall(r"^node(?:js)? (.*)", texts[2], re.M), table(data, "volta").get("node", "")]
    pinned = next(filter(None, map(_major, pins)), 0)
    if pinned in majors or (not project.on_host and pinned >= min(RELEASES)):
        return pinned
    allowed = [major for major in majors if allows(table(data, "engines").get("node", ""), major)] or list(majors)
    return next((major for major in allowed if major >= pinned), allowed[0])


def image(project: Project) -> str:
    date = project.environment.date or "9999"
    current = [major for major in reversed(RELEASES) if RELEASES[major] <= date]
    return f"node:{project.settings.runtime or _choose(project, [*current, *sorted(RELEASES.keys() - current)])}"


def host_folder(project: Project) -> str:
    if not installed():
        raise SetupError(MISSING)
    forced = project.settings.runtime
    major = _major(forced) if forced else _choose(project, list(installed()))
    if major not in installed():
        raise SetupError(
            f"environment.runtime={forced}: this machine has only Node.js {', '.join(map(str, installed()))}. "
            "Install it with nvm, fnm, Volta, asdf or mise, or use sandbox=docker."
        )
    return installed()[major]
