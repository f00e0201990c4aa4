"""The worker's end of a Ray cluster: what runs on a node around each job."""

import logging
import os
import pickle
import platform
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

from platformdirs import user_data_path

from runner.errors import SetupError
from runner.executors.base import NODE_HOME_VARIABLE
from runner.executors.outcomes import capture
from runner.redaction import hide, hide_secret_variables, redact

logger = logging.getLogger(__name__)

LogWriter = Callable[[str, int, str], None]  # takes a logger's name, a level and a message


@dataclass(frozen=True)
class RayNodeSetup:
    """What a worker process is told with each job."""

    home: str | None
    variables: dict[str, str] = field(repr=False)
    release: str = field(default_factory=partial(version, "ownbench"))
    log_level: int = field(default_factory=logging.getLogger("runner").getEffectiveLevel)

    def apply(self) -> None:
        logging.getLogger("runner").setLevel(self.log_level)
        if NODE_HOME_VARIABLE in os.environ:  # an earlier job set this process up
            return
        installed = version("ownbench")
        if installed != self.release:
            raise SetupError(f"A Ray node has ownbench {installed}, not {self.release}. Install one version on all.")
        hide_secret_variables(os.environ)
        for value in self.variables.values():
            hide(value)
        home = Path(self.home).expanduser().absolute() if self.home else user_data_path("ownbench")
        os.environ.update({**self.variables, NODE_HOME_VARIABLE: str(home)})


class DriverLogHandler(logging.Handler):
    """Sends records to the driver from a thread, so that a job does not wait for them."""

    def __init__(self, write_log: LogWriter) -> None:
        super().__init__()
        self._write_log = write_log
        self._sender = ThreadPoolExecutor(max_workers=1)

    def emit(self, record: logging.LogRecord) -> None:
        try:
            message = redact(self.format(record))  # the driver does not know this node's secrets
            self._sender.submit(self._write_log, record.name, record.levelno, f"[{platform.node()}] {message}")
        except Exception:
            self.handleError(record)

    def close(self) -> None:
        self._sender.shutdown(wait=True)
        super().close()


def run_on_node(setup: RayNodeSetup, write_log: LogWriter, job: bytes) -> bytes:
    """The Ray task: runs a pickled job, and returns its pickled outcome."""
    handler = DriverLogHandler(write_log)
    logging.root.addHandler(handler)
    try:
        return capture(partial(_run, setup, job))
    finally:
        logging.root.removeHandler(handler)
        handler.close()


def _run(setup: RayNodeSetup, job: bytes) -> Any:
    setup.apply()
    try:
        call = pickle.loads(job)
    except ImportError as error:
        raise SetupError(f"A Ray node cannot load this job: {error}. Install it on every node.") from None
    try:
        return call()
    except Exception:
        logger.info("A job raised an exception", exc_info=True)
        raise
