"""The Go toolchain: modules, workspaces and `go test`."""

import posixpath
import re
import shlex
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cache

from runner.errors import SetupError
from runner.sandbox.base import Recipe
from runner.sandbox.session import CommandResult, exports
from runner.storage.git import Tree
from runner.toolchains.base import (
    LIVE_REPORT,
    OUTSIDE,
    UNFINISHED,
    Project,
    Result,
    Role,
    Selection,
    TestCommand,
    Toolchain,
    folders_above,
    resource,
)
from runner.toolchains.compiled import PREPARE, changed_files, snapshot_manifests
from runner.toolchains.declared_commands import TEST_VERB, declared_command
from runner.toolchains.go.clashes import without_name_clashes
from runner.toolchains.go.events import read_events
from runner.toolchains.go.sources import (
    local_replacements,
    module_path,
    read_test_file,
    required_modules,
    workspace_modules,
)
from runner.toolchains.host import host_output

MANIFESTS = ("go.mod", "go.sum", "go.work", "go.work.sum")
IGNORED = re.compile(r"(^|/)(testdata|[_.][^/]*)/")  # by Go itself
HELPERS = re.compile(r"(^|/)(tests?|e2e|testutils?|testhelpers?)/")
VENDORED = re.compile(r"(^|/)vendor/(modules\.txt|[\w-]+\.[\w.-]+/)")
TEST_DATA = re.compile(r"(^|/)testdata(?=/)")
RELEASE = re.compile(r"1\.\d+(\.\d+)?")
INDEX_VARIABLES = ("GOPROXY", "GOPRIVATE", "GONOPROXY", "GOSUMDB", "GONOSUMDB", "GOINSECURE", "GOAUTH")
# Without a fresh trim.txt, Go would delete the links to what was compiled more than five days ago.
ACTIVATE = """export GOMODCACHE="$OWNBENCH_ENV/modules" GOCACHE="$OWNBENCH_ENV/cache" GOPATH="$HOME/go"
export GOFLAGS="-buildvcs=false -vet=off{more_flags}"
{prepare}export PATH="$OWNBENCH_ENV/go/bin:$OWNBENCH_ENV/bin:$PATH" GOTOOLCHAIN=local
if [ -n "${{OWNBENCH_CACHE:-}}" ]; then export GOBIN="$OWNBENCH_ENV/bin"; else
  export GOPROXY=off GOSUMDB=off GOCACHE="$OWNBENCH_SCRATCH/go-cache"
  cp -RP "$OWNBENCH_ENV/cache" "$GOCACHE" 2>/dev/null && date +%s >"$GOCACHE/trim.txt"
fi
mkdir -p "$HOME/.config/go/telemetry"; echo off >"$HOME/.config/go/telemetry/mode"
"""
# Compiler errors are events too, and belong in the log.
GO_TEST = """{{ OWNBENCH_RUN={run} go test -json -count=1 -timeout=0 \\
  -exec "sh '$OWNBENCH_SCRATCH/run_package.sh'" {arguments}; echo $? >"$OWNBENCH_SCRATCH/status"
}} | tee "$OWNBENCH_REPORTS/events.json" | grep -aF '"Action":"fail"' >"$OWNBENCH_LIVE"
sed -n 's/.*"build-output","Output":"\\(.*\\)\\\\n"}}$/\\1/p' "$OWNBENCH_REPORTS/events.json"
exit $(cat "$OWNBENCH_SCRATCH/status")"""
ALL_PACKAGES = '$(sh "$OWNBENCH_SCRATCH/packages.sh")'
CANARY = """package {package}

import "testing"

func TestZ{letters}(t *testing.T) {{
	t.Run("Errorf", func(t *testing.T) {{ t.Errorf("planted") }})
	t.Run("Fatalf", func(t *testing.T) {{ t.Fatalf("planted") }})
}}
"""


@cache
def _host_go() -> tuple[str, str]:
    folder, version = host_output("go", "env", "GOROOT", "GOVERSION").splitlines()
    return folder, version


def _modules(tree: Tree, root: str) -> list[str]:
    return workspace_modules(tree, root) or [root]


