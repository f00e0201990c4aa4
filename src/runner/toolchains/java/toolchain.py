"""The Java toolchain. Maven and Gradle differ only in their `BuildTool`."""

import posixpath
import re
import shlex
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress

from runner.errors import SetupError
from runner.sandbox.base import Recipe
from runner.sandbox.session import CommandResult, exports
from runner.storage.git import Tree
from runner.toolchains.base import Project, Result, Role, Selection, TestCommand, Toolchain, resource
from runner.toolchains.compiled import PREPARE, changed_files, snapshot_manifests
from runner.toolchains.host import install_folder
from runner.toolchains.java import canary, jdks, poms
from runner.toolchains.java.build_tools import GRADLE, MAVEN, BuildTool, build_tool_of
from runner.toolchains.report_formats.junit import read_junit

SOURCE_SET = re.compile(r"(?:^|/)src/(main|test|it|testFixtures|\w+Test)/")
CLASS_FILE = re.compile(r"(?:^|/)src/\w+/(?:java|kotlin|groovy|scala)/(.+)\.(?:java|kt|groovy|scala)$")
TEST_NAME = re.compile(r"/(Test\w*|\w*(Tests?|TestCase|Spec|Suite))\.\w+$")
RUNNER_SETTINGS = re.compile(
    r"/META-INF/services/org\.(junit|testng|apache\.maven)\.|/junit-platform\.properties$|(^|/)testng[^/]*\.xml$"
)
# Classes and reports that a patch brings along would pass for the build's own.
BUILD_SETTINGS = re.compile(
    r"(^|/)(\.mvn|\.gradle|target|build/(classes|resources|test-results))/|(^|/)(mvnw|gradlew)(\.\w+)?$"
)
REPORT_NAME = re.compile(r"(?:(?P<module>.*)/)?TEST-(?P<class>[^/]*)\.xml")
JAVA_OPTIONS = "-XX:+IgnoreUnrecognizedVMOptions -XX:+NeverActAsServerClassMachine -XX:-UsePerfData"
# Open to all code before Java 16, and libraries of that time count on it.
OPENED = "".join(f" --add-opens=java.base/java.{name}=ALL-UNNAMED" for name in ("lang", "lang.reflect", "util", "io"))
ACTIVATE = """export JAVA_TOOL_OPTIONS="{options} -Duser.home=$HOME"
{prepare}export JAVA_HOME="$(readlink "$OWNBENCH_ENV/jdk")"
export PATH="$OWNBENCH_ENV/bin:$JAVA_HOME/bin:$PATH"
"""
# The class of an earlier run's planted test would run again.
FORGET_CANARY = f"find . -path '*/{canary.PACKAGE}/{canary.class_name('*')}.class' -exec rm -f {{}} +\n"


def _class_of(path: str) -> str:
    found = CLASS_FILE.search(path)
    return found[1].replace("/", ".") if found else ""


