"""Lets jobs call objects on the driver. Ray cannot call a driver, so the driver collects calls from an actor."""

import asyncio
import pickle
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from itertools import count
from typing import Any
from weakref import WeakValueDictionary

import ray

from runner.errors import InfrastructureError
from runner.executors.outcomes import capture, result_of

QUEUE_NAME = "driver-calls"  # names are private to each driver


class DriverCallQueue:
    """The Ray actor in which the calls of jobs wait until the driver has answered them."""

    def __init__(self) -> None:
        self._uncollected: asyncio.Queue[tuple[int, bytes]] = asyncio.Queue()
        self._answers: dict[int, asyncio.Future[bytes]] = {}
        self._numbers = count()

    async def call(self, request: bytes) -> bytes:
        number = next(self._numbers)
        self._answers[number] = asyncio.get_running_loop().create_future()
        self._uncollected.put_nowait((number, request))
        return await self._answers[number]

    async def collect(self) -> dict[int, bytes]:
        """Wait for at least one new call, and hand over all that there are, by number."""
        calls = [await self._uncollected.get()]
        while not self._uncollected.empty():
            calls.append(self._uncollected.get_nowait())
        return dict(calls)

    async def answer(self, number: int, outcome: bytes) -> None:
        self._answers.pop(number).set_result(outcome)


class DriverProxy:
    """Stands for an object on the driver, which is kept for as long as the driver's own proxy is."""

    def __init__(self, key: int, target: Any = None) -> None:
        self._key = key
        self._target = target  # only on the driver: it is left out when the proxy is pickled

    def __reduce__(self) -> tuple[Any, ...]:
        return DriverProxy, (self._key,)

    def __getattr__(self, method: str) -> Any:
        if method.startswith("_"):
            raise AttributeError(method)
        return partial(self._call, method)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self._call("__call__", *args, **kwargs)

    def _call(self, method: str, /, *args: Any, **kwargs: Any) -> Any:
        if self._target is not None:
            return getattr(self._target, method)(*args, **kwargs)
        request = pickle.dumps((self._key, method, args, kwargs))
        try:
            outcome = _call_queue().call.remote(request).future().result()
        except ray.exceptions.RayError as error:
            raise InfrastructureError(f"A job lost touch with the driver: {type(error).__name__}") from None
        return result_of(outcome)


@cache
def _call_queue() -> Any:
    return ray.get_actor(QUEUE_NAME)


class SharedObjectServer:
    """Answers, on the driver, the calls that jobs make on proxies. `send` calls Ray unless the pool has closed."""

    def __init__(self, send: Callable[..., Any]) -> None:
        self._send = send
        self._proxies: WeakValueDictionary[int, DriverProxy] = WeakValueDictionary()
        self._keys = count()
        # On the head, whose death ends the cluster anyway. Calls may block, so any number can be waiting.
        options = {"num_cpus": 0, "resources": {"node:__internal_head__": 0.0001}, "max_concurrency": 100_000}
        self._queue = ray.remote(DriverCallQueue).options(name=QUEUE_NAME, **options).remote()
        threading.Thread(target=self._listen, daemon=True).start()

    def share(self, target: Any) -> DriverProxy:
        key = next(self._keys)
        proxy = self._proxies[key] = DriverProxy(key, target)
        return proxy

    def _listen(self) -> None:
        with suppress(InfrastructureError, ray.exceptions.RayError):  # jobs that call are told, and fail
            while True:
                for number, request in self._send(self._queue.collect).result().items():
                    threading.Thread(target=self._answer, args=(number, request), daemon=True).start()

    def _answer(self, number: int, request: bytes) -> None:
        outcome = capture(partial(self._perform, request))
        with suppress(InfrastructureError):
            self._send(self._queue.answer, number, outcome)

    def _perform(self, request: bytes) -> Any:
        key, method, args, kwargs = pickle.loads(request)
        proxy = self._proxies.get(key)
        if proxy is None:
            raise InfrastructureError("A job called the driver after it had been given up for lost.")
        return getattr(proxy, method)(*args, **kwargs)
