"""The JavaScript toolchain."""

import hashlib
import json
import logging
import posixpath
import re
import shlex
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from runner.sandbox.base import Recipe
from runner.sandbox.session import CommandResult, exports
from runner.storage.git import Tree
from runner.toolchains.base import Project, Result, Role, Selection, TestCommand, Toolchain, resource
from runner.toolchains.file_roles import TEST_FOLDER, FileRoles, dependency_files
from runner.toolchains.javascript import installing, manifests, runtimes
from runner.toolchains.javascript.plan import JavaScriptTestPlan
from runner.toolchains.javascript.shipping import is_shipped
from runner.toolchains.javascript.unused_tools import unused_tools
from runner.toolchains.report_formats.result_lines import read_result_lines
from runner.toolchains.report_formats.tap import read_tap

logger = logging.getLogger(__name__)

CODE_FILE = re.compile(r"(?<!\.d)\.([cm]?[jt]s|[jt]sx)$")
TEST_NAME = re.compile(r"(^|/)([^/]*[._-](test|spec|(test|spec)-d)|tests?)\.\w+$")
CERTAIN_TEST_NAME = re.compile(r"\.(test|spec)\.\w+$")
HELPER_FOLDER = re.compile(
    r"(^|/)_*(fixtures?|mocks?|snapshots|helpers?|support|stubs|test-?data|test[-_]?utils)_*/", re.I
)
HELPER_NAME = re.compile(
    r"(^|/)(_[^/]*|(test[-_.]?)?(setup|helpers?|bootstrap)\.\w+|[^/]*\.(conf|config|bench)\.\w+)$", re.I
)
SETTINGS_FILE = re.compile(
    r"(^|/)node_modules(/|$)|(^|/)("
    r"(jest|vitest|vite|ava|babel|eslint|prettier|craco|node)([.-][\w-]+)*\.config(\.[\w-]+)+"
    r"|(jest|vitest)[.-](setup|workspace|projects|preset)[\w.-]*|setup-?([tT]ests?|[jJ]est|[vV]itest)\.\w+|mocha\.opts"
    r"|\.(mocharc|taprc|babelrc|swcrc|nycrc|c8rc|eslintrc|eslintignore|prettierrc|prettierignore|npmrc|yarnrc)[\w.]*"
    r")$"
)
ACTIVATE = """export PATH="$PWD/node_modules/.bin:$OWNBENCH_ENV/tools/bin:{node}$PATH" NO_UPDATE_NOTIFIER=1
export npm_config_update_notifier=false npm_config_audit=false npm_config_fund=false npm_config_fetch_retries=0
export npm_config_manage_package_manager_versions=false npm_config_package_manager_strict=false
export pnpm_config_manage_package_manager_versions=false pnpm_config_pm_on_fail=ignore
export pnpm_config_verify_deps_before_run=false
export YARN_NODE_LINKER=node-modules YARN_ENABLE_TELEMETRY=0 SKIP_YARN_COREPACK_CHECK=1
[ ! -f "$OWNBENCH_ENV/no-hooks" ] || export npm_config_ignore_scripts=true
"""
# The package manager gets a folder with no source in it, so none can reach the layer.
INSTALL = """find "$OWNBENCH_WORK" -mindepth 1 -delete
cp -R "$OWNBENCH_SCRATCH/skeleton/." "$OWNBENCH_WORK"; cd "$PWD"
set -- {packages}
{script}"""
NO_RUNNER = "echo 'No jest, vitest, mocha, node:test, tape, tap or ava was found. Set environment.test.'; false"
TEST_SCRIPTS = ("drive.cjs", "runners.cjs", "record.cjs", "jest.cjs", "vitest.mjs", "mocha.cjs", "tape.cjs", "node.cjs")


def _script(name: str) -> bytes:
    return resource(__package__, f"scripts/{name}")


