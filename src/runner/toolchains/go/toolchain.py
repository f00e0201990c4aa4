"""The Go toolchain: modules, workspaces and `go test`."""

import posixpath
import re
import shlex
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cache, lru_cache

from runner.errors import SetupError
from runner.sandbox.base import Recipe
from runner.sandbox.session import CommandResult
from runner.storage.git import GitStore, Tree
from runner.toolchains.base import UNFINISHED, Project, Result, Role, Selection, TestCommand, Toolchain, resource
from runner.toolchains.compiled import PREPARE, changed_files, files_under, snapshot_manifests
from runner.toolchains.go.events import verdicts
from runner.toolchains.host import host_output

MANIFESTS = ("go.mod", "go.sum", "go.work", "go.work.sum")
IGNORED = re.compile(r"(^|/)(testdata|[_.][^/]*)/")  # by Go itself
HELPERS = re.compile(r"(^|/)(tests?|e2e|testutils?|testhelpers?)/")
TEST_FILE = re.compile(r"_test\.go$")
TEST_FUNCTION = re.compile(r"^func\s+((?:Test|Example|Fuzz)\w*)\s*\(", re.M)
SUITE_METHOD = re.compile(r"^func\s*\([^)]*\)\s*Test", re.M)
PACKAGE_CLAUSE = re.compile(r"^package\s+(\w+)", re.M)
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
GO_TEST = """OWNBENCH_RUN={run} go test -json -count=1 -timeout=0 \\
  -exec "sh '$OWNBENCH_SCRATCH/run_package.sh'" {arguments} >"$OWNBENCH_REPORTS/events.json"; status=$?
sed -n 's/.*"build-output","Output":"\\(.*\\)\\\\n"}}$/\\1/p' "$OWNBENCH_REPORTS/events.json"; exit $status"""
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


@lru_cache(maxsize=8192)
def _test_names(store: GitStore, blob: str) -> tuple[str, ...]:
    return tuple(TEST_FUNCTION.findall((store.read(blob) or b"").decode(errors="replace")))


def _names_in(tree: Tree, path: str) -> tuple[str, ...]:
    return _test_names(tree.store, tree.entries[path].blob) if path in tree else ()


def _workspace_modules(tree: Tree, folder: str) -> list[str]:
    text = re.sub(r"//.*", "", tree.text(posixpath.join(folder, "go.work")))
    used = " ".join(block or line for block, line in re.findall(r"^\s*use\s*(?:\(([^)]*)\)|(.*))", text, re.M))
    return [posixpath.normpath(posixpath.join("/", folder, name.strip('"')))[1:] for name in used.split()]


def _modules(tree: Tree, root: str) -> list[str]:
    return _workspace_modules(tree, root) or [root]


