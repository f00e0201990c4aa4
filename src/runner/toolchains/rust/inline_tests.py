"""Tells the tests in a Rust file from the rest, and moves them from one version of the file to another."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

NOT_CODE = re.compile(r"""//[^\n]*|/\*|(?<!\w)[bc]?r(#*)".*?"\1|"(?:\\.|[^"\\])*"|'(?:\\.[^']{0,8}|[^'\\])\'""", re.S)
COMMENT_EDGE = re.compile(r"/\*|\*/")
BRACKET = re.compile(r"[][(){};]")
ATTRIBUTE = re.compile(r"\s*#\s*(!?)\s*(?=\[)")
CODE = re.compile(r"\S")
VISIBILITY = r"(?:pub\b\s*(?:\([^)]*\))?\s*)?"
ENDS_AT_SEMICOLON = re.compile(rf"{VISIBILITY}(use|static|type|const(?!\s+(fn|unsafe|async|extern)\b))\b")
CONTAINER = re.compile(rf"{VISIBILITY}mod\b|impl\b(?!.*\bfor\b)")
TEST_FUNCTION = re.compile(r"#\s*\[\s*(\w+::)*(test|test_case|rstest|bench|quickcheck|wasm_bindgen_test)\b")
TEST_ONLY = re.compile(r"#!?\[cfg\((test|all\((\w+(=|\([^()]*\))?,)*test(,.*)?\)),?\)\]")
DOC_LINES = re.compile(r"\s*(?:^[ \t]*///[^\n]*\n)*[ \t]*\Z", re.M)


@dataclass(frozen=True)
class Item:
    """Its text is `lead + text`. A module or impl block also has `opening`, and its own items."""

    lead: str  # comments since the last item
    text: str  # from the blank lines and doc comments before it
    name: str  # what stands between its attributes and its body
    attributes: tuple[str, ...]
    is_test: bool
    opening: str = ""
    inner: "Block | None" = None


@dataclass(frozen=True)
class Block:
    items: tuple[Item, ...] = ()
    tail: str = ""

    def tests(self) -> Iterator[Item]:
        for item in self.items:
            if item.is_test:
                yield item
            elif item.inner:
                yield from item.inner.tests()

    @property
    def is_all_tests(self) -> bool:
        """Whether it is the file of a test module: its tests stand at the top level, and it offers nothing."""
        attributes = [attribute for item in self.items for attribute in item.attributes]
        if any(attribute.startswith("#!") and TEST_ONLY.fullmatch(attribute) for attribute in attributes):
            return True
        offers = any(
            re.match(r"pub\b|(unsafe )?impl\b|macro_rules|mod\b|(async )?fn main\b", item.name)
            for item in self.items
            if not item.is_test
        )
        return not offers and any(TEST_FUNCTION.match(attribute) for attribute in attributes)


def _code_only(text: str) -> str:
    """The same text, with blanks for comments and literals."""
    pieces, position = [], 0
    while found := NOT_CODE.search(text, position):
        end, depth = found.end(), int(found[0] == "/*")
        while depth:
            edge = COMMENT_EDGE.search(text, end)
            end, depth = (edge.end(), depth + (1 if edge[0] == "/*" else -1)) if edge else (len(text), 0)
        pieces += [text[position : found.start()], " " * (end - found.start())]
        position = end
    return "".join([*pieces, text[position:]])


def _end_of(code: str, start: int, stop: int, closers: str) -> tuple[int, int]:
    """Where an item's last pair of brackets opens, and where the item ends."""
    depth, opened = 0, start
    for found in BRACKET.finditer(code, start, stop):
        if found[0] in "([{":
            opened = opened if depth else found.start()
            depth += 1
        elif found[0] != ";":
            depth -= 1
        if depth <= 0 and found[0] in closers:
            return opened, found.end()
    return opened, stop


def _block(text: str, code: str, position: int, stop: int) -> Block:
    items = []
    while first := CODE.search(code, position, stop):
        attributes: list[str] = []
        start = first.start()
        while (found := ATTRIBUTE.match(code, start, stop)) and not (attributes and attributes[0][:2] == "#!"):
            end = _end_of(code, found.end(), stop, "]")[1]
            attributes.append("".join(code[start:end].split()))
            start = end
        opened, end, name = start, start, ""
        if not (attributes and attributes[0][:2] == "#!") and (word := CODE.search(code, start, stop)):
            opened, end = _end_of(
                code, word.start(), stop, ";" if ENDS_AT_SEMICOLON.match(code, word.start()) else ";}"
            )
            name = " ".join(code[word.start() : opened if code[end - 1] == "}" else end].split())
        is_test = any(TEST_ONLY.fullmatch(each) or TEST_FUNCTION.match(each) for each in attributes)
        is_test |= name.endswith("!") and bool(TEST_FUNCTION.search(code, opened, end))
        docs = DOC_LINES.search(text[position : first.start()])
        own = position + docs.start() if docs else first.start()
        nested = not is_test and code[end - 1] == "}" and CONTAINER.match(name)
        opening, inner = (text[own : opened + 1], _block(text, code, opened + 1, end - 1)) if nested else ("", None)
        items.append(Item(text[position:own], text[own:end], name, tuple(attributes), is_test, opening, inner))
        position = end
    return Block(tuple(items), text[position:stop])


def parse(content: bytes) -> Block:
    text = content.decode("utf-8-sig", errors="surrogateescape")
    return _block(text, _code_only(text), 0, len(text))


def _take(items: list[Item], like: Item) -> Item | None:
    found = next((item for item in items if (item.name, item.is_test) == (like.name, like.is_test)), None)
    if found:
        items.remove(found)
    return found


def _graft(attempt: Block, merged: Block) -> str:
    wanted = [item for item in merged.items if item.is_test or item.inner]
    pieces = []
    for item in attempt.items:
        twin = _take(wanted, item)
        if item.inner:
            pieces += [item.lead, f"{item.opening}{_graft(item.inner, (twin and twin.inner) or Block())}}}"]
        elif item.is_test:
            pieces += [item.lead, _on_its_own_line(twin.text) if twin else "\n" if item.lead else ""]
        else:
            pieces += [item.lead, item.text]
    # A macro has to be defined before the modules that use it, yet after the file's own attributes.
    top = 2 * next((place for place, item in enumerate(attempt.items) if item.name), len(attempt.items)) + 1
    for item in wanted:
        if item.inner and any(item.inner.tests()):
            pieces.append(f"{item.opening}{_graft(Block(), item.inner)}\n}}")
        elif item.is_test and (item.name.startswith("macro_rules") or "#[macro_use]" in item.attributes):
            pieces.insert(top, _on_its_own_line(item.text))
            top += 1
        elif item.is_test:
            pieces.append(_on_its_own_line(item.text))
    return "".join(pieces) + attempt.tail


def _on_its_own_line(text: str) -> str:
    return text if "\n" in text[: len(text) - len(text.lstrip())] else f"\n{text}"


def _texts(block: Block) -> list[str]:
    return [test.text.strip() for test in block.tests()]


def with_tests_of(attempt: bytes | None, merged: bytes | None) -> bytes | None:
    """The attempt's file with the merged file's tests. Tests have no place in a file that the attempt lacks."""
    ours, theirs = parse(attempt or b""), parse(merged or b"")
    if theirs.is_all_tests or (ours.is_all_tests and merged is None):
        return merged
    if attempt is None or _texts(ours) == _texts(theirs):
        return attempt
    return _graft(ours, theirs).encode(errors="surrogateescape")
