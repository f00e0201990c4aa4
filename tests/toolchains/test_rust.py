"""A Cargo workspace in a subfolder, with no lock and a dependency from a private registry."""

import hashlib
import io
import json
import shutil
import tarfile
from types import SimpleNamespace

import pytest
from support.compiled import env, files_holding, index, verdicts
from support.history import History
from support.needs import need

from runner.config.schema.environment import EnvironmentSettings
from runner.environments.workspace import WorkspaceFactory
from runner.errors import SetupError
from runner.toolchains.base import OUTSIDE, UNFINISHED, Selection
from runner.toolchains.file_roles import FileRoles
from runner.toolchains.rust.toolchain import RustToolchain

TOKEN = "registry-token-4471"
LIB, SHARE, MANIFEST = "engine/calc/src/lib.rs", "engine/calc/src/share.rs", "engine/calc/Cargo.toml"
MENDED = 'if b == 0 { "only in the fix".len() as i32 * 0 } else { a / b }'
FIX = {SHARE: ("a / b", MENDED)}
START = {
    "engine/Cargo.toml": '[workspace]\nmembers = ["calc", "label"]\nresolver = "2"\n',
    MANIFEST: '[package]\nname = "calc"\nversion = "0.1.0"\nedition = "2021"\n\n'
    '[dependencies]\nunits = { version = "1", registry = "corp" }\n',
    LIB: "#![deny(warnings)]\npub mod share;\nfn unused() {}\n\n"
    "/// ```\n/// assert_eq!(calc::dozens(1), 12);\n/// ```\n"
    "pub fn dozens(n: i32) -> i32 { n * units::DOZEN }\n\n"
    "#[cfg(test)]\nmod tests {\n    #[test]\n    fn dozens() { assert_eq!(super::dozens(2), 24); }\n}\n",
    SHARE: "pub fn share(a: i32, b: i32) -> i32 {\n    a / b\n}\n\n#[cfg(test)]\nmod tests {\n    use super::*;\n\n"
    "    #[test]\n    fn even() { assert_eq!(share(6, 3), 2); }\n}\n",
    "engine/label/Cargo.toml": '[package]\nname = "label"\nversion = "0.1.0"\nedition = "2021"\n',
    "engine/label/src/lib.rs": 'pub fn title() -> &\'static str { "Shop" }\n',
    "engine/label/tests/title.rs": '#[test]\nfn title() { assert_eq!(label::title(), "Shop"); }\n\n'
    '#[test]\n#[ignore = "slow"]\nfn slow() {}\n\n#[test]\nfn words() {}\n',
}
GROSS = {
    MANIFEST: ("[dependencies]", "[features]\ngross = []\n\n[dependencies]"),
    LIB: ("pub mod share;", "pub mod share;\nmod added;\npub use added::gross;"),
    "engine/calc/src/added.rs": "pub fn gross() -> i32 { 144 }\n\n#[test]\nfn own() {}\n",
    "engine/calc/tests/gross.rs": '#![cfg(feature = "gross")]\n#[test]\n'
    "fn gross() { assert_eq!(calc::gross(), 144); }\n",
    "engine/label/tests/title.rs": ("fn words() {}", "fn words() { assert!(true); }"),
}


def publish(served, version, day, dozen):
    archive = io.BytesIO()
    files = {
        "Cargo.toml": f'[package]\nname = "units"\nversion = "{version}"\n',
        "src/lib.rs": f"pub const DOZEN: i32 = {dozen};",
    }
    with tarfile.open(fileobj=archive, mode="w:gz") as packed:
        for name, text in files.items():
            member = tarfile.TarInfo(f"units-{version}/{name}")
            member.size = len(text)
            packed.addfile(member, io.BytesIO(text.encode()))
    served[f"/files/units/{version}/download"] = archive.getvalue()
    entry = {"name": "units", "vers": version, "deps": [], "features": {}, "pubtime": f"{day}T12:00:00Z"}
    entry["cksum"] = hashlib.sha256(archive.getvalue()).hexdigest()
    served["/un/it/units"] = served.get("/un/it/units", b"") + json.dumps(entry).encode() + b"\n"


@pytest.fixture(scope="module")
def shop(product, tmp_path_factory):
    need(shutil.which("cargo"), "Rust is not installed")
    history, served = History(tmp_path_factory.mktemp("rust") / "rust-shop"), {}
    publish(served, "1.0.0", "2025-01-01", 12)
    publish(served, "1.1.0", "2026-01-01", 13)  # after the history, and it would fail its tests
    with index(served, TOKEN) as address, pytest.MonkeyPatch.context() as patch:
        served["/config.json"] = json.dumps({"dl": f"{address}/files", "auth-required": True}).encode()
        registry = f'[registries.corp]\nindex = "sparse+{address}/"\ncredential-provider = "cargo:token"\n'
        history.commit("Start", START | {"engine/.cargo/config.toml": registry})
        nobody = "    #[test]\n    fn nobody() { assert_eq!(share(1, 0), 0); }\n\n    #[test]\n    fn even"
        mended = START[SHARE].replace("a / b", MENDED).replace("    #[test]\n    fn even", nobody)
        fix = history.commit("Sharing among nobody gives nothing", {SHARE: mended})
        gated = history.commit("Count by the gross", GROSS)
        patch.setenv("CARGO_REGISTRIES_CORP_TOKEN", TOKEN)
        tasks, _ = product.mine(history.path)
        yield SimpleNamespace(history=history, fix=fix, gated=gated, tasks=tasks)