class JavaToolchain(Toolchain):
    """Runs the `test` goal of Maven or Gradle, and reads their JUnit XML."""

    markers = (*MAVEN.markers, *GRADLE.markers)
    ignored_files = (
        *("**/target/", "**/build/", "!**/src/**/target/", "!**/src/**/build/"),
        *(".gradle/", ".kotlin/", "*.class"),
    )

    def role(self, path: str) -> Role | None:
        source_set = SOURCE_SET.search(path)
        outside = path[: source_set.start() + 1] if source_set else path
        if RUNNER_SETTINGS.search(path) or BUILD_SETTINGS.search(outside) or GRADLE.build_logic.search(outside):
            return "settings"
        if not source_set and posixpath.basename(path) == "pom.xml":
            return "mixed"
        if not source_set:
            return "settings" if MAVEN.files.search(path) or GRADLE.files.search(path) else None
        if source_set[1] == "main":
            return "source"
        return "test" if _class_of(path) and TEST_NAME.search(path) else "support"

    def hold_out(self, path: str, attempt: bytes | None, merged: bytes | None) -> bytes | None:
        return poms.with_build_of(attempt, merged)

    def root(self, tree: Tree, path: str) -> str | None:
        # Projects that tests use as data lie inside a source set.
        source_set = SOURCE_SET.search(path)
        module = super().root(tree, path[: source_set.end() - 1] if source_set else path)
        if module is None:
            return GRADLE.build_root(tree, posixpath.dirname(path)) if source_set else None
        return build_tool_of(tree, module).build_root(tree, module)

    def dependency_files(self, tree: Tree, root: str) -> Sequence[str]:
        found = filter(build_tool_of(tree, root).files.search, tree.under(root))
        return [path for path in found if not SOURCE_SET.search(path) or GRADLE.build_logic.search(path)]

    def dependency_key(self, tree: Tree, path: str) -> str:
        tool = MAVEN if MAVEN.files.search(path) else GRADLE
        return tool.dependency_key(path, tree.text(path)) or super().dependency_key(tree, path)

    def _jdk(self, project: Project, tool: BuildTool) -> tuple[int, int]:
        """The version to use, and the lowest that would do."""
        least = jdks.needed(project, list(self.dependency_files(project.tree, project.root)))
        return jdks.wanted(project, least, tool.newest_jdk(project)), least

    def recipe(self, project: Project) -> Recipe:
        tool = build_tool_of(project.tree, project.root)
        version, least = self._jdk(project, tool)
        jdk = str(jdks.on_host(project, version, least)) if project.on_host else ""
        program = tool.on_host(project) if project.on_host else ""
        files = {name: resource(__package__, name) for name in ("Trust.java", *tool.resources)}
        prepare = b"".join(resource(__package__, f"prepare_{name}.sh") for name in ("java", tool.name))
        return Recipe(
            name="env",
            script=resource(__package__, f"install_{tool.name}.sh").decode(),
            files=files | {"prepare.sh": prepare} | snapshot_manifests(self, project),
            variables={"JDK": jdk, "BUILDER_HOME": program, "LENIENT": "yes" if project.environment.wide else ""},
            image=tool.image.format(min((lts for lts in jdks.USUAL_FROM if lts >= version), default=version)),
            host_paths=tuple(filter(None, (jdk, program))),
            host_variables=tool.host_variables,
            host_files=tool.host_files,
            hide=tuple(f"{shlex.quote(program)}/{name}" for name in tool.private_files if program),
        )

    def activate(self, project: Project) -> str:
        tool = build_tool_of(project.tree, project.root)
        options = JAVA_OPTIONS + (OPENED if self._jdk(project, tool)[0] < 16 else "")
        return ACTIVATE.format(options=options, prepare=PREPARE) + tool.activation

    def test(self, project: Project, selection: Selection) -> TestCommand:
        tree = project.tree
        tool = build_tool_of(tree, project.root)
        tests = [path for path in tree.under(project.root) if _class_of(path) and self.role(path) == "test"]
        changed = set(changed_files(project))
        beside = selection.files or sorted(tests, key=lambda path: path not in changed)
        planted = canary.planted(tree, beside, selection.canary) if selection.canary else {}
        chosen = [*selection.files, *planted] if selection.files else []
        modules = {super(JavaToolchain, self).root(tree, path) or "" for path in chosen}
        # A class is left out of every module, so only if no other module has one of its name.
        others = {_class_of(path) for path in tests if path not in selection.done_files}
        classes = {
            "OWNBENCH_ONLY": ",".join(dict.fromkeys(filter(None, map(_class_of, chosen)))),
            "OWNBENCH_DONE": ",".join(sorted(set(map(_class_of, selection.done_files)) - others - {""})),
        }
        command = [*tool.command(project, sorted(map(project.relative, modules))), *project.settings.test_args]
        script = f'{FORGET_CANARY}{exports(classes)}OWNBENCH_RESULTS="$OWNBENCH_REPORTS" {shlex.join(command)}'
        return TestCommand(script, planted_files=planted)

    def results(self, project: Project, reports: Mapping[str, bytes], completed: CommandResult) -> Iterable[Result]:
        """A report lies in `<module>/TEST-<class>.xml`, as two modules may have a class of the same name."""
        files = {}  # by module and class
        for path in project.tree:
            source = CLASS_FILE.search(path)
            if source:
                files[project.relative(path[: source.start()]), _class_of(path)] = path
        for name, report in reports.items():
            named = REPORT_NAME.fullmatch(name)
            if not named:
                continue
            module = named["module"] or "."
            file_of_report = files.get((module, named["class"].partition("$")[0]), "")
            for result in read_junit(report):
                outer_class = result.test.partition("::")[0].partition("$")[0]
                file = files.get((module, outer_class), file_of_report)
                yield result._replace(test=f"{module}::{result.test}".removeprefix(".::"), file=file)

    def check(self) -> str:
        tools = []
        for tool in (MAVEN, GRADLE):
            with suppress(SetupError):
                install_folder(tool.program)
                tools.append(tool.name.title())
        if not jdks.installed():
            raise SetupError("No JDK was found. Install one, or use sandbox=docker.")
        return f"JDK {', '.join(map(str, jdks.installed()))}; {' and '.join(tools) or 'no Maven or Gradle'}"