class JavaScriptToolchain(Toolchain):
    """Installs with the project's package manager, and runs the test runner that its scripts lead to."""

    markers = (manifests.MANIFEST,)
    canary_hides_failures = True  # such as an unhandled rejection, which shows only in the exit status
    ignored_files = (
        *("node_modules/", ".nyc_output/", "/coverage/", "/.tap/"),
        *("*.tsbuildinfo", ".eslintcache", "*-debug.log", "install-state.gz"),
    )

    def role(self, path: str) -> Role | None:
        if SETTINGS_FILE.search(path):
            return "settings"
        test_folder = TEST_FOLDER.search(path)
        if posixpath.basename(path) == manifests.MANIFEST:
            return None if test_folder else "mixed"
        if not CODE_FILE.search(path):
            return "support" if path.endswith(".snap") else None
        if test_folder and HELPER_FOLDER.search(path, test_folder.start()) and not CERTAIN_TEST_NAME.search(path):
            return "support"
        if TEST_NAME.search(path) or (test_folder and not HELPER_NAME.search(path)):
            return "test"
        return None

    def ships(self, tree: Tree, path: str) -> bool | None:
        if CERTAIN_TEST_NAME.search(path):
            return False
        return is_shipped(tree, path, lambda file: not self.role(file) and not TEST_FOLDER.search(file)) or None

    def root(self, tree: Tree, path: str) -> str | None:
        return manifests.project_root(tree, path)

    def dependency_files(self, tree: Tree, root: str) -> Sequence[str]:
        return installing.dependency_files(tree, root)

    def dependency_key(self, tree: Tree, path: str) -> str:
        return hashlib.sha256(installing.install_content(tree, path)).hexdigest()

    def hold_out(self, path: str, attempt: bytes | None, merged: bytes | None) -> bytes | None:
        return None if attempt is None else manifests.with_checkers_of(attempt, merged)

    def recipe(self, project: Project) -> Recipe:
        plan = self._plan(project)
        manager = installing.package_manager(project)
        builds = bool(plan.build_steps())
        unused = unused_tools(project, builds)
        logger.info("JavaScript dependencies come from %s, without the unused tools %s", manager.name, unused)
        host_paths = (runtimes.host_folder(project),) if project.on_host else ()
        recipe = Recipe(
            name="env",
            script=INSTALL.format(
                packages=shlex.join([*project.settings.packages, *installing.dropped_dependencies(project)]),
                script=_script("install.sh").decode(),
            ),
            key=(project.environment.wide and bool(plan.buildable),),
            variables={
                "MANAGER": manager.name,
                "MAJOR": str(manager.major or ""),
                "DATE": project.environment.date,
                "SPARE": " ".join(unused),
                "TRY_SPARE": "yes" if unused and (project.environment.wide or project.settings.packages) else "",
                "BUILDS": "yes" if builds else "",
            },
            files=self._install_files(project, plan.packages),
            host_paths=host_paths,
            host_variables=installing.index_variables(),
            host_files=installing.INDEX_FILES,
            hide=tuple(installing.system_copies(plan.packages, host_paths)),
        )
        return recipe if project.on_host else replace(recipe, image=runtimes.image(project))

    def _install_files(self, project: Project, packages: Sequence[manifests.NpmPackage]) -> dict[str, bytes]:
        skeleton = installing.skeleton(project.tree, dependency_files(self, project), packages)
        local = [{"name": package.name, "folder": package.folder} for package in packages]
        # Without a date, only its version tells an earlier release of the project from a later one.
        versions = {} if project.environment.date else {each.name: each.data.get("version") for each in packages}
        files = {f"skeleton/{path}": content for path, content in skeleton.items()}
        files["javascript/collect.cjs"] = _script("collect.cjs")
        files["javascript/packages.json"] = json.dumps({"local": local, "versions": versions}).encode()
        return files

    def after_install(self, project: Project) -> str:
        return 'node "$OWNBENCH_SCRATCH/javascript/collect.cjs"'

    def activate(self, project: Project) -> str:
        folder = runtimes.host_folder(project) if project.on_host else "/usr"
        node = "" if folder == "/usr" else f'"{shlex.quote(f"{folder}/bin:{folder}:")}"'
        # A package manager stops at a setting that names an unset variable, even where it needs no index.
        named = installing.variables_named_in(map(project.text, installing.INDEX_FILES))
        return ACTIVATE.format(node=node) + "".join(f'export {name}="${{{name}-}}"\n' for name in named)

    def build(self, project: Project) -> str:
        # Compilers write their output despite type errors, so the tests have the last word.
        return "\n".join(f"{step} || true" for step in self._plan(project).build_steps())

    def attach(self, project: Project) -> str:
        return f"node -e {shlex.quote(_script('link.cjs').decode())}"

    def test(self, project: Project, selection: Selection) -> TestCommand:
        plan = self._plan(project)
        if not plan.suites:
            return TestCommand(NO_RUNNER)
        batches = list(plan.batches(selection))
        files = {f"javascript/{name}": _script(name) for name in TEST_SCRIPTS}
        files["javascript/plan.json"] = json.dumps({"canary": selection.canary, "batches": batches}).encode()
        script = exports({"CI": "true"}) + 'node "$OWNBENCH_SCRATCH/javascript/drive.cjs"'
        return TestCommand(script, files)

    def results(self, project: Project, reports: Mapping[str, bytes], completed: CommandResult) -> Iterable[Result]:
        for name, report in reports.items():
            if name.endswith(".jsonl"):
                yield from read_result_lines(report)
            elif name.endswith(".tap"):  # named NUMBER/TEST_FILE.tap
                file = name.partition("/")[2].removesuffix(".tap")
                yield from (result._replace(test=f"{file}::{result.test}", file=file) for result in read_tap(report))

    def writes_result_lines(self, project: Project) -> bool:
        runners = {command.runner for suite in self._plan(project).suites for command in suite.commands}
        return runners.isdisjoint({"tap", "ava"})

    def check(self) -> str:
        return "Node.js " + ", ".join(map(str, runtimes.installed()))

    def _plan(self, project: Project) -> JavaScriptTestPlan:
        roles = FileRoles(self, project.settings, project.tree)
        test_files = [path for path in project.tree if CODE_FILE.search(path) and roles.role(path) == "test"]
        return JavaScriptTestPlan(project, test_files)
