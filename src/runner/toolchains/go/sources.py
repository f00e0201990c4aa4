"""Reads Go's test files, and its go.mod and go.work."""

import posixpath
import re
from functools import lru_cache
from typing import NamedTuple

from runner.storage.git import GitStore, Tree
from runner.toolchains.syntax import parse, text_of

COMMENT = re.compile(r"//.*")
MODULE_DIRECTIVE = re.compile(r'^module\s+"?([^\s"]+)', re.M)
USE_DIRECTIVE = re.compile(r"^\s*use\s*(\([^)]*\)|.*)", re.M)
REQUIRE_DIRECTIVE = re.compile(r"^\s*require\s*(\([^)]*\)|.*)", re.M)
LOCAL_REPLACEMENT = re.compile(r"=>\s*(\.\S*)")


class GoTestFile(NamedTuple):
    """What a `_test.go` file declares."""

    package: str
    tests: list[str]
    has_suite_methods: bool

    @property
    def runs_alone(self) -> bool:
        """A file of helpers, or of a suite's methods, acts through the tests of other files."""
        return bool(set(self.tests) - {"TestMain"}) and not self.has_suite_methods


def read_test_file(tree: Tree, path: str) -> GoTestFile:
    return _read_test_file(tree.store, tree.entries[path].blob)


@lru_cache(maxsize=8192)  # most files are the same in every tree of a history
def _read_test_file(store: GitStore, blob: str) -> GoTestFile:
    package = ""
    tests = []
    has_suite_methods = False
    for node in parse("go", store.read(blob) or b"").named_children:
        name = text_of(node.child_by_field_name("name"))
        if node.type == "package_clause":
            package = text_of(node.named_children[-1])
        elif node.type == "function_declaration" and name.startswith(("Test", "Example", "Fuzz")):
            tests.append(name)
        elif node.type == "method_declaration" and name.startswith("Test"):
            has_suite_methods = True
    return GoTestFile(package, tests, has_suite_methods)


def module_path(tree: Tree, folder: str) -> str | None:
    declared = MODULE_DIRECTIVE.search(tree.text(posixpath.join(folder, "go.mod")))
    return declared[1] if declared else None


def workspace_modules(tree: Tree, folder: str) -> list[str]:
    """The folders that the go.work in a folder uses."""
    text = COMMENT.sub("", tree.text(posixpath.join(folder, "go.work")))
    names = [name for used in USE_DIRECTIVE.findall(text) for name in used.strip("()").split()]
    return [_resolve(folder, name.strip('"')) for name in names]


def required_modules(tree: Tree, folder: str) -> dict[str, str]:
    """Each with its version."""
    text = COMMENT.sub("", tree.text(posixpath.join(folder, "go.mod")))
    words = [word.strip('"') for listed in REQUIRE_DIRECTIVE.findall(text) for word in listed.strip("()").split()]
    return dict(zip(words[::2], words[1::2], strict=False))


def local_replacements(tree: Tree, folder: str) -> list[str]:
    """The folders that the go.mod in a folder takes modules from."""
    return [_resolve(folder, name) for name in LOCAL_REPLACEMENT.findall(tree.text(posixpath.join(folder, "go.mod")))]


def _resolve(folder: str, name: str) -> str:
    return posixpath.normpath(posixpath.join("/", folder, name)).removeprefix("/")
