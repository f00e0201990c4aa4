"""Finds messages that the tests demand word for word and that nothing the agent can see gives."""

import re
from collections.abc import Iterable

from runner.tasks.parsing.fix import Fix

PLACEHOLDER = re.compile(r"\$?\{[^{}]*\}|%[-+#\d.]*[a-z]|\\[nrt]|\.[*+]")
LETTERS = re.compile(r"[^\W\d_]+")
MOST_PHRASES = 50
MOST_WORDS_SEARCHED = 40


def unstated_wording(statement: str, fix: Fix) -> list[str]:
    """The phrases, longest first, in lower case and without punctuation."""
    written = _phrases(text for edit in fix.sources for text in edit.added_strings)
    expected = set()
    for edit in fix.tests:
        # Any line of a file that is not code may be expected output.
        expected |= _phrases(edit.added_strings if edit.after.language else edit.added(edit.after.text))
    # A test may hold the whole message, or match a part of it.
    shared = _found_in(written, expected) | _found_in(expected, written)
    if not shared:
        return []
    given = _only_words("\n".join([statement, *(edit.before.text for edit in fix.sources)]))
    unstated = sorted(shared - _found_in(shared, [given]), key=lambda phrase: (-len(phrase.split()), phrase))
    return [phrase for phrase in unstated[:MOST_PHRASES] if not _in_snapshot(phrase, fix)]


def _only_words(text: str) -> str:
    return " ".join(LETTERS.findall(text.lower()))


def _phrases(texts: Iterable[str]) -> set[str]:
    """The stretches between placeholders that have at least two real words."""
    pieces = (piece.strip() for text in texts for piece in PLACEHOLDER.split(text))
    phrases = (_only_words(piece) for piece in pieces if " " in piece)
    return {phrase for phrase in phrases if sum(len(word) > 2 for word in phrase.split()) >= 2}


def _found_in(phrases: Iterable[str], others: Iterable[str]) -> set[str]:
    text = "\n".join(f" {other} " for other in others)
    return {phrase for phrase in phrases if f" {phrase} " in text}


def _in_snapshot(phrase: str, fix: Fix) -> bool:
    pattern = "[^a-z]+".join(phrase.split()[:MOST_WORDS_SEARCHED])
    return bool(fix.store.git("grep", "-I", "-i", "-l", "-E", "-e", pattern, fix.files.snapshot, allow=1))
