"""A file's text, with its code told from its comments, strings and imports."""

import re
from bisect import bisect_right
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from pathlib import PurePosixPath
from typing import NamedTuple

from tree_sitter import Node

from runner.tasks.parsing.languages import LANGUAGES, Language
from runner.toolchains import syntax

COMMENTS = {"comment", "line_comment", "block_comment"}
STRINGS = {
    *("string", "string_literal", "interpreted_string_literal", "raw_string_literal"),
    *("template_string", "template_literal_type", "regex", "char_literal", "character_literal", "rune_literal"),
}
IMPORTS = {
    *("import_statement", "import_from_statement", "future_import_statement"),
    *("import_declaration", "use_declaration"),
}
QUOTED = re.compile(r"([\"'`/]).*\1", re.DOTALL)
NOT_ASCII = re.compile(r"[^\x00-\x7f]")
AROUND_SCRIPTS = re.compile(r"(?:\A|</script>).*?(?:<script\b[^>]*>|\Z)", re.DOTALL)
IMPORT_LINE = re.compile(r"\s*(?:import|use) ")
WORD = re.compile(r"[^\W\d]\w*")
WORD_JOINT = re.compile(r"_[^\W_]|[a-z][A-Z]")


def words(text: str) -> set[str]:
    return set(WORD.findall(text))


def is_compound(name: str) -> bool:
    """Whether a word can only be an identifier, like `max_size`, `maxSize` or `_size`."""
    return bool(WORD_JOINT.search(name))


def blanked(text: str, spans: Iterable[range]) -> str:
    """The text with spaces in place of some spans, given in order. Offsets and line numbers hold."""
    pieces = []
    offset = 0
    for span in spans:
        pieces.append(text[offset : span.start])
        pieces.append("\n".join(" " * len(line) for line in text[span.start : span.stop].split("\n")))
        offset = span.stop
    return "".join(pieces) + text[offset:]


def parser_input(text: str) -> bytes:
    """One byte for each character, so that a syntax tree's offsets are offsets in the text."""
    return NOT_ASCII.sub("x", text).encode()


class NonCode(NamedTuple):
    """Where a file's comments and string literals are. A string's span runs from quote to quote."""

    comments: list[range]
    strings: list[range]


@dataclass(frozen=True)
class SourceFile:
    """One version of a file. Its views keep every offset, and lines are counted from 0."""

    path: str
    text: str

    @cached_property
    def language(self) -> Language | None:
        return LANGUAGES.get(PurePosixPath(self.path).suffix)

    @property
    def family(self) -> str | None:
        return self.language.family if self.language else None

    @cached_property
    def tree(self) -> Node | None:
        """None if ownbench has no grammar for the file."""
        if not self.language or not self.language.grammar:
            return None
        text = self.text
        if self.language.in_script_tags:
            text = blanked(text, (range(*markup.span()) for markup in AROUND_SCRIPTS.finditer(text)))
        return syntax.parse(self.language.grammar, parser_input(text))

    @cached_property
    def tokens(self) -> list[Node]:
        """The tree's leaves, in order. A whole comment or string is one token."""
        found = []
        pending = [self.tree] if self.tree else []
        while pending:
            node = pending.pop()
            if not node.child_count or node.type in STRINGS or node.type in COMMENTS:
                found.append(node)
            else:
                pending += reversed(node.children)
        return found

    @cached_property
    def code(self) -> str:
        """The text without comments and docstrings."""
        return blanked(self.text, self._non_code.comments)

    @cached_property
    def skeleton(self) -> str:
        """The code without the insides of its strings."""
        return blanked(self.code, (string[1:-1] for string in self._non_code.strings))

    @cached_property
    def import_lines(self) -> set[int]:
        if not self.tree:
            return {number for number, line in enumerate(self.code.split("\n")) if IMPORT_LINE.match(line)}
        imports = (node for node in syntax.walk(self.tree) if self._is_import(node))
        return {number for node in imports for number in self.lines_of(range(*node.byte_range))}

    def strings_on(self, lines: set[int]) -> list[str]:
        """What stands between the quotes of each string that touches those lines."""
        spans = (span for span in self._non_code.strings if not lines.isdisjoint(self.lines_of(span)))
        return [self.text[span.start : span.stop].strip(self.text[span.start]) for span in spans]

    def text_of(self, node: Node) -> str:
        return self.text[node.start_byte : node.end_byte]

    def line_at(self, offset: int) -> int:
        return bisect_right(self._line_ends, offset)

    def lines_of(self, span: range) -> range:
        return range(self.line_at(span.start), self.line_at(span.stop - 1) + 1)

    def starts_line(self, offset: int) -> bool:
        return not self.skeleton[self.skeleton.rfind("\n", 0, offset) + 1 : offset].strip()

    @cached_property
    def _line_ends(self) -> list[int]:
        return list(accumulate(len(line) + 1 for line in self.text.split("\n")))

    @cached_property
    def _non_code(self) -> NonCode:
        found = NonCode([], [])
        if self.language and self.language.non_code:
            for match in self.language.non_code.finditer(self.text):
                spans = found.comments if match["comment"] else found.strings
                spans.append(range(*match.span()))
        for token in self.tokens:
            if token.type in COMMENTS or self._is_docstring(token):
                found.comments.append(range(*token.byte_range))
            elif token.type in STRINGS and (quoted := QUOTED.search(self.text, *token.byte_range)):
                found.strings.append(range(*quoted.span()))
        return found

    def _is_docstring(self, token: Node) -> bool:
        if token.type != "string" or self.family != "python" or not token.parent:
            return False
        return token.parent.type == "expression_statement" and token.parent.child_count == 1

    def _is_import(self, node: Node) -> bool:
        if node.type not in ("variable_declarator", "assignment_expression"):
            return node.type in IMPORTS
        value = node.child_by_field_name("value") or node.child_by_field_name("right")
        return value is not None and self.text.startswith("require(", value.start_byte)
