"""What differs between Maven and Gradle."""

import posixpath
import re
import shutil
from collections.abc import Sequence
from typing import ClassVar
from xml.etree.ElementTree import Element, ParseError, fromstring

from runner.records import digest
from runner.storage.git import Tree
from runner.toolchains.base import Project, folders_above
from runner.toolchains.host import install_folder

MAVEN_DESCRIPTIONS = (
    *("name", "description", "url", "licenses", "developers", "contributors", "scm"),
    *("issueManagement", "distributionManagement"),
)
GRADLE_OWN_VERSION = re.compile(r"""^(version|VERSION_NAME)\s*=?\s*['"]?\d[\w.-]*['"]?\s*$""", re.M)
GRADLE_IN_WRAPPER = re.compile(r"gradle-(\d+)\.(\d+)")
GRADLE_OPTIONS = ("--console=plain", "--continue", "--no-build-cache", "-Dorg.gradle.configuration-cache=false")
NEWEST_JDK_FROM_GRADLE = {(9, 1): 25, (8, 5): 21, (7, 3): 17, (5, 0): 11, (0, 0): 8}


def _read_pom(text: str) -> Element | None:
    try:
        return fromstring(text.lstrip())
    except ParseError:
        return None


class BuildTool:
    """Maven or Gradle."""

    name: ClassVar[str]
    program: ClassVar[str]
    markers: ClassVar[tuple[str, ...]]
    files: ClassVar[re.Pattern[str]]  # that decide what is installed
    image: ClassVar[str]
    resources: ClassVar[tuple[str, ...]]
    host_variables: ClassVar[tuple[str, ...]]
    host_files: ClassVar[tuple[str, ...]]
    private_files: ClassVar[tuple[str, ...]]  # in the program's own folder, and apt to hold credentials
    activation: ClassVar[str]

    def build_root(self, tree: Tree, module: str) -> str | None:
        """The folder of the build that a module is part of."""
        raise NotImplementedError

    def dependency_key(self, path: str, text: str) -> str | None:
        """A digest of a build file without what has no bearing on downloads, such as the project's version."""
        raise NotImplementedError

    def command(self, project: Project, modules: Sequence[str]) -> list[str]:
        raise NotImplementedError

    def newest_jdk(self, project: Project) -> int:
        return 99

    def on_host(self, project: Project) -> str:
        """The program's folder; empty if it is missing and the project's wrapper can fetch it."""
        if project.has(f"{self.program}w") and not shutil.which(self.program):
            return ""
        return install_folder(self.program)


class Maven(BuildTool):
    name = "maven"
    program = "mvn"
    markers = ("pom.xml",)
    files = re.compile(r"(^|/)(pom\.xml|\.mvn/(.*\.(config|xml|properties)))$")
    image = "maven:3-eclipse-temurin-{}"
    resources = ("Adjustments.java",)
    host_variables = ("MVNW_REPOURL", "MVNW_USERNAME", "MVNW_PASSWORD")
    host_files = (".m2/settings.xml", ".m2/settings-security.xml")
    private_files = ("conf/settings.xml",)
    activation = """export MAVEN_USER_HOME="$OWNBENCH_ENV/maven"
export MAVEN_OPTS="-Xss16m -Dmaven.repo.local=$MAVEN_USER_HOME/repository -Dmaven.ext.class.path=$OWNBENCH_ENV/classes"
"""

    def build_root(self, tree: Tree, module: str) -> str:
        for folder in folders_above(module):
            pom = _read_pom(tree.text(posixpath.join(folder, "pom.xml")))
            members = [] if pom is None else [*pom.iterfind(".//{*}module"), *pom.iterfind(".//{*}subproject")]
            if module in (posixpath.normpath(posixpath.join(folder, (one.text or "").strip())) for one in members):
                return self.build_root(tree, folder)
        return module

    def dependency_key(self, path: str, text: str) -> str | None:
        pom = _read_pom(text)
        if pom is None:
            return None
        ignored = [pom.find(f"{{*}}{name}") for name in MAVEN_DESCRIPTIONS]
        # A module's parent is released with it, but one from outside the repository is a dependency.
        parent, group = pom.findtext("{*}parent/{*}groupId"), pom.findtext("{*}groupId")
        if pom.find("{*}version") is None and group in (None, parent) and "/" in path:
            ignored.append(pom.find("{*}parent/{*}version"))
        elif "project.version" not in "".join(node.text or "" for node in pom.iterfind(".//{*}dependency/{*}version")):
            ignored.append(pom.find("{*}version"))

        def outline(node: Element) -> object:
            return node.tag, (node.text or "").strip(), [outline(child) for child in node if child not in ignored]

        return digest(outline(pom))

    def command(self, project: Project, modules: Sequence[str]) -> list[str]:
        some = ["--also-make", "--projects", ",".join(modules)] if modules and "." not in modules else []
        return ["mvn", "--batch-mode", "--quiet", "--fail-never", *some, "test"]