class GoToolchain(Toolchain):
    markers = ("go.mod",)
    ignored_files = ("*.test", "coverage.out", "cover.out")

    def role(self, path: str) -> Role | None:
        if "testdata" in path.split("/"):
            return "support"
        if posixpath.basename(path) in MANIFESTS or re.search(r"(^|/)vendor/(modules\.txt|[\w-]+\.[\w.-]+/)", path):
            return "settings"
        if TEST_FILE.search(path):
            return "test"
        # Packages named doc or spec are source like any other.
        return ("support" if HELPERS.search(path) else "source") if path.endswith(".go") else None

    def root(self, tree: Tree, path: str) -> str | None:
        ignored = re.search(r"(^|/)testdata/", path)
        module = folder = super().root(tree, path[: ignored.end() - 1] if ignored else path)
        while folder:
            folder = posixpath.dirname(folder)
            if module in _workspace_modules(tree, folder):
                return folder
        return module

    def dependency_files(self, tree: Tree, root: str) -> Sequence[str]:
        folders = {root, *_modules(tree, root)}
        for folder in list(folders):
            replacements = re.findall(r"=>\s*(\.\S*)", tree.text(posixpath.join(folder, "go.mod")))
            folders |= {posixpath.normpath(posixpath.join("/", folder, name))[1:] for name in replacements}
        return [
            path for folder in sorted(folders) for name in MANIFESTS if (path := posixpath.join(folder, name)) in tree
        ]

    def recipe(self, project: Project) -> Recipe:
        runtime = (project.settings.runtime or "").removeprefix("go")
        if runtime and not re.fullmatch(r"1\.\d+(\.\d+)?", runtime):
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

    def _test_files(self, project: Project) -> list[str]:
        tree, modules = project.tree, _modules(project.tree, project.root)
        found = (
            path
            for path in filter(TEST_FILE.search, files_under(tree, project.root))
            if not IGNORED.search(f"/{path}"[len(project.root) + 1 :])
        )
        return [path for path in found if Toolchain.root(self, tree, path) in modules]

    def test(self, project: Project, selection: Selection) -> TestCommand:
        tree, tests = project.tree, self._test_files(project)
        packages: dict[str, list[str]] = defaultdict(list)
        for path in (path for path in selection.files if path in tests):
            packages[posixpath.dirname(path)].append(path)
        scratch = {name: resource(__package__, name) for name in ("run_package.sh", "packages.sh")}
        for folder, paths in packages.items():
            names = [_names_in(tree, path) for path in paths]
            # A file of helpers, or of a suite's methods, acts through the tests of other files.
            if all(set(some) - {"TestMain"} for some in names) and not any(
                SUITE_METHOD.search(tree.text(path)) for path in paths
            ):
                listed = [*(name for some in names for name in some), f"TestZ{selection.canary}", ""]
                scratch[posixpath.join("chosen", f"run{selection.canary}", folder, "tests.list")] = "\n".join(
                    listed
                ).encode()
        chosen = shlex.join(f"./{project.relative(folder)}" for folder in packages)
        arguments = f"""{shlex.join(project.settings.test_args)} {chosen or '$(sh "$OWNBENCH_SCRATCH/packages.sh")'}"""
        changed = set(changed_files(project))
        beside = [path for paths in packages.values() for path in paths] or [path for path in tests if path in changed]
        script = GO_TEST.format(run=f"run{selection.canary}", arguments=arguments)
        return TestCommand(script, scratch, self._canaries(tree, beside or tests, selection.canary))

    @staticmethod
    def _canaries(tree: Tree, tests: Sequence[str], letters: str) -> dict[str, bytes]:
        """The name sorts last, so that the project's code has run by then."""
        clauses = {
            posixpath.dirname(path): found[1] for path in tests if (found := PACKAGE_CLAUSE.search(tree.text(path)))
        }
        return {
            posixpath.join(folder, f"zz{letters}_test.go"): CANARY.format(package=package, letters=letters).encode()
            for folder, package in clauses.items()
            if letters
        }

    def results(self, project: Project, reports: Mapping[str, bytes], completed: CommandResult) -> Iterable[Result]:
        tree = project.tree
        files: dict[tuple[str, str], str] = {}
        declared = {
            folder: re.search(r'^module\s+"?([^\s"]+)', tree.text(posixpath.join(folder, "go.mod")), re.M)
            for folder in _modules(tree, project.root)
        }
        for path in self._test_files(project):
            module = Toolchain.root(self, tree, path) or ""
            if name := declared[module]:
                package = posixpath.dirname(f"{name[1]}/{path[len(module) :].lstrip('/')}")
                files |= {(package, test): path for test in _names_in(tree, path)}
        for package, test, status, output in verdicts(reports.get("events.json", b"")):
            yield Result(f"{package}::{test}", status, files.get((package, test.partition("/")[0]), ""), output)
        if "unfinished" in reports:
            yield Result(UNFINISHED, "failed", message="A package's tests ended in a panic or an exit.")

    def check(self) -> str:
        return _host_go()[1]