def _canaries(tree: Tree, neighbours: Iterable[str], letters: str) -> dict[str, bytes]:
    """A failing test in each of their folders. Its name sorts last, so that the project's code has run by then."""
    planted = {}
    for path in neighbours:
        package = read_test_file(tree, path).package
        if package:
            source = CANARY.format(package=package, letters=letters)
            planted[posixpath.join(posixpath.dirname(path), f"zz{letters}_test.go")] = source.encode()
    return planted


class GoToolchain(Toolchain):
    """Runs `go test` on a module or a workspace."""

    markers = ("go.mod",)
    canary_hides_failures = True  # a leak check in TestMain looks only after a run in which all passed
    ignored_files = ("*.test", "coverage.out", "cover.out")

    def role(self, path: str) -> Role | None:
        if "testdata" in path.split("/"):
            return "support"
        if posixpath.basename(path) in MANIFESTS or VENDORED.search(path):
            return "settings"
        if path.endswith("_test.go"):
            return "test"
        if not path.endswith(".go"):
            return None
        return "support" if HELPERS.search(path) else "source"  # packages named doc or spec are source too

    def ships(self, tree: Tree, path: str) -> bool | None:
        """A package that the product imports, or that others can and that has tests of its own."""
        code = [file for file in tree.under(path) if file.endswith(".go") and not file.endswith("_test.go")]
        if not code or "testdata" in path.split("/"):
            return False
        tested = (file for file in code if posixpath.dirname(file) == path and f"{file[:-3]}_test.go" in tree)
        if "internal" not in path.split("/") and any("package main" not in tree.text(file) for file in tested):
            return True
        module = super().root(tree, f"{path}/file") or ""
        imported = f"{module_path(tree, module)}/{path.removeprefix(module).lstrip('/')}"
        return any(self.role(file) == "source" for file in tree.search(f'"{re.escape(imported)}[/"]')) or None

    def fit_tests(self, project: Project, tree: Tree) -> Mapping[str, bytes]:
        return without_name_clashes(project.snapshot, tree)

    def attach(self, project: Project) -> str:
        """go.mod comes from the merged fix. Modules that the fix dropped are put back, as another fix may keep them."""
        lines = []
        for module in _modules(project.tree, project.root):
            kept = required_modules(project.tree, module)
            dropped = [entry for entry in required_modules(project.snapshot, module).items() if entry[0] not in kept]
            if dropped and not project.has("vendor/modules.txt"):
                folder = shlex.quote(project.relative(module))
                options = shlex.join(f"-require={name}@{version}" for name, version in sorted(dropped))
                sums = shlex.quote(project.snapshot.text(posixpath.join(module, "go.sum")))
                lines.append(f"(cd {folder} && go mod edit {options} && printf %s {sums} >>go.sum) || true")
        return "\n".join(lines)

    def root(self, tree: Tree, path: str) -> str | None:
        data = TEST_DATA.search(path)
        module = super().root(tree, path[: data.end()] if data else path)
        for folder in folders_above(module or ""):
            if module in workspace_modules(tree, folder):
                return folder
        return module

    def dependency_files(self, tree: Tree, root: str) -> Sequence[str]:
        folders = {root, *_modules(tree, root)}
        folders |= {replacement for folder in folders for replacement in local_replacements(tree, folder)}
        paths = [posixpath.join(folder, name) for folder in sorted(folders) for name in MANIFESTS]
        return [path for path in paths if path in tree]

    def recipe(self, project: Project) -> Recipe:
        runtime = (project.settings.runtime or "").removeprefix("go")
        if runtime and not RELEASE.fullmatch(runtime):
            raise SetupError(f"environment.runtime={runtime} is no Go version. Give one such as 1.24 or 1.24.3.")
        folder, version = _host_go() if project.on_host else ("", "")
        release = "local" if runtime else "auto"
        if project.on_host and runtime and not f"{version}.".startswith(f"go{runtime}."):
            release = f"go{runtime}" if runtime.count(".") == 2 else f"go{runtime}.0"
        return Recipe(
            name="env",
            script=resource(__package__, "install.sh").decode(),
            key=(version,),
            files={name: resource(__package__, name) for name in ("prepare.sh", "packages.sh")}
            | snapshot_manifests(self, project),
            variables={"GO_HOME": folder, "GO_RELEASE": release, "LENIENT": "yes" if project.environment.wide else ""},
            image=f"golang:{runtime or 1}",
            host_paths=(folder,) if folder else (),
            host_variables=INDEX_VARIABLES,
            host_files=(".config/go/env", ".netrc", ".gitconfig", ".git-credentials"),
        )

    def after_install(self, project: Project) -> str:
        # With caches of their own, as a tool may be built from a later release of the project.
        apart = 'GOMODCACHE="$OWNBENCH_SCRATCH/tools/modules" GOCACHE="$OWNBENCH_SCRATCH/tools/cache" GOFLAGS='
        return "\n".join(f"{apart} go install {shlex.quote(tool)}" for tool in project.settings.packages)

    def activate(self, project: Project) -> str:
        # Older releases of Go mended an incomplete go.mod or go.sum without a word.
        mend = project.environment.wide and not project.has("go.work") and not project.has("vendor/modules.txt")
        more_flags = " -mod=mod" if mend else ""
        return ACTIVATE.format(more_flags=more_flags, prepare=PREPARE)

    def _test_files(self, project: Project) -> dict[str, str]:
        """Those that `go test` would find, each with its module's folder."""
        modules = _modules(project.tree, project.root)
        found = {}
        for path in project.tree.under(project.root):
            if path.endswith("_test.go") and not IGNORED.search(project.relative(path)):
                module = super().root(project.tree, path)
                if module in modules:
                    found[path] = module or ""
        return found

    def test(self, project: Project, selection: Selection) -> TestCommand:
        tests = self._test_files(project)
        selected = [path for path in selection.files if path in tests]
        packages = defaultdict(list)
        for path in selected:
            packages[posixpath.dirname(path)].append(read_test_file(project.tree, path))

        run = f"run{selection.canary}"
        scratch = {name: resource(__package__, name) for name in ("run_package.sh", "packages.sh")}
        for folder, files in packages.items():
            if all(file.runs_alone for file in files):
                names = [*(name for file in files for name in file.tests), f"TestZ{selection.canary}", ""]
                scratch[posixpath.join("chosen", run, folder, "tests.list")] = "\n".join(names).encode()
        chosen = shlex.join(f"./{project.relative(folder)}" for folder in packages)
        declared = declared_command(project, TEST_VERB)
        options = [*declared.options("-tags", "--tags", "-short"), *project.settings.test_args]
        arguments = f"{shlex.join(options)} {chosen or ALL_PACKAGES}"

        changed = [path for path in changed_files(project) if path in tests]
        planted = _canaries(project.tree, selected or changed or tests, selection.canary) if selection.canary else {}
        return TestCommand(exports(declared.variables) + GO_TEST.format(run=run, arguments=arguments), scratch, planted)

    def results(self, project: Project, reports: Mapping[str, bytes], completed: CommandResult) -> Iterable[Result]:
        module_paths = {folder: module_path(project.tree, folder) for folder in _modules(project.tree, project.root)}
        files = {}  # by import path and test
        for path, module in self._test_files(project).items():
            package = posixpath.dirname(f"{module_paths[module]}/{path.removeprefix(module).lstrip('/')}")
            for test in read_test_file(project.tree, path).tests:
                files[package, test] = path
        events = [event for name in ("events.json", LIVE_REPORT) for event in read_events(reports.get(name, b""))]
        for package, test, status, message in events:
            yield Result(f"{package}::{test}", status, files.get((package, test.partition("/")[0]), ""), message)
        for name in filter(lambda name: name.startswith("outside/"), reports):
            yield Result(
                f"{name.removeprefix('outside/')}::{OUTSIDE}", "failed", message=reports[name].decode(errors="replace")
            )
        if "unfinished" in reports:
            yield Result(UNFINISHED, "failed", message="A package's tests ended in a panic or an exit.")

    def check(self) -> str:
        return _host_go()[1]
