"""Sends the log to a file in the command's folder, and with `-v` to the terminal too."""

import logging
import os
import sys
import tempfile
import threading
import time
from logging.handlers import MemoryHandler
from pathlib import Path
from typing import TYPE_CHECKING

from runner.log import logger
from runner.redaction import hide_secret_variables, redact

if TYPE_CHECKING:
    from runner.config.root import Config

NAME = "ownbench.log"


def printable(text: str) -> str:
    """Spells out each character that a terminal would act on."""
    if text.replace("\n", "").isprintable():
        return text
    return "".join(c if c.isprintable() or c in "\n\t" else ascii(c)[1:-1] for c in text)


class _SafeFormatter(logging.Formatter):
    """Masks secrets, and indents further lines so that a command's output cannot pass for a record."""

    def __init__(self) -> None:
        super().__init__("%(asctime)s %(levelname)-7s %(threadName)s %(name)s: %(message)s")

    def format(self, record: logging.LogRecord) -> str:
        return printable(redact(super().format(record))).replace("\n", "\n    ")


class _LiveHandler(logging.Handler):
    """Looks up standard error for each record, as a progress bar replaces it while it is shown."""

    def emit(self, record: logging.LogRecord) -> None:
        print(self.format(record), file=sys.stderr)


class LogFile:
    """Holds records in memory until a verb knows its folder. Input that is refused before then leaves no file."""

    def __init__(self) -> None:
        self.path: Path | None = None
        self._pending = MemoryHandler(capacity=1, flushOnClose=False)  # it keeps all until it has a target
        hide_secret_variables(os.environ)
        logging.raiseExceptions = False  # a full disk is reported once, by the work that it stops
        logger.setLevel(logging.DEBUG)
        logger.propagate = False
        logger.addHandler(self._pending)
        threading.excepthook = _log_thread_failure

    def show_live(self) -> None:
        handler = _LiveHandler()
        handler.setFormatter(_SafeFormatter())
        logger.addHandler(handler)

    def write_in(self, folder: Path) -> None:
        self._write_to(folder / NAME)

    def write_in_out_or_home(self, config: "Config", verb: str) -> None:
        """For a verb that needs no folder of its own."""
        if config.out:
            self.write_in(config.out)
        else:
            self._write_to(config.open_home().folder("logs") / f"{time.strftime('%Y-%m-%d_%H%M%S')}-{verb}.log")

    def _write_to(self, path: Path) -> None:
        """A file that exists is added to. One that cannot be written gives way to a temporary one."""
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            self._start(path)
        except OSError:
            self.ensure_written()

    def ensure_written(self) -> Path:
        if self.path:
            return self.path
        descriptor, name = tempfile.mkstemp(prefix="ownbench-", suffix=".log")
        os.close(descriptor)
        self._start(Path(name))
        return Path(name)

    def _start(self, path: Path) -> None:
        handler = logging.FileHandler(path, encoding="utf-8")
        handler.setFormatter(_SafeFormatter())
        self._pending.setTarget(handler)
        self._pending.flush()
        self.path = path


def _log_thread_failure(failure: threading.ExceptHookArgs) -> None:
    logger.error("Unexpected error in a thread", exc_info=failure.exc_value)
