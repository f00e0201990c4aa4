"""The Rust toolchain: Cargo packages and workspaces, with tests under tests/ or beside the code."""

import posixpath
import re
import shlex
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path

from runner.errors import SetupError
from runner.sandbox.base import Recipe
from runner.sandbox.session import CommandResult
from runner.storage.git import Tree
from runner.toolchains.base import Project, Result, Role, Selection, TestCommand, Toolchain, resource
from runner.toolchains.compiled import PREPARE, changed_files, files_under, snapshot_manifests
from runner.toolchains.host import host_output
from runner.toolchains.rust import inline_tests, manifests
from runner.toolchains.rust.reports import results as read_results

IN_TESTS = re.compile(r"(^|/)(tests|testdata|test_data|snapshots)/")
HELPERS = re.compile(r"/(common|utils?|support|helpers?|fixtures?|data|ui|compile[-_]fail)(/|\.rs$)")
TEST_MODULE = re.compile(r"(^|/)(tests|\w+_tests?)\.rs$")
TEST_HELPERS = re.compile(r"(^|/)test_?(utils?|helpers?|support)(/mod)?\.rs$")
# The merged manifest may list benchmarks and examples, and Cargo refuses to run without them.
SETTINGS = re.compile(r"(^|/)(Cargo\.lock|rust-toolchain(\.toml)?|\.?(clippy|rustfmt)\.toml)$|(^|/)\.cargo/")
BESIDE_SOURCE = re.compile(
    r"^(?!(.*/)?src/.*\b(benches|examples|target|vendor)/)(.*/)?(benches|examples|target|vendor)/"
)
INSTALLED_BY = re.compile(r"(^|/)(Cargo\.(toml|lock)|rust-toolchain(\.toml)?|\.cargo/config(\.toml)?)$")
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


@cache
def _host_compilers() -> list[Path]:
    """The default one first, then the others that rustup has installed."""
    default = Path(host_output("rustc", "--print", "sysroot"))
    return [default, *(sorted(default.parent.iterdir(), reverse=True) if default.parent.name == "toolchains" else ())]


@cache
def _version(compiler: Path) -> str:
    return host_output(str(compiler / "bin/rustc"), "--version")


def _channel(project: Project) -> str:
    pinned = project.text("rust-toolchain.toml") or project.text("rust-toolchain")
    named = manifests.table(pinned).get("toolchain", {}).get("channel", pinned.strip())
    channel = project.settings.runtime or str(named)
    if re.fullmatch(r"1\.\d+(\.\d+)?|stable|(beta|nightly)(-[\d-]+)?", channel):
        return channel
    if project.settings.runtime:
        raise SetupError(f"environment.runtime={channel} is no Rust version. Give one such as 1.85 or nightly.")
    return ""


def _on_host(project: Project, channel: str) -> Path:
    """The pinned compiler; else any nightly for a nightly, and the default for a release."""
    compilers = _host_compilers()
    for wanted in (channel, *(() if project.settings.runtime else (channel.partition("-")[0],))):
        for compiler in compilers if wanted else ():
            if re.match(rf"{re.escape(wanted)}[-.]", compiler.name) or f" {wanted}." in _version(compiler).replace(
                " (", ".("
            ):
                return compiler
    if project.settings.runtime:
        raise SetupError(
            f"Rust {channel} is not installed. Run `rustup toolchain install {channel}`, or use sandbox=docker."
        )
    return compilers[0]


