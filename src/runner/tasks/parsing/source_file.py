"""Tells code from comments and strings, closely enough for an audit, in the languages that ownbench tests."""

import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePosixPath

DOUBLE = r'"(?:\\.|[^"\\\n])*"'
SINGLE = r"'(?:\\.|[^'\\\n])*'"
CHARACTER = r"'(?:\\[^'\n]{0,8}'?|[^'\\\n])'"
TRIPLE = r'"""(?:\\.|[^\\])*?"""' + r"|'''(?:\\.|[^\\])*?'''"
SLASHES = r"//[^\n]*|/\*.*?\*/"
REGEX_LITERAL = r"(?<=[(,=] )/(?![/*])(?:\\.|[^/\\\n])+/|(?<=\()/(?![/*])(?:\\.|[^/\\\n])+/"
# A language's (comments, strings). A Python string that starts a line after a colon or a blank line is a docstring.
SYNTAX = {
    "python": (rf"#[^\n]*|(?:\A|(?<=:\n)|(?<=\n\n))[ \t]*[rR]?(?:{TRIPLE})", f"{TRIPLE}|{DOUBLE}|{SINGLE}"),
    "javascript": (SLASHES, rf"{DOUBLE}|{SINGLE}|`(?:\\.|[^`\\])*`|{REGEX_LITERAL}"),
    "go": (SLASHES, f"{DOUBLE}|{CHARACTER}|`[^`]*`"),
    "rust": (SLASHES, rf'(?<=r#)".*?"(?=#)|"(?:\\.|[^"\\])*"|{CHARACTER}'),
    "java": (SLASHES, f"{TRIPLE}|{DOUBLE}|{CHARACTER}"),
    "script": (r"(?<!\S)#[^\n]*", f"{DOUBLE}|{SINGLE}"),
}
SUFFIXES = {
    "python": ".py .pyi .pyx",
    "javascript": ".js .jsx .mjs .cjs .ts .tsx .mts .cts .vue .svelte .php",
    "go": ".go",
    "rust": ".rs",
    "java": ".java .kt .scala .groovy .cs .c .h .cc .cpp .hpp .swift",
    "script": ".rb .sh .ex .exs",
}
LANGUAGES = {suffix: language for language, suffixes in SUFFIXES.items() for suffix in suffixes.split()}
BRACKET = re.compile(r"[()\[\]{}]")
WORD = re.compile(r"[^\W\d]\w*")


def blank(text: str) -> str:
    return "\n".join(" " * len(line) for line in text.split("\n"))


def words(text: str) -> set[str]:
    return set(WORD.findall(text))


def is_compound(name: str) -> bool:
    """Whether a word can only be an identifier, like `max_size`, `maxSize` or `_size`."""
    return bool(re.search(r"_[^\W_]|[a-z][A-Z]", name))


def closing(skeleton: str, opening: int) -> int:
    """The offset just past the bracket that closes the one at `opening`."""
    depth = 0
    for bracket in BRACKET.finditer(skeleton, opening):
        depth += 1 if bracket[0] in "([{" else -1
        if not depth:
            return bracket.end()
    return len(skeleton)


def items(skeleton: str, opening: int) -> list[str]:
    """The arguments or parameters in the brackets that open there, without what nested brackets hold."""
    inside = skeleton[opening + 1 : closing(skeleton, opening) - 1]
    while (flatter := re.sub(r"[(\[{][^()\[\]{}]*[)\]}]", "_", inside)) != inside:
        inside = flatter
    return [item.strip() for item in inside.split(",") if item.strip()]


@dataclass(frozen=True)
class Source:
    """A file's text. `code` and `skeleton` keep every offset and line number."""

    path: str
    text: str

    @property
    def language(self) -> str | None:
        return LANGUAGES.get(PurePosixPath(self.path).suffix)

    @cached_property
    def _pieces(self) -> list[re.Match[str]]:
        if not self.language:
            return []
        comments, strings = SYNTAX[self.language]
        return list(re.finditer(f"(?P<comment>{comments})|(?P<string>{strings})", self.text, re.DOTALL))

    @cached_property
    def code(self) -> str:
        """Without comments and docstrings."""
        return self._without([piece.span() for piece in self._pieces if piece["comment"]])

    @cached_property
    def skeleton(self) -> str:
        """Without the insides of strings either."""
        return self._without([p.span() if p["comment"] else (p.start() + 1, p.end() - 1) for p in self._pieces])

    @cached_property
    def strings(self) -> list[tuple[range, str]]:
        """Each string's lines, counted from 0, and what stands between its quotes."""
        found, line, offset = [], 0, 0
        for piece in self._pieces:
            if literal := piece["string"]:
                line += self.text.count("\n", offset, piece.start())
                offset = piece.start()
                found.append((range(line, line + literal.count("\n") + 1), literal.strip(literal[0])))
        return found

    def _without(self, spans: list[tuple[int, int]]) -> str:
        parts: list[str] = []
        offset = 0
        for start, end in spans:
            parts += (self.text[offset:start], blank(self.text[start:end]))
            offset = end
        return "".join(parts) + self.text[offset:]
