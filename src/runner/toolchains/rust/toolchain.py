"""The Rust toolchain: Cargo packages and workspaces, with tests under tests/ or beside the code."""

import logging
import posixpath
import re
import shlex
from collections.abc import Iterable, Mapping, Sequence
from pathlib import PurePosixPath

from runner.sandbox.base import Recipe
from runner.sandbox.session import CommandResult, exports
from runner.storage.git import Tree
from runner.toolchains.base import Project, Result, Role, Selection, TestCommand, Toolchain, resource
from runner.toolchains.compiled import PREPARE, changed_files, snapshot_manifests
from runner.toolchains.declared_commands import TEST_VERB, declared_command
from runner.toolchains.mixed_files import with_toml_parts
from runner.toolchains.rust import compilers, inline_tests, manifests
from runner.toolchains.rust.items import read_items
from runner.toolchains.rust.reports import read_results

logger = logging.getLogger(__name__)

TEST_FOLDER = re.compile(r"(^|/)(?P<name>tests|testdata|test_data|snapshots)/")
HELPER_IN_TEST_FOLDER = re.compile(r"/(common|utils?|support|helpers?|fixtures?|data|ui|compile[-_]fail)(/|\.rs$)")
TEST_MODULE = re.compile(r"(^|/)(tests|\w+_tests?)\.rs$")
TEST_HELPER_MODULE = re.compile(r"(^|/)test_?(utils?|helpers?|support)(/mod)?\.rs$")
INTEGRATION_TEST = re.compile(r"(?<!src/)(?<![^/])tests/[\w-]+\.rs$")
SETTINGS_FILE = re.compile(r"(^|/)(Cargo\.lock|rust-toolchain(\.toml)?|\.?(clippy|rustfmt)\.toml)$|(^|/)\.cargo/")
# The merged manifest may list benchmarks and examples, and Cargo refuses to run without them.
CARGO_FOLDER_OUTSIDE_SRC = re.compile(
    r"^(?!(.*/)?src/.*\b(benches|examples|target|vendor)/)(.*/)?(benches|examples|target|vendor)/"
)
DEPENDENCY_FILE = re.compile(r"(^|/)(Cargo\.(toml|lock)|rust-toolchain(\.toml)?|\.cargo/config(\.toml)?)$")
CRATE_ROOT = re.compile(r"(^|/)(src/(lib|main)|tests/[^/]+(/main)?)\.rs$")
ACTIVATE = """export CARGO_HOME="$HOME/.cargo" CARGO_TARGET_DIR="$PWD/target" CARGO_INCREMENTAL=0
export CARGO_PROFILE_DEV_DEBUG=0 CARGO_PROFILE_TEST_DEBUG=0
mkdir -p "$CARGO_HOME"; [ ! -f "$OWNBENCH_ENV/config.toml" ] || cp "$OWNBENCH_ENV/config.toml" "$CARGO_HOME"
{prepare}export PATH="$(readlink "$OWNBENCH_ENV/rust")/bin:$OWNBENCH_ENV/bin:$PATH"
export RUSTC_WORKSPACE_WRAPPER="$OWNBENCH_ENV/bin/rustc-lenient"
"""
CANARY = """
#[cfg(test)]
mod zLETTERS {
    #[test] fn equal() { assert_eq!(1, 2); }
    #[test] fn unequal() { assert_ne!(1, 1); }
    #[test] fn holds() { assert!(1 == 2); }
}
"""


def _listing(project: Project, paths: Iterable[str]) -> bytes:
    return "".join(f"{project.relative(path)}\n" for path in paths).encode()


def _target_options(files: Sequence[str]) -> str:
    """Cargo's options to build only these files. Empty unless each is a test target of its own."""
    if not all(INTEGRATION_TEST.search(path) for path in files):
        return ""
    return " ".join(f"--test {PurePosixPath(path).stem}" for path in files)


