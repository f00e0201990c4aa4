"""The driver's end of a Ray cluster. Lanes queue here, as they do locally; each running job is one Ray task."""

import logging
import os
import pickle
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any, cast

import ray
from platformdirs import user_data_path
from ray.exceptions import RayError, RayTaskError

from runner.config.schema.limits import Workers
from runner.errors import InfrastructureError, SetupError
from runner.executors.base import NODE_HOME_VARIABLE, Lane, T, WorkerLost
from runner.executors.capacity import Capacity
from runner.executors.local import ThreadPool
from runner.executors.outcomes import capture, release
from runner.executors.ray_sharing import Switchboard

# An attempt mostly waits. Its sliver of a core keeps it off nodes that offer none, and test runs leave room for it.
CORES: dict[Lane, float] = {"generate": 0.0001, "verify": 0.99}
TRIES: dict[Lane, int] = {"generate": 1, "verify": 4}  # paid work is never repeated behind the caller's back
POLL_SECONDS = 5


@dataclass(frozen=True)
class Node:
    """What a worker process is told with each job."""

    home: str | None
    variables: dict[str, str] = field(repr=False)
    release: str = field(default_factory=partial(version, "ownbench"))

    def prepare(self) -> None:
        if NODE_HOME_VARIABLE in os.environ:
            return
        if (installed := version("ownbench")) != self.release:
            raise SetupError(f"A Ray node has ownbench {installed}, not {self.release}. Install one version on all.")
        home = Path(self.home).expanduser().absolute() if self.home else user_data_path("ownbench")
        os.environ.update({**self.variables, NODE_HOME_VARIABLE: str(home)})


def run_on_node(node: Node, job: bytes) -> bytes:
    def run() -> Any:
        node.prepare()
        try:
            call = pickle.loads(job)
        except ImportError as error:
            raise SetupError(f"A Ray node cannot load this job: {error}. Install it on every node.") from None
        return call()

    return capture(run)


class RayPool:
    def __init__(self, threads: ThreadPool, node: Node, patience_seconds: float) -> None:
        self._threads, self._node, self._patience = threads, node, patience_seconds
        self._open = True
        self._using_ray = threading.Lock()
        self._has_cores_at = time.monotonic()
        remote = ray.remote(run_on_node)
        self._tasks = {
            lane: remote.options(name=lane, num_cpus=cores, max_retries=0, scheduling_strategy="SPREAD")
            for lane, cores in CORES.items()
        }
        self._switchboard = Switchboard(self._send)

    def submit(self, lane: Lane, job: Callable[..., T], *args: Any) -> Future[T]:
        return self._threads.submit(lane, self._run, lane, partial(job, *args))

    def size(self, lane: Lane) -> int:
        return self._threads.size(lane)

    def share(self, obj: T) -> T:
        return cast(T, self._switchboard.share(obj))

    def close(self) -> None:
        with self._using_ray:
            self._open = False

    def _run(self, lane: Lane, job: Callable[[], Any]) -> Any:
        packed = pickle.dumps(job)
        for _ in range(TRIES[lane]):
            try:
                outcome = self._await(self._send(self._tasks[lane], self._node, packed))
            except RayTaskError as error:  # a job's own exceptions come back inside its outcome
                cause = str(error).strip().splitlines()[-1]
                raise SetupError(f"A Ray node cannot run ownbench: {cause}. Install it on every node.") from None
            except RayError as error:
                lost = type(error).__name__
            else:
                return release(outcome)
        raise WorkerLost(f"The Ray worker that ran this job was lost ({lost}).")

    def _await(self, outcome: Future[bytes]) -> bytes:
        while not wait([outcome], POLL_SECONDS).done:
            with self._ray():
                if ray.cluster_resources().get("CPU", 0) >= 1:
                    self._has_cores_at = time.monotonic()
            if time.monotonic() > self._has_cores_at + self._patience:
                raise InfrastructureError(f"The Ray cluster has had no node with a core for {self._patience:g} s.")
        return outcome.result()

    def _send(self, function: Any, *args: Any) -> Future[Any]:
        """Waiting on a future, unlike `ray.get`, leaves no thread inside Ray when it shuts down."""
        with self._ray():
            return cast(Future[Any], function.remote(*args).future())

    @contextmanager
    def _ray(self) -> Iterator[None]:
        with self._using_ray:
            if not self._open:
                raise InfrastructureError("The run has ended.")
            yield


@contextmanager
def connected(address: str, workers: Workers, node: Node, patience_seconds: float) -> Iterator[RayPool]:
    try:
        ray.init(address, log_to_driver=False, logging_level=logging.ERROR)
    except (OSError, RuntimeError, ValueError, RayError) as error:
        cause = str(error).strip().partition("\n")[0].rstrip(".")
        raise SetupError(f"Cannot join the Ray cluster: {cause}. Run ownbench on one of its nodes.") from None
    try:
        offered = ray.cluster_resources()
        threads = ThreadPool(Capacity(int(offered.get("CPU", 0)), int(offered.get("memory", 0))).sizes(workers))
        pool = RayPool(threads, node, patience_seconds)
        try:
            with threads:
                yield pool
        finally:
            pool.close()
    finally:
        ray.shutdown()
