"""What the pipeline asks of an executor."""

import os
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, Literal, Protocol, TypeVar, runtime_checkable

from runner.config.schema.limits import Workers
from runner.errors import InfrastructureError

T = TypeVar("T")
Lane = Literal["generate", "verify"]

NODE_HOME_VARIABLE = "OWNBENCH_NODE_HOME"


class WorkerLost(InfrastructureError):  # noqa: N818
    """The process or node that ran a job died, and the job was not run again."""


class Pool(Protocol):
    def submit(self, lane: Lane, job: Callable[..., T], *args: Any) -> Future[T]:
        """First in, first out in each lane. The job is a module-level function, and its arguments pickle."""

    def size(self, lane: Lane) -> int: ...

    def share(self, obj: T) -> T:
        """A stand-in to pass to jobs: its methods run on `obj`, in this process."""


@runtime_checkable
class Executor(Protocol):
    def start(self, workers: Workers) -> AbstractContextManager[Pool]: ...


def node_home(default: Path) -> Path:
    """Where a job keeps state on the machine that runs it: `default`, unless that is a cluster's node."""
    return Path(os.environ.get(NODE_HOME_VARIABLE, default))
