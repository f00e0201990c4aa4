"""Chooses a JDK: the one that the project's team was likely using."""

import os
import re
import shutil
from functools import cache
from pathlib import Path

from runner.errors import SetupError
from runner.toolchains.base import Project

# Long-term releases, and the day from which most builds worked on each.
USUAL_FROM = {8: "", 11: "2019-09-01", 17: "2022-09-01", 21: "2024-09-01", 25: "2026-09-01"}
MOST_COMPATIBLE = 17  # later ones break older mocking and annotation libraries, so a project has to ask for them
FOLDERS = (
    "/usr/lib/jvm/*",
    "/opt/java/*",
    "/Library/Java/JavaVirtualMachines/*/Contents/Home",
    "~/.sdkman/candidates/java/*",
    "~/.jdks/*",
)
LEVEL = re.compile(
    r"<(?:maven\.compiler\.)?(?:release|source|target|testRelease)>\s*(?:1\.)?(\d\d?)\s*<"
    r"|<(?:java|jdk)[.-]?[vV]ersion>\s*(?:1\.)?(\d\d?)\s*<"
    r"|(?:JavaLanguageVersion\.of|jvmToolchain|release\.set)\(\s*(\d+)"
    r"""|(?:Compatibility|options\.release)\s*=\s*(?:JavaVersion\.VERSION_|['"])?(?:1[._])?(\d+)"""
)
PROFILES = re.compile(r"<!--.*?-->|<profiles>.*?</profiles>", re.S)


def major(version: str) -> int | None:
    found = re.search(r"(?:\b1\.)?(\d+)", version)
    return int(found[1]) if found else None


@cache
def installed() -> dict[int, Path]:
    javac = shutil.which("javac")
    homes = [home for pattern in FOLDERS for home in sorted(Path("/").glob(os.path.expanduser(pattern).lstrip("/")))]
    if javac:
        homes.append(Path(javac).resolve().parent.parent)
    homes += [Path(path) for name, path in sorted(os.environ.items(), reverse=True) if name.startswith("JAVA_HOME")]
    found = {}
    for home in homes:
        if (home / "bin/javac").is_file() and (home / "release").is_file():
            version = re.search(r'JAVA_VERSION="(.*)"', (home / "release").read_text())
            number = major(version[1]) if version else None
            if number:
                found[number] = home.resolve()
    return dict(sorted(found.items()))


def needed(project: Project, build_files: list[str]) -> int:
    """The highest language level that the build asks for."""
    texts = (PROFILES.sub("", project.tree.text(path)) for path in build_files)
    levels = [int("".join(groups)) for text in texts for groups in LEVEL.findall(text)]
    return max([*levels, major(project.text(".java-version")) or 8, 8])


def wanted(project: Project, least: int, most: int) -> int:
    runtime = project.settings.runtime
    if runtime:
        number = major(runtime)
        if not number:
            raise SetupError(f"environment.runtime={runtime} is no Java version. Give a number, such as 21.")
        return number
    date = project.environment.date or "9999"
    usual = max(version for version, since in USUAL_FROM.items() if since <= date and version <= max(most, 8))
    if project.environment.wide:
        return max(least, usual)
    return max(least, min(usual, MOST_COMPATIBLE))


def on_host(project: Project, version: int, least: int) -> Path:
    """That JDK, else the next newer one, else the newest that is new enough."""
    jdks = installed()
    usable = [n for n in jdks if n >= version] or [n for n in reversed(jdks) if n >= least]
    if not usable or (project.settings.runtime and version not in jdks):
        have = f"This machine has {', '.join(map(str, jdks))}. " if jdks else ""
        raise SetupError(f"JDK {version} is not installed. {have}Install it, or use sandbox=docker.")
    return jdks[usable[0]]
