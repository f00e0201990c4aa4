"""Overrides as people type them."""

import re
from collections.abc import Iterator, Sequence
from difflib import get_close_matches
from typing import Any

from runner.errors import SetupError

CLOSERS = {"[": "]", "{": "}"}


def did_you_mean(word: str, known: Sequence[str]) -> str:
    close = get_close_matches(word, known, n=1, cutoff=0.7)
    return f" Did you mean {close[0]}?" if close else ""


def unquote(text: str) -> str:
    quoted = len(text) > 1 and text[0] == text[-1] and text[0] in "'\"" and text[0] not in text[1:-1]
    return text[1:-1] if quoted else text


def split_commas(text: str) -> list[str]:
    """At the commas that are in no brackets and no quotes."""
    return [part.strip() for part in _parts(text)]


def _parts(text: str) -> Iterator[str]:
    depth, start = 0, 0
    for token in re.finditer(r"""(?:^|(?<=[\[{,:\s]))(?:'[^']*'|"[^"]*")|[\[\]{},]""", text):
        depth += (token[0] in CLOSERS) - (token[0] in CLOSERS.values())
        if token[0] == "," and not depth:
            yield text[start : token.start()]
            start = token.end()
    yield text[start:]


def structure(text: str) -> Any:
    """`[a,b]` and `{key:value}`, nested at will, with every value kept as text."""
    if not text or CLOSERS.get(text[0]) != text[-1]:
        return unquote(text)
    items = list(filter(None, split_commas(text[1:-1])))
    if text[0] == "[":
        return [structure(item) for item in items]
    pairs = [re.fullmatch(r"""('[^']*'|"[^"]*"|[^:=]+)\s*[:=]\s*(.*)""", item, re.S) for item in items]
    if not all(pairs):
        raise SetupError(f"{text} should look like {{key:value,key:value}}.")
    return {unquote(pair[1].strip()): structure(pair[2]) for pair in pairs if pair}