class RustToolchain(Toolchain):
    markers = ("Cargo.toml",)
    ignored_files = ("/target/", "*.snap.new", "*.pending-snap")

    def role(self, path: str) -> Role | None:
        if SETTINGS_FILE.search(path):
            return "settings"
        if folder := TEST_FOLDER.search(path):
            is_helper = HELPER_IN_TEST_FOLDER.search(path, folder.end("name"))
            return "test" if folder["name"] == "tests" and path.endswith(".rs") and not is_helper else "support"
        if CARGO_FOLDER_OUTSIDE_SRC.search(path):
            return "settings"
        if TEST_HELPER_MODULE.search(path):
            return "support"
        if TEST_MODULE.search(path):
            return "test"
        return "mixed" if path.endswith(".rs") or posixpath.basename(path) == "Cargo.toml" else None

    def root(self, tree: Tree, path: str) -> str | None:
        # A package under tests/ is data, unless the workspace has no other that holds the file.
        if folder := TEST_FOLDER.search(path):
            path = path[: folder.end("name")]
        package = super().root(tree, path)
        return None if package is None else manifests.workspace_of(tree, package)

    def dependency_files(self, tree: Tree, root: str) -> Sequence[str]:
        found = filter(DEPENDENCY_FILE.search, tree.under(root))
        return [path for path in found if self.root(tree, path) == root and "vendor" not in path.split("/")]

    def dependency_key(self, tree: Tree, path: str) -> str:
        return manifests.dependency_key(path, tree.text(path))

    def hold_out(self, path: str, attempt: bytes | None, merged: bytes | None) -> bytes | None:
        if path.endswith(".rs"):
            return inline_tests.with_tests_of(attempt, merged)
        if attempt is None or merged is None:
            return attempt or merged
        return with_toml_parts(attempt, merged, manifests.runner_parts)

    def ships(self, tree: Tree, path: str) -> bool | None:
        """A module that the one above it declares, other than for tests only."""
        folder, name = posixpath.split(path.removesuffix(".rs"))
        parents = [posixpath.join(folder, file) for file in ("lib.rs", "main.rs", "mod.rs")] + [f"{folder}.rs"]
        items = [item for parent in parents if parent in tree for item in read_items(tree.read(parent) or b"").items]
        if not any(item.header[-3:] == ("mod", name, ";") and not item.is_test for item in items):
            return None
        files = [read_items(tree.read(file) or b"") for file in (f"{folder}/{name}.rs", f"{folder}/{name}/mod.rs")]
        return not any(map(inline_tests.is_all_tests, files))

    def has_tests(self, path: str, content: bytes) -> bool:
        return path.endswith(".rs") and b"test" in content and bool(inline_tests.test_spans(content))

    def recipe(self, project: Project) -> Recipe:
        channel = compilers.pinned_channel(project)
        compiler = compilers.on_host(project, channel) if project.on_host else None
        logger.debug("Rust channel %r: using %s", channel, compiler or compilers.image(channel))
        wide = project.environment.wide
        config = manifests.read_toml(project.text(".cargo/config.toml") or project.text(".cargo/config"))
        files = {
            "prepare.sh": resource(__package__, "prepare.sh"),
            "offline.toml": manifests.offline_config(config).encode(),
        }
        return Recipe(
            name="env",
            script=resource(__package__, "install.sh").decode(),
            key=(compilers.version_line(compiler) if compiler else None,),
            files=files | snapshot_manifests(self, project),
            variables={
                "RUST_HOME": str(compiler or ""),
                # Old releases of some crates do not build with a new compiler, so the second try takes today's.
                "AFRESH": "yes" if wide else "",
                "DATE": "" if wide or project.has("Cargo.lock") else project.environment.date,
            },
            image=compilers.image(channel),
            host_paths=(str(compiler),) if compiler else (),
            host_variables=("CARGO_REGISTRIES_*", "CARGO_REGISTRY_*", "CARGO_HTTP_*", "CARGO_NET_*"),
            host_files=(".cargo/config.toml", ".cargo/credentials.toml", ".netrc", ".gitconfig", ".git-credentials"),
        )

    def after_install(self, project: Project) -> str:
        tools = (
            f"(cd /; CARGO_TARGET_DIR=$in/tools cargo install --locked {shlex.quote(tool)})\n"
            for tool in project.settings.packages
        )
        return "".join(tools) + resource(__package__, "finish.sh").decode()

    def activate(self, project: Project) -> str:
        return ACTIVATE.format(prepare=PREPARE)

    def attach(self, project: Project) -> str:
        unless_locked = "" if project.environment.wide else "[ -f Cargo.lock ] || "
        return f'rm -rf target; cp -RPp "$OWNBENCH_ENV/target" target\n{unless_locked}cp "$OWNBENCH_ENV/Cargo.lock" .'

    def test(self, project: Project, selection: Selection) -> TestCommand:
        changed_tests = self._changed_tests(project)
        declared = declared_command(project, TEST_VERB)
        arguments = [*declared.options("--features", "--all-features"), *project.settings.test_args]
        features = shlex.quote(",".join(self._features(project, changed_tests)))
        scratch = {
            "hosts": _listing(project, self._canary_hosts(project, changed_tests) if selection.canary else ()),
            "chosen": _listing(project, selection.files),
            "done": _listing(project, [path for path in selection.done_files if self.role(path) == "test"]),
            "compile_target.sh": resource(__package__, "compile_target.sh"),
            "run_target.sh": resource(__package__, "run_target.sh"),
            "canary.rs": CANARY.encode(),
        }
        targets = shlex.quote(_target_options(selection.files))
        inputs = f"letters={selection.canary} targets={targets} features={features}; set -- {shlex.join(arguments)}\n"
        return TestCommand(exports(declared.variables) + inputs + resource(__package__, "test.sh").decode(), scratch)

    def _changed_tests(self, project: Project) -> dict[str, bytes]:
        """The test code of each file with tests that the fix changed."""
        tests = {}
        for path in sorted(set(changed_files(project)).intersection(project.tree.under(project.root))):
            if not path.endswith(".rs"):
                continue
            source = project.tree.read(path) or b""
            spans = inline_tests.test_spans(source)
            if spans and self.role(path) == "test":
                tests[path] = source
            elif spans and self.role(path) == "mixed":
                tests[path] = b"\n".join(source[span.start : span.stop] for span in spans)
        return tests

    def _features(self, project: Project, changed_tests: Mapping[str, bytes]) -> list[str]:
        if project.environment.wide:
            return []
        features: set[str] = set()
        for path, code in changed_tests.items():
            manifest = manifests.read_manifest(project.tree, super().root(project.tree, path) or "")
            named = inline_tests.features_named(code)
            features.update(manifests.features_to_enable(manifest, PurePosixPath(path).stem, named))
        return sorted(features)

    def _canary_hosts(self, project: Project, changed_tests: Iterable[str]) -> list[str]:
        """The files to plant the canary in. It would not compile in one that gives up the prelude."""
        roots = filter(CRATE_ROOT.search, project.tree.under(project.root))
        hosts = {path for path in (*changed_tests, *roots) if self.role(path) in ("test", "mixed")}
        return sorted(path for path in hosts if "no_implicit_prelude" not in project.tree.text(path))

    def results(self, project: Project, reports: Mapping[str, bytes], completed: CommandResult) -> Iterable[Result]:
        return read_results(project, reports, completed.output)

    def check(self) -> str:
        return compilers.version_line(compilers.installed()[0])
