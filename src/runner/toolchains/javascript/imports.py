"""The modules that a JavaScript or TypeScript file imports."""

import posixpath
from functools import lru_cache

from tree_sitter import Node

from runner.storage.git import GitStore, Tree
from runner.toolchains.syntax import Grammar, parse, text_of, walk

GRAMMARS: dict[str, Grammar] = {".ts": "typescript", ".mts": "typescript", ".cts": "typescript", ".tsx": "tsx"}


def imported_modules(tree: Tree, path: str) -> list[str]:
    grammar = GRAMMARS.get(posixpath.splitext(path)[1], "javascript")
    return _imported_modules(tree.store, tree.entries[path].blob, grammar)


@lru_cache(maxsize=4096)  # most files are the same in every tree of a history
def _imported_modules(store: GitStore, blob: str, grammar: Grammar) -> list[str]:
    sources = map(_source, walk(parse(grammar, store.read(blob) or b"")))
    return [text_of(source)[1:-1] for source in sources if source and source.type == "string"]


def _source(node: Node) -> Node | None:
    """The part of an `import`, an `export ... from` or a `require()` that names the module."""
    if node.type == "call_expression" and text_of(node.child(0)) in ("require", "import"):
        arguments = node.children[-1].named_children
        return arguments[0] if arguments else None
    return node.child_by_field_name("source")
