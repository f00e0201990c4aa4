"""Tests share their package's names. A patch cannot know the held-out ones, so those give way to its own."""

import posixpath

from tree_sitter import Node

from runner.storage.git import Tree
from runner.toolchains.syntax import parse, text_of, walk

SUFFIX = b"InTests"
SPECS = ("var_spec", "const_spec", "type_spec", "type_alias")


def without_name_clashes(snapshot: Tree, patched: Tree) -> dict[str, bytes]:
    """The test files of each package in which the patch's source declares one of their names, with it changed."""
    changes = patched.store.changes(snapshot.id, patched.id)
    edits: dict[str, bytes] = {}
    for folder in {posixpath.dirname(change.path) for change in changes if change.path.endswith(".go")}:
        files = [path for path in patched.under(folder) if path.endswith(".go") and posixpath.dirname(path) == folder]
        contents = {path: patched.read(path) or b"" for path in files}
        roots = {path: parse("go", content) for path, content in contents.items()}
        for package in set(map(_package, roots.values())):
            own = [path for path in files if _package(roots[path]) == package]
            tests = [path for path in own if path.endswith("_test.go")]
            in_tests = {name for path in tests for name in _declared(roots[path])}
            clashes = {name for path in own if path not in tests for name in _declared(roots[path])} & in_tests
            if clashes:
                edits |= {path: _renamed(contents[path], roots[path], clashes) for path in tests}
    return edits


def _package(root: Node) -> str:
    return next((text_of(node.named_children[-1]) for node in root.children if node.type == "package_clause"), "")


def _declared(root: Node) -> set[str]:
    names: set[str] = set()
    pending = list(root.named_children)
    while pending:
        node = pending.pop()
        if node.type == "function_declaration" or node.type in SPECS:
            names.update(text_of(name) for name in node.children_by_field_name("name") if name.is_named)
        elif node.type in ("var_declaration", "var_spec_list", "const_declaration", "type_declaration"):
            pending += node.named_children
    # A test keeps its name, which is its id.
    return {name for name in names - {"_", "init"} if not name.startswith(("Test", "Example", "Fuzz"))}


def _renamed(source: bytes, root: Node, names: set[str]) -> bytes:
    uses = [node for node in walk(root) if node.type in ("identifier", "type_identifier") and text_of(node) in names]
    for node in reversed(uses):
        holder = node.parent
        is_field = holder and holder.type == "literal_element" and text_of(holder.next_sibling) == ":"
        if not is_field and text_of(node.prev_sibling) != ".":
            source = source[: node.end_byte] + SUFFIX + source[node.end_byte :]
    return source
