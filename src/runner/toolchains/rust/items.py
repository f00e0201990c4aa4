"""Splits a Rust file into its items, and says which of them are test code.

A file is parsed as the body of a macro call, which is a tree of tokens and brackets. With the full grammar, syntax
that is newer than the grammar would set off error recovery, and that can lose the tests that follow it.
"""

import logging
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise, takewhile

from tree_sitter import Node

from runner.toolchains.syntax import parse, text_of, walk

logger = logging.getLogger(__name__)

MACRO_START = b"m!{"
# Rust allows a byte order mark, a shebang, a NUL in a comment and `~`. The grammar has no tokens for them.
UNKNOWN_TO_GRAMMAR = re.compile(rb"\A\xef\xbb\xbf|\A#!(?!\s*\[).*|[\0~]")
TEST_ATTRIBUTES = {"test", "test_case", "rstest", "bench", "quickcheck", "wasm_bindgen_test"}


@dataclass(frozen=True)
class RustItem:
    """A function, module, import or the like, or an inner attribute."""

    comments: bytes  # between the previous item and this one
    text: bytes  # from the blank lines before its doc comments and attributes
    span: range  # where `text` is in the file
    header: tuple[str, ...]  # the tokens between its attributes and its body; an inner attribute has none
    attributes: frozenset[str]  # the names in their paths
    is_test: bool
    body: "RustScope | None"  # of a module, an inherent impl or a macro call, unless it is test code as a whole

    @property
    def is_test_function(self) -> bool:
        return bool(self.attributes & TEST_ATTRIBUTES)


@dataclass(frozen=True)
class RustScope:
    """The items of a file, or those between a pair of braces."""

    items: tuple[RustItem, ...] = ()
    tail: bytes = b""  # comments, and an item that is never finished
    span: range = range(0)

    def tests(self) -> Iterator[RustItem]:
        for item in self.items:
            if item.is_test:
                yield item
            elif item.body:
                yield from item.body.tests()

    @property
    def is_cfg_test(self) -> bool:
        """Whether it has `#![cfg(test)]`."""
        return any(item.is_test and not item.header for item in self.items)


def token_tree(source: bytes) -> Node | None:
    """None if a bracket, string or comment is left open or a character is no token: such a file cannot compile."""
    known = UNKNOWN_TO_GRAMMAR.sub(lambda found: b" " * len(found[0]), source)
    root = parse("rust", MACRO_START + known + b"\n}")
    if root.has_error or root.child_count != 1:
        logger.debug("A Rust file of %d bytes does not parse", len(source))
        return None
    return root.children[0].children[-1]


def read_items(source: bytes) -> RustScope:
    tree = token_tree(source)
    if tree is None:
        return RustScope(tail=source)
    return _read_scope(source, tree, range(len(source)))


def _span(node: Node) -> range:
    return range(node.start_byte - len(MACRO_START), node.end_byte - len(MACRO_START))


def _read_scope(source: bytes, braces: Node, span: range) -> RustScope:
    items = []
    position = span.start
    for tokens in _split_into_items(braces):
        items.append(_read_item(source, tokens, position))
        position = items[-1].span.stop
    return RustScope(tuple(items), source[position : span.stop], span)


def _split_into_items(braces: Node) -> Iterator[list[Node]]:
    """The tokens of each item, with its doc comments. A pair of brackets and all within it is one token."""
    tokens = [token for token in braces.children[1:] if not token.is_extra or token.child_by_field_name("outer")]
    item = []
    for token, following in pairwise(tokens):
        item.append(token)
        is_inner_attribute = len(item) == 3 and item[0].type == "#" and item[1].type == "!"
        if token.type == ";" or is_inner_attribute or (_is_block(token) and not _continues_item(following)):
            yield item
            item = []


def _is_block(token: Node) -> bool:
    return token.type == "token_tree" and token.children[0].type == "{"


def _continues_item(token: Node) -> bool:
    """Whether a token after a block belongs to the same item, as in `const A: u8 = if B { 1 } else { 2 };`."""
    if token.is_extra or token.type in ("#", "::", "}"):
        return False
    word = text_of(token).removeprefix("r#")
    return word in ("else", "as") or not word.isidentifier()


def _read_item(source: bytes, tokens: list[Node], previous_end: int) -> RustItem:
    comments = source[previous_end : _span(tokens[0]).start].rstrip()
    span = range(previous_end + len(comments), _span(tokens[-1]).stop)
    attributes, code = _split_off_attributes(tokens)
    block = code.pop() if code and _is_block(code[-1]) else None
    header = tuple(" ".join(text_of(token).split()) for token in code)
    names = frozenset(name for attribute in attributes for name in _path(attribute))
    is_test = bool(names & TEST_ATTRIBUTES) or any(map(_is_cfg_test, attributes))

    body = None
    if block and not is_test and _holds_items(header):
        body = _read_scope(source, block, _span(block)[1:-1])
        is_test = body.is_cfg_test or (header[-1] == "!" and _is_test_macro(block, body))
    return RustItem(comments, source[span.start : span.stop], span, header, names, is_test, None if is_test else body)


def _split_off_attributes(tokens: list[Node]) -> tuple[list[Node], list[Node]]:
    """The brackets of an item's attributes, and the code after them."""
    code = [token for token in tokens if not token.is_extra]
    attributes = []
    while code and code[0].type in ("#", "!"):
        del code[0]
        if code and code[0].type == "token_tree":
            attributes.append(code.pop(0))
    return attributes, code


def _holds_items(header: tuple[str, ...]) -> bool:
    """Whether it is the header of a module, an inherent impl or a macro call."""
    match header:
        case (*_, "mod", _):
            return True
        case ("impl", *rest):
            return "for" not in rest
        case (*path, "!"):
            return "fn" not in path
    return False


def _is_test_macro(block: Node, body: RustScope) -> bool:
    """Whether a macro call writes tests. One that holds `pub` or `#[cfg(test)]` items wraps source instead."""
    for item in body.items:
        if "pub" in item.header or (item.is_test and not item.is_test_function):
            return False
    attributes = (token.next_sibling for token in walk(block) if token.type == "#")
    return any(attribute and TEST_ATTRIBUTES.intersection(_path(attribute)) for attribute in attributes)


def _path(attribute: Node) -> list[str]:
    """`tokio` and `test` for `[tokio::test(start_paused = true)]`."""
    words = (text_of(token) for token in attribute.children[1:] if token.type != "::")
    return list(takewhile(str.isidentifier, words))


def _is_cfg_test(attribute: Node) -> bool:
    """Whether it is `[cfg(test)]`, or `[cfg(all(...))]` with `test` among the conditions."""
    return _path(attribute) == ["cfg"] and _requires_test(attribute.children[2])


def _requires_test(conditions: Node) -> bool:
    for condition, following in pairwise(conditions.children):
        if text_of(condition) == "test" or (text_of(condition) == "all" and _requires_test(following)):
            return True
    return False
