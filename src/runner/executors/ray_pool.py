"""The driver's end of a Ray cluster. Lanes queue here, as they do locally; each running job is one Ray task."""

import logging
import pickle
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import closing, contextmanager
from functools import partial
from typing import Any, cast

import ray
from ray.exceptions import RayError, RayTaskError

from runner.config.schema.limits import Workers
from runner.errors import InfrastructureError, SetupError
from runner.executors.base import Lane, T, WorkerLost
from runner.executors.capacity import Capacity
from runner.executors.local import ThreadPool
from runner.executors.outcomes import result_of
from runner.executors.ray_node import RayNodeSetup, run_on_node
from runner.executors.ray_sharing import SharedObjectServer

logger = logging.getLogger(__name__)

# An attempt mostly waits. Its sliver of a core keeps it off nodes that offer none, and test runs leave room for it.
CORES: dict[Lane, float] = {"generate": 0.0001, "verify": 0.99}
TRIES: dict[Lane, int] = {"generate": 1, "verify": 4}  # paid work is never repeated behind the caller's back
POLL_SECONDS = 5


def _write_log(name: str, level: int, message: str) -> None:
    logging.getLogger(name).log(level, "%s", message)


class RayPool:
    """A thread pool in which each thread sends its job to the cluster and waits for the outcome."""

    def __init__(self, threads: ThreadPool, setup: RayNodeSetup, patience_seconds: float) -> None:
        self._threads = threads
        self._setup = setup
        self._patience_seconds = patience_seconds
        self._open = True
        self._ray_lock = threading.Lock()
        self._cores_seen_at = time.monotonic()
        remote = ray.remote(run_on_node)
        self._tasks = {
            lane: remote.options(name=lane, num_cpus=cores, max_retries=0, scheduling_strategy="SPREAD")
            for lane, cores in CORES.items()
        }
        self._server = SharedObjectServer(self._send)
        self._write_log = self.share(_write_log)

    def submit(self, lane: Lane, job: Callable[..., T], *args: Any) -> Future[T]:
        return self._threads.submit(lane, self._run, lane, partial(job, *args))

    def size(self, lane: Lane) -> int:
        return self._threads.size(lane)

    def share(self, obj: T) -> T:
        return cast(T, self._server.share(obj))

    def close(self) -> None:
        with self._ray_lock:
            self._open = False

    def _run(self, lane: Lane, job: Callable[[], Any]) -> Any:
        packed = pickle.dumps(job)
        for number in range(1, TRIES[lane] + 1):
            try:
                outcome = self._await(self._send(self._tasks[lane], self._setup, self._write_log, packed))
            except RayTaskError as error:  # a job's own exceptions come back inside its outcome
                cause = str(error).strip().splitlines()[-1]
                raise SetupError(f"A Ray node cannot run ownbench: {cause}. Install it on every node.") from error
            except RayError as error:
                lost = type(error).__name__
                logger.warning("The worker of a %s job was lost (%s) on try %d of %d", lane, lost, number, TRIES[lane])
            else:
                return result_of(outcome)
        raise WorkerLost(f"The Ray worker that ran this job was lost ({lost}).")

    def _await(self, outcome: Future[bytes]) -> bytes:
        while not wait([outcome], POLL_SECONDS).done:
            with self._using_ray():
                if ray.cluster_resources().get("CPU", 0) >= 1:
                    self._cores_seen_at = time.monotonic()
            if time.monotonic() > self._cores_seen_at + self._patience_seconds:
                raise InfrastructureError(
                    f"The Ray cluster has had no node with a core for {self._patience_seconds:g} s."
                )
        return outcome.result()

    def _send(self, function: Any, *args: Any) -> Future[Any]:
        """Waiting on a future, unlike `ray.get`, leaves no thread inside Ray when it shuts down."""
        with self._using_ray():
            return cast(Future[Any], function.remote(*args).future())

    @contextmanager
    def _using_ray(self) -> Iterator[None]:
        """Ray must not be called once it is shutting down."""
        with self._ray_lock:
            if not self._open:
                raise InfrastructureError("The run has ended.")
            yield


@contextmanager
def connect(address: str, workers: Workers, setup: RayNodeSetup, patience_seconds: float) -> Iterator[RayPool]:
    try:
        ray.init(address, log_to_driver=False, logging_level=logging.ERROR)
    except (OSError, RuntimeError, ValueError, RayError) as error:
        cause = str(error).strip().partition("\n")[0].rstrip(".")
        raise SetupError(f"Cannot join the Ray cluster: {cause}. Run ownbench on one of its nodes.") from None
    try:
        offered = ray.cluster_resources()
        capacity = Capacity(int(offered.get("CPU", 0)), int(offered.get("memory", 0)))
        threads = ThreadPool(capacity.sizes(workers))
        with closing(RayPool(threads, setup, patience_seconds)) as pool, threads:
            yield pool
    finally:
        ray.shutdown()
