"""Carries what a call returned, or the exception it raised, to another process."""

import pickle
import traceback
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from runner.errors import InfrastructureError


def capture(call: Callable[[], Any]) -> bytes:
    """Make a call, and pickle its outcome: the result, or the exception in a form that keeps its message."""
    try:
        return pickle.dumps((call(), None))
    except BaseException as error:
        error.add_note("".join(["In another process:\n", *traceback.format_tb(error.__traceback__)]))
        for form in (error, _ExceptionWithoutInit(error)):
            with suppress(Exception):
                packed = pickle.dumps((None, form))
                if str(pickle.loads(packed)[1]) == str(error):
                    return packed
        return pickle.dumps((None, InfrastructureError(f"{type(error).__name__}: {error}")))


def result_of(outcome: bytes) -> Any:
    """Return what the captured call returned, or raise what it raised."""
    result, error = pickle.loads(outcome)
    if error is not None:
        raise error
    return result


class _ExceptionWithoutInit:
    """Pickle calls an exception's class with its `args`, which fails or garbles those that take other arguments."""

    def __init__(self, error: BaseException) -> None:
        self._error = error

    def __reduce__(self) -> tuple[Any, ...]:
        return _allocate, (type(self._error), self._error.args), vars(self._error)


def _allocate(kind: type[BaseException], args: tuple[Any, ...]) -> BaseException:
    return kind.__new__(kind, *args)
