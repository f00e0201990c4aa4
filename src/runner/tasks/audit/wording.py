"""Finds messages that the tests demand word for word and that nothing the agent can see gives."""

import re
from collections.abc import Iterable

from runner.tasks.parsing.fix import Fix

PLACEHOLDER = r"\$?\{[^{}]*\}|%[-+#\d.]*[a-z]|\\[nrt]|\.[*+]"
MOST_PHRASES = 50

Phrase = tuple[str, ...]


def unstated_wording(statement: str, fix: Fix) -> list[str]:
    written = _phrases(text for edit in fix.sources for text in edit.added_strings())
    expected = _phrases(
        text
        for edit in fix.tests
        for text in (edit.added_strings() if edit.after.language else edit.added(edit.after.text))
    )
    # A test may hold the whole message, or match a part of it.
    shared = {*_inside(written, expected), *_inside(expected, written)}
    given = _spoken("\n".join([statement, *(edit.before.text for edit in fix.sources)]))
    unstated = sorted(shared - set(_inside(shared, [given])), key=lambda phrase: (-len(phrase), phrase))
    return [" ".join(phrase) for phrase in unstated[:MOST_PHRASES] if not _in_snapshot(phrase, fix)]


def _spoken(text: str) -> Phrase:
    return tuple(re.findall(r"[^\W\d_]+", text.lower()))


def _phrases(texts: Iterable[str]) -> set[Phrase]:
    pieces = (piece.strip() for text in texts for piece in re.split(PLACEHOLDER, text))
    phrases = (_spoken(piece) for piece in pieces if " " in piece)
    return {phrase for phrase in phrases if sum(len(word) > 2 for word in phrase) >= 2}


def _inside(phrases: Iterable[Phrase], others: Iterable[Phrase]) -> list[Phrase]:
    text = "\n".join(f" {' '.join(other)} " for other in others)
    return [phrase for phrase in phrases if f" {' '.join(phrase)} " in text]


def _in_snapshot(phrase: Phrase, fix: Fix) -> bool:
    search = ("grep", "-I", "-i", "-l", "-E", "-e", "[^a-z]+".join(phrase[:40]), fix.files.snapshot)
    return bool(fix.store.git(*search, allow=1))
