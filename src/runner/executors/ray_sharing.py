"""Lets jobs call objects on the driver. Ray cannot call a driver, so the driver collects calls from a mailbox."""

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
from runner.executors.outcomes import capture, release

Letter = tuple[int, bytes]


class Mailbox:
    def __init__(self) -> None:
        self._letters: asyncio.Queue[Letter] = asyncio.Queue()
        self._waiting: dict[int, asyncio.Future[bytes]] = {}
        self._numbers = count()

    async def call(self, request: bytes) -> bytes:
        number = next(self._numbers)
        self._waiting[number] = asyncio.get_running_loop().create_future()
        self._letters.put_nowait((number, request))
        return await self._waiting[number]

    async def collect(self) -> list[Letter]:
        letters = [await self._letters.get()]
        return letters + [self._letters.get_nowait() for _ in range(self._letters.qsize())]

    async def answer(self, number: int, outcome: bytes) -> None:
        self._waiting.pop(number).set_result(outcome)


class Shared:
    """Stands for an object on the driver, which is kept for as long as the driver's own stand-in is."""

    def __init__(self, key: int, target: Any = None) -> None:
        self._key, self._target = key, target

    def __reduce__(self) -> tuple[Any, ...]:
        return Shared, (self._key,)

    def __getattr__(self, method: str) -> Any:
        if method.startswith("_"):
            raise AttributeError(method)
        return partial(self._call, method) if self._target is None else getattr(self._target, method)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self._call("__call__", *args, **kwargs) if self._target is None else self._target(*args, **kwargs)

    def _call(self, method: str, /, *args: Any, **kwargs: Any) -> Any:
        request = pickle.dumps((self._key, method, args, kwargs))
        try:
            outcome = _mailbox().call.remote(request).future().result()
        except ray.exceptions.RayError as error:
            raise InfrastructureError(f"A job lost touch with the driver: {type(error).__name__}") from None
        return release(outcome)


@cache
def _mailbox() -> Any:
    return ray.get_actor("mailbox")  # names are private to each driver


class Switchboard:
    """The driver's side. `send` makes a call to Ray unless the pool has closed."""

    def __init__(self, send: Callable[..., Any]) -> None:
        self._send = send
        self._shared: WeakValueDictionary[int, Shared] = WeakValueDictionary()
        self._keys = count()
        # On the head, whose death ends the cluster anyway. Calls may block, so any number can be waiting.
        options = {"num_cpus": 0, "resources": {"node:__internal_head__": 0.0001}, "max_concurrency": 100_000}
        self._mailbox = ray.remote(Mailbox).options(name="mailbox", **options).remote()
        threading.Thread(target=self._listen, daemon=True).start()

    def share(self, target: Any) -> Shared:
        key = next(self._keys)
        shared = self._shared[key] = Shared(key, target)
        return shared

    def _listen(self) -> None:
        with suppress(InfrastructureError, ray.exceptions.RayError):  # jobs that call are told, and fail
            while True:
                for letter in self._send(self._mailbox.collect).result():
                    threading.Thread(target=self._answer, args=letter, daemon=True).start()

    def _answer(self, number: int, request: bytes) -> None:
        outcome = capture(partial(self._perform, request))
        with suppress(InfrastructureError):
            self._send(self._mailbox.answer, number, outcome)

    def _perform(self, request: bytes) -> Any:
        key, method, args, kwargs = pickle.loads(request)
        if (shared := self._shared.get(key)) is None:
            raise InfrastructureError("A job called the driver after it had been given up for lost.")
        return getattr(shared._target, method)(*args, **kwargs)
