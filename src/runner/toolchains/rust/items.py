"""Splits a Rust file into its items, and says which of them are test code."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise, takewhile

from tree_sitter import Node

from runner.toolchains.compiled import tokens
from runner.toolchains.syntax import parse, text_of

TEST_ATTRIBUTES = {"test", "test_case", "rstest", "bench", "quickcheck", "wasm_bindgen_test"}
COMMENTS = ("line_comment", "block_comment", "shebang")
ATTRIBUTES = ("attribute_item", "inner_attribute_item")
HOLDERS_OF_ITEMS = ("source_file", "mod_item", "impl_item", "macro_invocation")
DEPTH_CHANGE = {"(": 1, "[": 1, "{": 1, ")": -1, "]": -1, "}": -1}


@dataclass(frozen=True)
class RustItem:
    """A function, module, import or the like, or an inner attribute."""

    comments: bytes  # between the previous item and this one
    text: bytes  # from the blank lines before its doc comments and attributes
    span: range  # where `text` is in the file
    header: tuple[str, ...]  # the tokens between its attributes and its body; an inner attribute has none
    attributes: tuple[str, ...]  # their names
    is_test: bool
    body: "RustScope | None"  # of a module, an inherent impl or a macro call, unless it is test code as a whole

    @property
    def is_used_from_outside(self) -> bool:
        if self.is_test or not self.header:
            return False
        if self.header[0] in ("pub", "impl", "mod", "macro_rules!"):
            return True
        return self.header[:2] == ("unsafe", "impl") or ("fn", "main") in pairwise(self.header)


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
        """Whether it starts with `#![cfg(test)]`."""
        return any(item.is_test and not item.header for item in self.items)

    @property
    def is_used_from_outside(self) -> bool:
        return any(item.is_used_from_outside for item in self.items)


def read_items(source: bytes) -> RustScope:
    return _read_scope(source, range(len(source)))


def _read_scope(source: bytes, span: range) -> RustScope:
    # Rust allows a NUL in a comment, but tree-sitter would read what follows it as code.
    root = parse("rust", source[span.start : span.stop].replace(b"\0", b" "))
    items = []
    position = span.start
    for nodes in _split_into_items(root):
        items.append(_read_item(source, nodes, span.start, position))
        position = items[-1].span.stop
    return RustScope(tuple(items), source[position : span.stop], span)


def _sound_nodes(root: Node) -> Iterator[Node]:
    """The file as a row of nodes. One that has an error is given in pieces, as its extent is only a guess."""
    pending = [root]
    while pending:
        node = pending.pop()
        if node.children and (node.has_error or node.type in HOLDERS_OF_ITEMS):
            pending.extend(reversed(node.children))
        elif node.text:
            yield node


def _split_into_items(root: Node) -> Iterator[list[Node]]:
    """The nodes of each item that are outside brackets, or are its outermost brackets.

    Items end where their brackets do, so syntax that is newer than the grammar stays within its own item.
    """
    code = [node for node in _sound_nodes(root) if node.type not in COMMENTS or node.child_by_field_name("outer")]
    item: list[Node] = []
    depth = 0
    for node, following in pairwise([*code, root]):
        depth_before = depth
        depth = max(0, depth + DEPTH_CHANGE.get(node.type, 0))
        if depth_before == 0 or depth == 0:
            item.append(node)
        if depth > 0 or node.type in COMMENTS or following.type in (";", "empty_statement"):
            continue
        if node.type == "inner_attribute_item" or text_of(node).endswith((";", "}")):
            yield item
            item = []


def _read_item(source: bytes, nodes: list[Node], offset: int, previous_end: int) -> RustItem:
    """The nodes count their bytes from `offset`."""
    comments = source[previous_end : offset + nodes[0].start_byte].rstrip()
    span = range(previous_end + len(comments), offset + nodes[-1].end_byte)
    attributes = [node for node in nodes if node.type in ATTRIBUTES]
    code = [node for node in nodes if node.type not in (*ATTRIBUTES, *COMMENTS)]
    header = _header(code)
    is_test = any(_is_cfg_test(attribute) or _has_test_attribute(attribute) for attribute in attributes)

    body = None
    braces = [node for node in code if text_of(node).startswith("{")]
    is_macro_call = header[-1:] == ("!",)
    if braces and not is_test and (is_macro_call or _is_module_or_inherent_impl(code)):
        body = _read_scope(source, range(offset + braces[-1].start_byte + 1, span.stop - 1))
        is_test = body.is_cfg_test
        if is_macro_call and not body.is_used_from_outside:
            is_test = _has_test_attribute(parse("rust", source[span.start : span.stop]))
    names = tuple(name for attribute in attributes for name in _path(list(tokens(attribute))[2:]))
    return RustItem(comments, source[span.start : span.stop], span, header, names, is_test, None if is_test else body)


def _header(code: list[Node]) -> tuple[str, ...]:
    if code and text_of(code[-1]).endswith("}"):
        return tuple(takewhile(lambda token: token != "{", tokens(*code)))
    return tuple(tokens(*code))


def _is_module_or_inherent_impl(code: list[Node]) -> bool:
    kinds = [node.type for node in code if node.type != "visibility_modifier"]
    return kinds[0] == "mod" or (kinds[0] == "impl" and "for" not in kinds)


def _path(words: Iterable[str]) -> list[str]:
    """The names in the path that the tokens start with."""
    return list(takewhile(str.isidentifier, (word for word in words if word != "::")))


def _has_test_attribute(node: Node) -> bool:
    """It goes by tokens, as the inside of a macro call has no other structure."""
    words = tokens(node)
    return any(pair == ("#", "[") and TEST_ATTRIBUTES.intersection(_path(words)) for pair in pairwise(words))


def _is_cfg_test(attribute: Node) -> bool:
    """Whether it is `cfg(test)`, or `cfg(all(...))` with `test` among the conditions."""
    [content] = [child for child in attribute.children if child.type == "attribute"]
    conditions = content.child_by_field_name("arguments")
    return text_of(content.child(0)) == "cfg" and conditions is not None and _requires_test(conditions)


def _requires_test(conditions: Node) -> bool:
    for condition, following in pairwise(conditions.children):
        if text_of(condition) == "test" or (text_of(condition) == "all" and _requires_test(following)):
            return True
    return False
