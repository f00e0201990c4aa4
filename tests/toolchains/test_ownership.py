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

# Each file's content and role.
PYTHON = {
    "pyproject.toml": ('[tool.pytest.ini_options]\npython_files = ["test_*.py", "check_*.py"]\n', "mixed"),
    "shop/check_price.py": ("def test_it(): pass\n", "test"),
    "shop/check_stock.py": ("def in_stock(): pass\n", "source"),
    "shop/__init__.py": ("from shop.spec import rules\n", "source"),
    "shop/spec/rules.py": ("", "source"),
    "shop/test/client.py": ("", "source"),
    "shop/tests/test_price.py": ("def test_it(): open('prices.csv')\n", "test"),
    "shop/tests/helpers.py": ("", "support"),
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
    "test/helper.js": ("", "support"),
}
GO = {
    "go.mod": ("module shop.invalid\n", "settings"),
    "main.go": ('package main\n\nimport "shop.invalid/test/client"\n', "source"),
    "test/client/client.go": ("package client\n", "source"),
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
    tree = store.tree(store.edit(EMPTY_TREE, {path: File(text.encode()) for path, (text, _) in files.items()}))
    roles = FileRoles(toolchain(), EnvironmentSettings(), tree)
    assert {path: roles.role(path) for path in files} == {path: role for path, (_, role) in files.items()}
