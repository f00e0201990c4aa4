"""Jobs on threads of this process. The work itself happens in sandboxes and at providers, so threads suffice."""

import logging
import threading
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from queue import Empty, SimpleQueue
from types import TracebackType
from typing import Any, Self

from runner.config.schema.limits import Workers
from runner.executors.base import Lane, T
from runner.executors.capacity import this_machine
from runner.settings import Settings

logger = logging.getLogger(__name__)


class LocalExecutor(Settings):
    """Runs jobs on this machine."""

    def start(self, workers: Workers) -> "ThreadPool":
        return ThreadPool(this_machine().sizes(workers))


@dataclass(frozen=True)
class _QueuedJob:
    call: Callable[[], Any]
    future: Future[Any]

    def run(self) -> None:
        if not self.future.set_running_or_notify_cancel():
            return
        try:
            result = self.call()
        except BaseException as error:
            self.future.set_exception(error)
        else:
            self.future.set_result(result)

    def cancel(self) -> None:
        self.future.cancel()
        self.future.set_running_or_notify_cancel()  # wakes those who wait for it


class ThreadPool:
    """Unlike the standard library's, its threads are daemons: Ctrl-C need not wait for a long test run."""

    def __init__(self, sizes: Mapping[Lane, int]) -> None:
        logger.info("Workers: %d to generate, %d to verify", sizes["generate"], sizes["verify"])
        self._sizes = sizes
        self._queues = {lane: SimpleQueue[_QueuedJob | None]() for lane in sizes}  # None ends a thread
        self._threads = dict.fromkeys(sizes, 0)
        self._unfinished = 0
        self._closed = False
        self._changed = threading.Condition()

    def submit(self, lane: Lane, job: Callable[..., T], *args: Any) -> Future[T]:
        queued = _QueuedJob(partial(job, *args), Future())
        with self._changed:
            if self._closed:
                queued.cancel()
                return queued.future
            self._unfinished += 1
            self._queues[lane].put(queued)
            if self._threads[lane] < self._sizes[lane]:
                self._threads[lane] += 1
                name = f"{lane}-{self._threads[lane]}"
                threading.Thread(target=self._work, args=(lane,), name=name, daemon=True).start()
        return queued.future

    def size(self, lane: Lane) -> int:
        return self._sizes[lane]

    def share(self, obj: T) -> T:
        return obj

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: TracebackType | None) -> None:
        try:
            if error is None:
                with self._changed:
                    self._changed.wait_for(lambda: not self._unfinished)
        finally:
            self._close()

    def _close(self) -> None:
        with self._changed:
            self._closed = True
        for lane, queue in self._queues.items():
            with suppress(Empty):
                while queued := queue.get_nowait():
                    queued.cancel()
            for _ in range(self._threads[lane]):
                queue.put(None)

    def _work(self, lane: Lane) -> None:
        while queued := self._queues[lane].get():
            queued.run()
            del queued  # an idle thread must not keep its last job's arguments alive
            with self._changed:
                self._unfinished -= 1
                self._changed.notify_all()
