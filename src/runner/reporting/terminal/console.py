"""The terminal, and the one way that text from repositories and models reaches it."""

import re

from rich.console import Console
from rich.text import Text

# Control characters but tab and newline, those that reorder text, and bytes that were never text.
_ACTIVE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")

console = Console(markup=False, emoji=False, highlight=False)


def inert(text: str) -> str:
    """Spells out each character that a terminal or a page would act on."""
    return _ACTIVE.sub(lambda match: ascii(match[0])[1:-1], text.replace("\r\n", "\n"))


def plain(text: str, style: str = "") -> Text:
    return Text(inert(text), style=style)
