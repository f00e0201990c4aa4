"""Roles that a tree's contents decide, against what the names alone would say."""

import pytest

from runner.config.schema.environment import EnvironmentSettings
from runner.storage.git import File, GitStore
from runner.storage.home import Home
from runner.storage.trees import EMPTY_TREE
from runner.toolchains.file_roles import FileRoles
from runner.toolchains.go.toolchain import GoToolchain
from runner.toolchains.javascript.toolchain import JavaScriptToolchain
from runner.toolchains.python.toolchain import PythonToolchain
from runner.toolchains.rust.toolchain import RustToolchain

# Each file's content, or None if the tree lacks it, and its role.
PYTHON = {
    "pyproject.toml": ('[tool.pytest.ini_options]\npython_files = ["test_*.py", "check_*.py"]\n', "mixed"),
    "shop/check_price.py": ("def test_it(): pass\n", "test"),
    "shop/check_stock.py": ("def in_stock(): pass\n", "source"),
    "shop/__init__.py": ("from shop.spec import rules\n", "source"),
    "shop/spec/rules.py": ("", "source"),
    "shop/test/client.py": ("", "source"),
    "shop/tests/test_price.py": ("def test_it(): open('prices.csv')\n", "test"),
    "shop/tests/helpers.py": ("", "support"),
    "shop/seed.py": ("from shop.tests.helpers import make\n", "source"),
    "src/manage.py": ("", "source"),
    "src/blog/__init__.py": ("", "source"),
    "src/blog/models.py": ("", "source"),
    "src/blog/tests.py": ("def test_it(): pass\n", "test"),
    "server/app.py": ("", "source"),
    "server/test_app.py": ("def test_it(): pass\n", "test"),
    "shop/test_removed.py": (None, "test"),
    "shop/testing/fakes.py": ("", "source"),
    "testing/test_cases.py": ("def test_it(): pass\n", "test"),
    "testing/cases/one.out": ("", "support"),
}
JAVASCRIPT = {
    "package.json": ('{"exports": {"./test": "./src/test/index.js"}}', "mixed"),
    "src/index.js": ("import rules from './spec/rules.js';\nimport rates from './rates.json';\n", "source"),
    "src/index.test.js": ("read('./expected.txt'); read('./rates.json');\n", "test"),
    "src/expected.txt": ("", "support"),
    "src/rates.json": ("", "source"),
    "src/spec/rules.js": ("", "source"),
    "src/test/index.js": ("", "source"),
    "src/testUtils.js": ("import users from '../spec/users.js';\n", "source"),
    "spec/users.js": ("", "test"),
    "test/helper.js": ("", "support"),
}
GO = {
    "go.mod": ("module shop.invalid\n", "settings"),
    "main.go": ('package main\n\nimport "shop.invalid/test/client"\n', "source"),
    "test/client/client.go": ("package client\n", "source"),
    "cmd/web/main.go": ("package main\n\n//go:embed pages/*.html\n", "source"),
    "cmd/web/main_test.go": ("package main\n", "test"),
    "cmd/web/pages/index.html": ("", "source"),
    "internal/testutil/fake.go": ("package testutil\n", "support"),
    "internal/testutil/fake_test.go": ("package testutil\n", "test"),
    "price/price_test.go": ('package price\n\nconst golden = "golden/one.txt"\n', "test"),
    "price/golden/one.txt": ("", "support"),
}
RUST = {
    "Cargo.toml": ("[package]\n", "mixed"),
    "src/lib.rs": ("pub mod test;\n#[cfg(test)]\nmod tests;\n", "mixed"),
    "src/test/mod.rs": ("pub fn client() {}\n", "mixed"),
    "src/tests/mod.rs": ("fn helper() {}\n", "test"),
}


@pytest.mark.parametrize(
    ("toolchain", "files"),
    [(PythonToolchain, PYTHON), (JavaScriptToolchain, JAVASCRIPT), (GoToolchain, GO), (RustToolchain, RUST)],
)
def test_roles(tmp_path, toolchain, files):
    store = GitStore(Home(tmp_path), "roles")
    tree = store.tree(
        store.edit(EMPTY_TREE, {path: File(text.encode()) for path, (text, _) in files.items() if text is not None})
    )
    roles = FileRoles(toolchain(), EnvironmentSettings(), tree)
    assert {path: roles.role(path) for path in files} == {path: role for path, (_, role) in files.items()}


def test_data_that_a_patch_adds_and_reads_stays(tmp_path):
    store = GitStore(Home(tmp_path), "roles")
    files = {"package.json": File(b"{}"), "src/a.test.js": File(b"read(name + '.json')"), "src/a.js": File(b"")}
    fix = store.edit(EMPTY_TREE, files)
    patched = store.edit(fix, {"src/a.js": File(b"require('./units.json')"), "src/units.json": File(b"{}")})
    roles = FileRoles(JavaScriptToolchain(), EnvironmentSettings(), store.tree(fix))
    assert roles.with_tests_of(store, patched, fix) == patched
