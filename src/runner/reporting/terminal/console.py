"""The terminal, and the one way that text from repositories and models reaches it."""

from rich.console import Console
from rich.text import Text

from runner.reporting.text.escaping import escape_controls

console = Console(markup=False, emoji=False, highlight=False)


def plain(text: str, style: str = "") -> Text:
    return Text(escape_controls(text), style=style)
