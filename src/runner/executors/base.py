"""The interface of an executor plug-in."""

import os
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, Literal, Protocol, TypeVar, runtime_checkable

from runner.config.schema.limits import Workers
from runner.errors import InfrastructureError

T = TypeVar("T")
Lane = Literal["generate", "verify"]  # attempts and test runs queue apart, so that neither holds up the other

NODE_HOME_VARIABLE = "OWNBENCH_NODE_HOME"


class WorkerLost(InfrastructureError):  # noqa: N818
    """The process or node that ran a job died, and the job was not run again."""


class Pool(Protocol):
    """Runs jobs. It is called from any thread, and from the callbacks of its own futures."""

    def submit(self, lane: Lane, job: Callable[..., T], *args: Any) -> Future[T]:
        """Queue `job(*args)`, first in, first out in its lane. The job, its arguments and its result can be pickled.

        The future gets the job's result or exception, or `WorkerLost`. Never repeat a `generate` job: it costs money.
        """

    def size(self, lane: Lane) -> int:
        """How many jobs of a lane run at once."""

    def share(self, obj: T) -> T:
        """A proxy to pass to jobs, whose methods run on `obj` in this process. `obj` itself, if jobs run here too."""


@runtime_checkable
class Executor(Protocol):
    """Decides where jobs run. Derive from `runner.settings.Settings` to make your fields config keys."""

    def start(self, workers: Workers) -> AbstractContextManager[Pool]:
        """A pool of the given sizes; choose those that are None. Raises SetupError if it cannot start.

        Leaving the block waits for every job. Leaving it by an exception cancels queued jobs and waits for none.
        """


def node_home(default: Path) -> Path:
    """Where a job keeps its caches: `default`, unless the executor has set `NODE_HOME_VARIABLE` on this machine."""
    return Path(os.environ.get(NODE_HOME_VARIABLE, default))
