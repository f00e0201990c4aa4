"""Progress bars and one-line messages."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from runner.reporting.terminal.console import console, plain

logger = logging.getLogger(__name__)

SECONDS_BETWEEN_LINES = 30


def say(text: str, style: str = "") -> None:
    # Lines are not broken, so that paths and commands can be copied.
    console.print(plain(text, style), soft_wrap=True)


def notice(text: str) -> None:
    """Print a warning, and log it."""
    logger.warning("%s", text)
    say(text, "yellow")


@contextmanager
def progress(label: str, total: int) -> Iterator[Callable[[], None]]:
    """Give the function to call as each item ends. Without a terminal, a line is printed now and then."""
    if not console.is_terminal:
        yield _progress_in_lines(label, total)
        return
    from rich import progress as bars

    counts = (bars.TextColumn(label), bars.BarColumn(), bars.MofNCompleteColumn())
    times = (bars.TimeElapsedColumn(), bars.TimeRemainingColumn())
    with bars.Progress(*counts, *times, console=console, transient=True, refresh_per_second=4) as bar:
        item = bar.add_task(label, total=total)
        yield lambda: bar.advance(item)


def _progress_in_lines(label: str, total: int) -> Callable[[], None]:
    done = 0
    printed_at = time.monotonic()

    def advance() -> None:
        nonlocal done, printed_at
        done += 1
        if time.monotonic() > printed_at + SECONDS_BETWEEN_LINES:
            printed_at = time.monotonic()
            say(f"{label}: {done} of {total}")

    return advance
