"""Finds the tests inside a Rust source file, and moves them from one version of the file to another."""

from codecs import BOM_UTF8
from collections.abc import Iterator
from itertools import pairwise

from runner.toolchains.rust.items import RustItem, RustScope, read_items, token_tree
from runner.toolchains.syntax import text_of, walk


def test_spans(source: bytes) -> list[range]:
    """The byte ranges of a file's test code, in order and not overlapping."""
    file = read_items(source)
    if file.is_cfg_test:
        return [file.span]
    return [range(test.span.stop - len(test.text.lstrip()), test.span.stop) for test in file.tests()]


def features_named(code: bytes) -> Iterator[str]:
    """Each `feature = "name"` in the code's conditions, except those in `not(...)`."""
    tree = token_tree(code)
    if tree is None:
        return
    for brackets in walk(tree):
        if brackets.type != "token_tree" or text_of(brackets.prev_sibling) == "not":
            continue
        for key, value in pairwise(brackets.named_children):
            if text_of(key) == "feature" and value.type == "string_literal":
                yield text_of(value).strip('"')


def with_tests_of(attempt: bytes | None, merged: bytes | None) -> bytes | None:
    """The attempt's file with the merged file's tests. Tests have no place in a file that the attempt lacks."""
    attempt_file = read_items((attempt or b"").removeprefix(BOM_UTF8))
    merged_file = read_items((merged or b"").removeprefix(BOM_UTF8))
    if is_all_tests(merged_file):
        return merged
    if merged is None and is_all_tests(attempt_file):
        return None
    if attempt is None or _test_texts(attempt_file) == _test_texts(merged_file):
        return attempt
    return _replace_tests(attempt_file, merged_file)


def is_all_tests(file: RustScope) -> bool:
    """Whether it is the file of a test module: its tests stand at the top level, and it offers nothing."""
    if file.is_cfg_test:
        return True
    return any(item.is_test_function for item in file.items) and not any(map(_is_used_from_outside, file.items))


def _is_used_from_outside(item: RustItem) -> bool:
    if item.is_test or not item.header:
        return False
    if item.header[0] in ("pub", "impl", "mod", "macro_rules"):
        return True
    return item.header[:2] == ("unsafe", "impl") or ("fn", "main") in pairwise(item.header)


def _test_texts(scope: RustScope) -> list[bytes]:
    return [test.text.strip() for test in scope.tests()]


def _replace_tests(attempt: RustScope, merged: RustScope) -> bytes:
    """A merged test takes the place of the attempt's test of the same name. The others are added at the end."""
    unplaced = [item for item in merged.items if item.is_test or item.body]
    texts = [_replacement(item, _pop_counterpart(unplaced, item)) for item in attempt.items]

    macros = b""
    added = b""
    for item in unplaced:
        if item.body and any(item.body.tests()):
            added += _with_body(item, _replace_tests(RustScope(), item.body) + b"\n")
        elif item.is_test and ("macro_rules" in item.header or "macro_use" in item.attributes):
            macros += _on_a_new_line(item.text)
        elif item.is_test:
            added += _on_a_new_line(item.text)

    # A macro has to be defined before the modules that use it, yet after the file's own attributes.
    result = b""
    for item, text in zip(attempt.items, texts, strict=True):
        result += item.comments
        if item.header:
            result += macros
            macros = b""
        result += text
    return result + macros + added + attempt.tail


def _pop_counterpart(candidates: list[RustItem], item: RustItem) -> RustItem | None:
    for index, candidate in enumerate(candidates):
        if candidate.header == item.header and candidate.is_test == item.is_test:
            return candidates.pop(index)
    return None


def _replacement(item: RustItem, counterpart: RustItem | None) -> bytes:
    """What stands in the place of one of the attempt's items."""
    if item.body:
        merged_body = counterpart.body if counterpart else None
        return _with_body(item, _replace_tests(item.body, merged_body or RustScope()))
    if not item.is_test:
        return item.text
    if counterpart:
        return _on_a_new_line(counterpart.text)
    return b"\n" if item.comments else b""  # or a line comment would swallow the next item


def _with_body(item: RustItem, body: bytes) -> bytes:
    assert item.body
    return item.text[: item.body.span.start - item.span.start] + body + b"}"


def _on_a_new_line(text: bytes) -> bytes:
    return text if text.lstrip(b" \t\r").startswith(b"\n") else b"\n" + text