class RustToolchain(Toolchain):
    markers = ("Cargo.toml",)
    ignored_files = ("/target/", "*.snap.new", "*.pending-snap")

    def role(self, path: str) -> Role | None:
        in_tests = IN_TESTS.search(path)
        if SETTINGS.search(path) or (BESIDE_SOURCE.search(path) and not in_tests):
            return "settings"
        if in_tests:
            runnable = (
                path.endswith(".rs") and in_tests[2] == "tests" and not HELPERS.search(path[in_tests.end() - 1 :])
            )
            return "test" if runnable else "support"
        if TEST_HELPERS.search(path):
            return "support"
        if TEST_MODULE.search(path):
            return "test"
        return "mixed" if path.endswith(".rs") or posixpath.basename(path) == "Cargo.toml" else None

    def root(self, tree: Tree, path: str) -> str | None:
        # A package under tests/ is data, unless the workspace has no other that holds the file.
        in_tests = IN_TESTS.search(path)
        package = super().root(tree, path[: in_tests.end() - 1] if in_tests else path)
        return None if package is None else manifests.workspace_of(tree, package)

    def dependency_files(self, tree: Tree, root: str) -> Sequence[str]:
        found = files_under(tree, root, INSTALLED_BY)
        return [path for path in found if self.root(tree, path) == root and not re.search(r"(^|/)vendor/", path)]

    def dependency_key(self, tree: Tree, path: str) -> str:
        return manifests.essence(path, tree.text(path))

    def hold_out(self, path: str, attempt: bytes | None, merged: bytes | None) -> bytes | None:
        return (inline_tests.with_tests_of if path.endswith(".rs") else manifests.hold_out)(attempt, merged)

    def has_tests(self, path: str, content: bytes) -> bool:
        return path.endswith(".rs") and b"test" in content and any(inline_tests.parse(content).tests())

    def recipe(self, project: Project) -> Recipe:
        channel, wide = _channel(project), project.environment.wide
        compiler = _on_host(project, channel) if project.on_host else None
        settings = manifests.table(project.text(".cargo/config.toml") or project.text(".cargo/config"))
        files = {
            "prepare.sh": resource(__package__, "prepare.sh"),
            "offline.toml": manifests.offline_settings(settings).encode(),
        }
        return Recipe(
            name="env",
            script=resource(__package__, "install.sh").decode(),
            key=(compiler and _version(compiler),),
            files=files | snapshot_manifests(self, project),
            variables={
                "RUST_HOME": str(compiler or ""),
                # Old releases of some crates do not build with a new compiler, so the second try takes today's.
                "AFRESH": "yes" if wide else "",
                "DATE": "" if wide or project.has("Cargo.lock") else project.environment.date,
            },
            image="rustlang/rust:nightly"
            if channel.startswith("nightly")
            else f"rust:{channel if channel[:1] == '1' else 1}",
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

    def _changed_tests(self, project: Project) -> dict[str, str]:
        """The test code of each file with tests that the fix changed."""
        tests = {}
        for path in files_under(changed_files(project), project.root, re.compile(r"\.rs$")):
            if self.role(path) in ("test", "mixed") and (
                inline := list(inline_tests.parse(project.tree.read(path) or b"").tests())
            ):
                tests[path] = (
                    project.tree.text(path) if self.role(path) == "test" else "".join(test.text for test in inline)
                )
        return tests

    def _features(self, project: Project, tests: Mapping[str, str]) -> Iterator[str]:
        for path, text in tests.items():
            package = manifests.manifest(project.tree, Toolchain.root(self, project.tree, path) or "")
            yield from manifests.features_named(package, Path(path).stem, text)

    def test(self, project: Project, selection: Selection) -> TestCommand:
        changed, tree = self._changed_tests(project), project.tree
        roots = [path for path in files_under(tree, project.root, CRATE_ROOT) if self.role(path) in ("test", "mixed")]
        hosts = [
            path
            for path in sorted({*changed, *roots})
            if selection.canary and "no_implicit_prelude" not in tree.text(path)
        ]
        own_targets = [re.search(r"(?<!src/)(?<![^/])tests/([\w-]+)\.rs$", path) for path in selection.files]
        targets = " ".join(f"--test {found[1]}" for found in own_targets if found) if all(own_targets) else ""
        features = sorted(set(() if project.environment.wide else self._features(project, changed)))
        arguments = [*(["--features", ",".join(features)] if features else []), *project.settings.test_args]
        lists = {
            "hosts": hosts,
            "chosen": selection.files,
            "done": [path for path in selection.done_files if self.role(path) == "test"],
        }
        scratch = {
            name: "".join(f"{project.relative(path)}\n" for path in paths).encode() for name, paths in lists.items()
        }
        scratch |= {name: resource(__package__, name) for name in ("compile_target.sh", "run_target.sh")}
        script = f"letters={selection.canary} targets={shlex.quote(targets)}; set -- {shlex.join(arguments)}\n"
        return TestCommand(script + resource(__package__, "test.sh").decode(), scratch | {"canary.rs": CANARY.encode()})

    def results(self, project: Project, reports: Mapping[str, bytes], completed: CommandResult) -> Iterable[Result]:
        for result in read_results(reports, project.has, completed.output):
            yield result._replace(file=result.file and project.path(result.file))

    def check(self) -> str:
        return _version(_host_compilers()[0])
