"""Keeps text from repositories and models from acting on whatever shows it."""

import re

# Control characters but tab and newline, those that reorder text, and bytes that were never text.
_CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_MARKDOWN_SYNTAX = re.compile(r"[\\`*_\[\]<>|&~$]")
# Forges turn mentions, issue numbers and addresses into links even when escaped; a zero-width space stops them.
_INSIDE_AUTOLINK = re.compile(r"(?<=@)|(?<=[#!])(?=\d)|(?<=:)(?=//)|(?<=www)(?=\.)", re.IGNORECASE)


def escape_controls(text: str) -> str:
    """Spell out each character that a terminal or a page would act on, as Python would in a string."""
    return _CONTROL_CHARACTER.sub(lambda match: ascii(match[0]).strip("'"), text.replace("\r\n", "\n"))


def escape_markdown(value: object) -> str:
    """The value as one line of literal text."""
    line = " ".join(escape_controls(str(value)).split())
    return _INSIDE_AUTOLINK.sub("\u200b", _MARKDOWN_SYNTAX.sub(r"\\\g<0>", line))
