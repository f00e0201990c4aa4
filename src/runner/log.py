"""The log of one command. Modules write to it with `logging.getLogger(__name__)`."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager

logger = logging.getLogger("runner")
logger.addHandler(logging.NullHandler())


@contextmanager
def phase(name: str) -> Iterator[None]:
    """Log when a stretch of work starts, and how long it took."""
    logger.info("%s: started", name)
    started = time.monotonic()
    try:
        yield
    except BaseException as error:
        logger.info("%s: stopped by %s after %.2f s", name, type(error).__name__, time.monotonic() - started)
        raise
    logger.info("%s: finished in %.2f s", name, time.monotonic() - started)
