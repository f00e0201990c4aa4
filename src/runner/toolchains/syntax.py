"""Syntax trees of the languages that ownbench knows, from tree-sitter."""

from collections.abc import Iterator
from functools import cache
from importlib import import_module
from typing import Literal

from tree_sitter import Language, Node, Parser

Grammar = Literal["python", "javascript", "typescript", "tsx", "go", "rust", "java"]


@cache
def _language(grammar: Grammar) -> Language:
    if grammar in ("typescript", "tsx"):
        return Language(getattr(import_module("tree_sitter_typescript"), f"language_{grammar}")())
    return Language(import_module(f"tree_sitter_{grammar}").language())


def parse(grammar: Grammar, source: bytes) -> Node:
    """The root of the tree. Code that does not parse gives ERROR nodes, never an exception."""
    return Parser(_language(grammar)).parse(source).root_node


def walk(root: Node) -> Iterator[Node]:
    """A node and everything inside it, in the order of the source."""
    pending = [root]
    while pending:
        node = pending.pop()
        yield node
        pending.extend(reversed(node.children))


def text_of(node: Node | None) -> str:
    if node is None or node.text is None:
        return ""
    return node.text.decode(errors="replace")
