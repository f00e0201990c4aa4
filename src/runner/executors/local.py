"""Jobs on threads of this process. The work itself happens in sandboxes and at providers, so threads suffice."""

import threading
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from functools import partial
from queue import Empty, SimpleQueue
from types import TracebackType
from typing import Any, Self

from runner.config.schema.limits import Workers
from runner.executors.base import Lane, Pool, T
from runner.executors.capacity import this_machine
from runner.settings import Settings


class LocalExecutor(Settings):
    @contextmanager
    def start(self, workers: Workers) -> Iterator[Pool]:
        with ThreadPool(this_machine().sizes(workers)) as pool:
            yield pool


class ThreadPool:
    """Unlike the standard library's, its threads are daemons: Ctrl-C need not wait for a long test run."""

    def __init__(self, sizes: Mapping[Lane, int]) -> None:
        self._sizes = sizes
        self._queues: dict[Lane, SimpleQueue[tuple[Future[Any], Callable[[], Any]] | None]] = {
            lane: SimpleQueue() for lane in sizes
        }
        self._threads = dict.fromkeys(sizes, 0)
        self._unfinished = 0
        self._closed = False
        self._changed = threading.Condition()

    def submit(self, lane: Lane, job: Callable[..., T], *args: Any) -> Future[T]:
        future: Future[T] = Future()
        with self._changed:
            if self._closed:
                future.cancel()
                future.set_running_or_notify_cancel()
                return future
            self._unfinished += 1
            self._queues[lane].put((future, partial(job, *args)))
            if self._threads[lane] < self._sizes[lane]:
                self._threads[lane] += 1
                threading.Thread(target=self._work, args=(lane,), name=lane, daemon=True).start()
        return future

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
                    queued[0].cancel()
                    queued[0].set_running_or_notify_cancel()
            for _ in range(self._threads[lane]):
                queue.put(None)

    def _work(self, lane: Lane) -> None:
        while queued := self._queues[lane].get():
            _run(*queued)
            del queued  # an idle thread must not keep its last job's arguments alive
            with self._changed:
                self._unfinished -= 1
                self._changed.notify_all()


def _run(future: Future[T], job: Callable[[], T]) -> None:
    if future.set_running_or_notify_cancel():
        try:
            result = job()
        except BaseException as error:
            future.set_exception(error)
        else:
            future.set_result(result)
