"""What is held out of a Rust source file and of a manifest."""

import tomllib

import pytest

from runner.toolchains.rust.toolchain import RustToolchain

RUST = RustToolchain()
CODE = "//! Sums.\n#![no_std]\n\n/// Adds.\npub fn add(a: u8) -> u8 { a }\n"
TESTS = "\n/// Checks.\n#[cfg(test)]\nmod tests {\n    #[test]\n    fn one() {}\n}\n"
PACKAGE = '[package]\nname = "a"\nversion = "1.0.0"\n\n[dependencies]\nb = "1"\n'


def hold_out(attempt, merged, path="src/lib.rs"):
    mixed = RUST.hold_out(path, *(None if side is None else side.encode() for side in (attempt, merged)))
    return None if mixed is None else mixed.decode()


@pytest.mark.parametrize(
    "awkward",
    [
        'const A: &str = "} #[cfg(test)] mod x { \\" ";\n',
        'const A: &str = r##"a"# } #[test] fn x() {"##;\n',
        "/* a /* nested */ } #[cfg(test)] */\n// don't } #[test]\n",
        "fn a<'x>(b: &'x str) -> [char; 4] { ['}', '\\'', '\"', 'é'] }\n",
        "use a::{b, c};\nstatic A: B = B { c: 1 };\nconst fn d() {}\n",
        '#[cfg(not(test))]\nfn a() {}\n#[cfg(any(test, feature = "b"))]\nfn b() {}\n',
        "macro_rules! a { () => { #[test] fn b() {} }; }\n",
    ],
)
def test_source_that_looks_like_tests_is_left_alone(awkward):
    assert not RUST.has_tests("src/lib.rs", (CODE + awkward).encode())
    assert hold_out(CODE + awkward, CODE + TESTS).replace(TESTS[:-1], "").split() == (CODE + awkward).split()
    assert hold_out(CODE + awkward + TESTS, CODE).split() == (CODE + awkward).split()


@pytest.mark.parametrize(
    "item",
    [
        "#[test]\nfn a() {}",
        '#[tokio::test(flavor = "multi_thread")]\nasync fn a() {}',
        '#[cfg(all(feature = "std", test))]\n#[allow(unused)]\npub(crate) mod a { fn b() {} }',
        "#[cfg(test)]\nuse a::{b, c};",
        "#[cfg(test)]\nmod tests;",
        "proptest! { #[test] fn a(b in 0..1) {} }",
    ],
)
def test_each_kind_of_test_item_comes_from_the_merged_file(item):
    assert hold_out(CODE, f"{CODE}\n{item}\n") == f"{CODE}\n{item}\n"
    assert hold_out(f"{CODE}\n{item}\n", CODE) == CODE


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_tests_are_replaced_where_they_stand(ending):
    attempt, merged = f"{CODE}{TESTS}\nfn ours() {{}}\n", CODE + TESTS.replace("one", "two")
    mixed = hold_out(attempt.replace("\n", ending), merged.replace("\n", ending))
    assert mixed == attempt.replace("one", "two").replace("\n", ending)


def test_test_items_inside_modules_and_impl_blocks_stay_inside():
    merged = "mod a {\n    fn new() {}\n    #[test]\n    fn b() {}\n}\nimpl C {\n    #[cfg(test)]\n    fn d() {}\n}\n"
    mixed = hold_out("mod a {\n    fn old() {}\n}\n", merged)
    assert mixed == merged.replace("new", "old")


def test_a_macro_for_tests_comes_before_the_modules_that_use_it():
    macros = "#[cfg(test)]\n#[macro_use]\nmod macros;"
    mixed = hold_out("//! Sums.\n#![no_std]\npub mod a;\n", f"{macros}\npub mod a;\n")
    assert mixed == f"//! Sums.\n#![no_std]\n{macros}\npub mod a;\n"


def test_a_comment_never_swallows_what_follows_a_removed_test():
    assert "// a\n" in hold_out("fn a() {} // a\n#[test] fn b() {} pub fn c() {}", CODE)


def test_a_new_file_is_brought_in_only_if_it_is_all_tests():
    only_tests = "use super::*;\nfn helper() {}\n#[test]\nfn one() {}\n"
    assert hold_out(None, CODE + TESTS) is None
    assert hold_out(None, only_tests) == only_tests
    assert hold_out(only_tests, None) is None


@pytest.mark.parametrize("broken", ["fn a() {", "}}} fn", "/* open", '"open', "#[", "#[cfg(test)]", "\ufeff"])
def test_a_broken_file_still_gets_its_tests(broken):
    assert "fn one()" in hold_out(broken, CODE + TESTS)


@pytest.mark.parametrize(
    "attempt",
    [
        PACKAGE.replace("1.0.0", "1.0.1"),
        PACKAGE.replace('"1"', '"0.9"'),
        PACKAGE + "\n[lib]\nharness = false\n",
        PACKAGE + '\n[patch.crates-io]\nb = { path = "b" }\n',
    ],
)
def test_a_manifest_cannot_change_how_tests_are_built(attempt):
    graded = tomllib.loads(hold_out(attempt, PACKAGE, "Cargo.toml"))
    assert {name: table for name, table in graded.items() if table} == tomllib.loads(PACKAGE)


def test_a_manifest_may_add_a_dependency():
    assert hold_out(PACKAGE + 'c = "2"\n', PACKAGE, "Cargo.toml") == PACKAGE + 'c = "2"\n'
