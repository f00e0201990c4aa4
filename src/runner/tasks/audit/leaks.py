"""Finds the fix in a statement, and cuts it: its lines, patches of its files, its hash and links to it."""

import re
from collections.abc import Sequence
from functools import cached_property
from itertools import groupby

from runner.tasks.audit.names import NeededName
from runner.tasks.parsing.fix import Fix

CUT = "[…]"
NGRAM = 5  # tokens in a row that make a quotation rather than a coincidence
OPERATORS = frozenset("()[]{}=<>+*/%&|!")
TOKEN = re.compile(r"\w+|[^\w\s]")
WORD_CHARACTER = re.compile(r"\w")
LINE_MARKER = re.compile(r"^\s*(?:[-+*>]+ ?)?")  # of a patch, a list or a quotation
INLINE_CODE = re.compile(r"(?<!`)`++([^`]+)`+")
FENCED = re.compile(r"(?ms)^[ \t]*(?:```|~~~|\{code\b|\{noformat).*?(?:^[ \t]*(?:```|~~~|\{code\}|\{noformat\})|\Z)")
BARE_PATCH = re.compile(
    r"(?m)^(?:diff --git .*\n(?:\w.*\n){0,4}?)?--- .*\n\+\+\+ .*\n@@.*(?:\n[-+@ \\].*|\n(?=\n[-+@ ]))*"
)
CHANGE_ADDRESS = r"https?://[^\s)>\]]*/(?:pulls?|pull-requests|pullrequest|merge_requests|commits?|compare)/[^\s)>\]]*"
LINK_TO_CHANGE = re.compile(rf"\[[^\]\n]{{0,200}}\]\({CHANGE_ADDRESS}\)|<?{CHANGE_ADDRESS}(?<![.,])>?")
HASH = re.compile(r"\b[0-9a-f]{7,64}\b")

Tokens = tuple[str, ...]


class LeakFilter:
    """Finds and cuts quotations of a fix. Code that the snapshot's files or the tests have too is no quotation."""

    def __init__(self, fix: Fix, needed: Sequence[NeededName]) -> None:
        self.fix = fix
        self._added_ngrams: set[Tokens] = set()
        self._giveaways: set[Tokens] = set()
        for edit in fix.sources:
            stated = {number for name in needed if name.path == edit.path for number in name.lines}
            code = edit.after.code.split("\n")
            skeleton = edit.after.skeleton.split("\n")
            for hunk in edit.hunks:
                numbers = [number for number in hunk.added if number not in stated]
                self._added_ngrams.update(_ngrams(_tokens("\n".join(code[number] for number in numbers))))
                for number in numbers:
                    self._giveaways |= _giveaways(code[number], skeleton[number], edit.after.language is not None)

    def found_in(self, statement: str) -> bool:
        return self._without_code(statement) != statement

    def cut(self, statement: str, pull_requests: Sequence[str] = ()) -> str:
        statement = LINK_TO_CHANGE.sub(CUT, self._without_code(statement))
        for reference in pull_requests:
            statement = re.sub(rf"(?<![\w\"'`]){re.escape(reference)}\b", CUT, statement)
        commits = self._commits(HASH.findall(statement))
        return HASH.sub(lambda found: CUT if found[0] in commits else found[0], statement)

    def _commits(self, names: Sequence[str]) -> set[str]:
        """Any commit of the repository: the agent has no history, and the fix's branch had hashes of its own."""
        if not names:
            return set()
        kinds = self.fix.store.text("cat-file", "--batch-check=%(objecttype)", stdin="\n".join(names).encode())
        own = self.fix.files.commit or ""
        pairs = zip(names, kinds.split("\n"), strict=True)
        return {name for name, kind in pairs if kind == "commit" or own.startswith(name)}

    def _without_code(self, statement: str) -> str:
        statement = BARE_PATCH.sub(self._cut_block, FENCED.sub(self._cut_block, statement))
        return "\n".join(self._cut_line(line) for line in statement.split("\n"))

    def _cut_block(self, block: re.Match[str]) -> str:
        """A block goes whole if a third of it is the fix, or if it patches the fix's code: that is someone's answer."""
        lines = [line for line in block[0].split("\n") if WORD_CHARACTER.search(line) and not FENCED.match(line)]
        quoted = sum(self._cut_line(line) != line for line in lines)
        if (quoted and quoted * 3 >= len(lines)) or self._patches_source(block[0].split("\n")):
            return CUT
        return block[0]

    def _patches_source(self, lines: list[str]) -> bool:
        if not any(line.startswith("+") and not line.startswith("+++") for line in lines):
            return False
        headers = [line for line in lines if line.startswith("+++ ")]
        removed = [line for line in lines if line.startswith("-") and not line.startswith("---")]
        old_code = [line[1:].strip() for line in removed if WORD_CHARACTER.search(line) and len(_tokens(line)) > 3]
        return any(
            any(edit.path in header for header in headers) or any(code in edit.before.code for code in old_code)
            for edit in self.fix.sources
        )

    def _cut_line(self, line: str) -> str:
        if self._gives_away(_tokens(LINE_MARKER.sub("", line))):
            return CUT
        line = INLINE_CODE.sub(self._cut_inline_code, line)
        places = list(TOKEN.finditer(line))
        ngrams = _ngrams(_tokens(line))
        groups = groupby(range(len(ngrams)), lambda index: ngrams[index] in self._added_ngrams)
        stretches = [list(indexes) for is_added, indexes in groups if is_added]
        for stretch in reversed(stretches):
            if any(self._gives_away(ngrams[index]) for index in stretch):
                first, last = places[stretch[0]], places[stretch[-1] + NGRAM - 1]
                line = line[: first.start()] + CUT + line[last.end() :]
        return line

    def _cut_inline_code(self, span: re.Match[str]) -> str:
        tokens = _tokens(span[1])
        return CUT if any(map(self._gives_away, [tokens, *_ngrams(tokens)])) else span[0]

    def _gives_away(self, tokens: Tokens) -> bool:
        return tokens in self._giveaways and f" {' '.join(tokens)} " not in self._known_tokens

    @cached_property
    def _known_tokens(self) -> str:
        texts = [*(edit.before.text for edit in self.fix.sources), *(edit.after.text for edit in self.fix.tests)]
        tokens = _tokens("\n".join(texts))
        return f" {' '.join(tokens)} "


def _tokens(text: str) -> Tokens:
    return tuple(TOKEN.findall(text.replace("'", '"')))


def _ngrams(tokens: Tokens) -> list[Tokens]:
    return [tokens[start : start + NGRAM] for start in range(len(tokens) - NGRAM + 1)]


def _giveaways(code: str, skeleton: str, is_code: bool) -> set[Tokens]:
    """An added line and its n-grams, where they are code: the words of a message may well be stated."""
    tokens = _tokens(code)
    parts = set()
    if is_code:
        is_operator = [token[0] in OPERATORS and skeleton[token.start()] != " " for token in TOKEN.finditer(code)]
        parts = {ngram for start, ngram in enumerate(_ngrams(tokens)) if any(is_operator[start : start + NGRAM])}
    if len(_tokens(skeleton)) >= 3 and WORD_CHARACTER.search(skeleton):
        parts.add(tokens)
    return {part for part in parts if sum(bool(WORD_CHARACTER.match(token)) for token in part) >= 2}
