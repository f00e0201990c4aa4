"""Progress bars and one-line messages."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from runner.reporting.terminal.console import console, plain

LOG_EVERY_SECONDS = 30


def say(text: str, style: str = "") -> None:
    # Lines are not broken, so that paths and commands can be copied.
    console.print(plain(text, style), soft_wrap=True)


def notice(text: str) -> None:
    say(text, "yellow")


@contextmanager
def progress(label: str, total: int) -> Iterator[Callable[[], None]]:
    """Gives the function to call as each item ends. Without a terminal, a line is printed now and then."""
    if not console.is_terminal:
        yield _Lines(label, total).advance
        return
    from rich import progress as bars

    columns = bars.TextColumn(label), bars.BarColumn(), bars.MofNCompleteColumn(), bars.TimeElapsedColumn()
    with bars.Progress(
        *columns, bars.TimeRemainingColumn(), console=console, transient=True, refresh_per_second=4
    ) as bar:
        item = bar.add_task(label, total=total)
        yield lambda: bar.advance(item)


class _Lines:
    def __init__(self, label: str, total: int) -> None:
        self._label, self._total, self._done = label, total, 0
        self._next_line = time.monotonic() + LOG_EVERY_SECONDS

    def advance(self) -> None:
        self._done += 1
        if time.monotonic() > self._next_line:
            self._next_line = time.monotonic() + LOG_EVERY_SECONDS
            say(f"{self._label}: {self._done} of {self._total}")