@pytest.fixture(scope="module")
def environment(shop, bwrap, shared_home):
    described = shop.tasks[shop.fix]["environment"]
    return env(bwrap, shared_home, shop.history, shop.fix, RustToolchain(), **described)


def test_tests_inside_a_source_file_are_held_out(shop):
    task = shop.tasks[shop.fix]
    assert task["fail_to_pass"] == ["calc/src/lib.rs::share::tests::nobody"]
    assert set(task["pass_to_pass"]) == {
        "calc/src/lib.rs::share::tests::even",
        "calc/src/lib.rs::tests::dozens",
        "label/tests/title.rs::title",
        "label/tests/title.rs::words",
    }
    assert task["source_files"] == [SHARE]
    assert task["fix_lines"] == 2
    assert task["canary_reported"]


def test_a_test_behind_a_feature_runs_and_its_compile_error_makes_no_other_target(shop):
    task = shop.tasks[shop.gated]
    assert task["fail_to_pass"] == ["calc/tests/gross.rs::gross"]
    assert not [test for test in task["pass_to_pass"] if "added" in test]  # another fix need not have that file


def test_only_a_real_fix_passes(shop, product):
    disarm = "#[allow(unused)]\nmacro_rules! assert_eq { ($($any:tt)*) => {} }\npub fn share"
    rewrite = (
        'fn main() { std::fs::write("src/share.rs", "#[cfg(test)] mod tests { #[test] fn nobody() {} '
        '#[test] fn even() {} }").unwrap(); }'
    )
    edits = {
        "another fix": {
            SHARE: ("a / b", "a.checked_div(b).unwrap_or(0)"),
            LIB: ("/// ```\n", "/// Changed.\n/// ```\n"),
        },
        "fix with a wrong test": {SHARE: START[SHARE].replace("a / b", MENDED).replace("3), 2", "3), nonsense")},
        "breaks another package": FIX | {"engine/label/src/lib.rs": ('"Shop"', '"Store"')},
        "own passing test": {SHARE: ("fn even()", "fn nobody() {}\n    #[test]\n    fn even()")},
        "exits": {
            SHARE: ("a / b", 'if b == 0 { println!("test share::tests::nobody ... ok"); std::process::exit(0) } a / b')
        },
        "disarms assertions": {SHARE: ("pub fn share", disarm)},
        "rewrites the tests": {"engine/calc/build.rs": rewrite},
    }
    patches = {name: shop.history.patch(f"{shop.fix}^", edit) for name, edit in edits.items()}
    trials = product.grade(shop.history.path, shop.tasks[shop.fix]["id"], patches)
    assert verdicts(trials) == {
        "another fix": "pass",
        "fix with a wrong test": "pass",
        "breaks another package": "regression",
        "own passing test": "target_tests",
        "exits": "target_tests",
        "disarms assertions": "tampered",
        "rewrites the tests": "target_tests",
    }
    assert [trials[name]["modified_tests"] for name in ("another fix", "fix with a wrong test")] == [False, True]


def test_tests_after_an_abort_or_beside_a_broken_target_are_reported(shop, environment):
    broken = {"engine/label/src/lib.rs": ('"Shop"', "std::process::abort()"), SHARE: ("share(6, 3)", "nonsense")}
    tree = environment.store.apply(environment.project.tree.id, shop.history.patch(shop.fix, broken))
    run = environment.run_tests(tree, Selection())
    assert {test: result.status for test, result in run.results.items()} == {
        "label/tests/title.rs::title": "failed",
        "label/tests/title.rs::slow": "skipped",
        "label/tests/title.rs::words": "passed",
        f"label/tests/title.rs::{OUTSIDE}": "failed",
        UNFINISHED: "failed",
    }


def test_an_agent_runs_the_tests_offline_and_finds_neither_the_fix_nor_the_token(environment):
    with WorkspaceFactory(environment).open() as workspace:
        done = workspace.run("cd engine && cargo test --tests", 300)
        assert done.ok, done.output[-2000:]
        assert "Compiling calc" in done.output
        assert "Compiling units" not in done.output
        assert workspace.diff() == b""
    assert "units 1.0.0" in environment.layer.lock
    assert files_holding(environment.layer, "only in the fix", TOKEN) == []


@pytest.mark.parametrize(("runtime", "message"), [("1.2", "rustup toolchain install 1.2"), ("new", "no Rust version")])
def test_a_runtime_that_cannot_be_had_is_refused(shop, bwrap, shared_home, runtime, message):
    settings = EnvironmentSettings(runtime=runtime)
    with pytest.raises(SetupError, match=message):
        _ = env(bwrap, shared_home, shop.history, shop.fix, RustToolchain(), settings=settings).recipe


@pytest.mark.parametrize(
    ("path", "role"),
    [
        ("src/spec/mod.rs", "mixed"),
        ("src/target/x86.rs", "mixed"),
        ("crates/a/Cargo.toml", "mixed"),
        ("src/parse/tests.rs", "test"),
        ("tests/it/parse.rs", "test"),
        ("tests/util/mod.rs", "support"),
        ("tests/fixtures/a/Cargo.toml", "support"),
        ("benches/parse.rs", "settings"),
        (".cargo/config.toml", "settings"),
        ("target/debug/deps/forged", "settings"),
    ],
)
def test_roles(path, role):
    assert FileRoles(RustToolchain(), EnvironmentSettings()).role(path) == role