class Gradle(BuildTool):
    name = "gradle"
    program = "gradle"
    settings_files = ("settings.gradle", "settings.gradle.kts")
    markers = ("build.gradle", "build.gradle.kts", *settings_files)
    build_logic = re.compile(r"(^|/)(buildSrc|build-logic)/")
    files = re.compile(
        rf"\.(gradle|gradle\.kts|versions\.toml|lockfile)$|(^|/)gradle(-wrapper)?\.properties$|{build_logic.pattern}"
        r"|(^|/)gradle/(wrapper/|verification-)"
    )
    image = "gradle:jdk{}"
    resources = ("ownbench.init.gradle",)
    host_variables = ("ORG_GRADLE_PROJECT_*",)
    host_files = (".gradle/gradle.properties",)
    private_files = ("init.d", "gradle.properties")
    activation = """export GRADLE_USER_HOME="$HOME/.gradle"
if [ -n "${OWNBENCH_CACHE:-}" ]; then GRADLE_USER_HOME="$OWNBENCH_ENV/gradle"; else
  export GRADLE_RO_DEP_CACHE="$OWNBENCH_ENV/gradle/caches"
  cp -R "$OWNBENCH_ENV/gradle-home" "$GRADLE_USER_HOME"
  [ ! -d "$OWNBENCH_ENV/gradle/wrapper" ] || cp -Rs "$OWNBENCH_ENV/gradle/wrapper" "$GRADLE_USER_HOME"
  find "$GRADLE_USER_HOME" -name '*.lck' -exec rm {} +
fi
"""

    def build_root(self, tree: Tree, module: str) -> str | None:
        for names in (self.settings_files, self.markers):
            for folder in (module, *folders_above(module)):
                if any(posixpath.join(folder, name) in tree for name in names):
                    return folder
        return None

    def dependency_key(self, path: str, text: str) -> str | None:
        if not path.endswith((".gradle", ".kts", ".properties")):
            return None
        return digest(GRADLE_OWN_VERSION.sub("", text).split())

    def command(self, project: Project, modules: Sequence[str]) -> list[str]:
        return ["gradle", *GRADLE_OPTIONS, "test"]

    def newest_jdk(self, project: Project) -> int:
        found = GRADLE_IN_WRAPPER.search(project.text("gradle/wrapper/gradle-wrapper.properties"))
        version = (int(found[1]), int(found[2])) if found else (99, 0)
        return next(jdk for since, jdk in NEWEST_JDK_FROM_GRADLE.items() if since <= version)


MAVEN = Maven()
GRADLE = Gradle()


def build_tool_of(tree: Tree, folder: str) -> BuildTool:
    """Maven where a project has both, as it starts sooner."""
    return MAVEN if posixpath.join(folder, "pom.xml") in tree else GRADLE
