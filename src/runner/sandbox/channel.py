"""The standard streams of a process in or beside a sandbox."""

import queue
import threading
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import suppress

from runner.sandbox.base import ROOT

STDOUT, STDERR = 1, 2
Chunk = tuple[int, bytes]


class Channel(ABC):
    root = ROOT

    def __init__(self) -> None:
        self._chunks: queue.Queue[Chunk | None] = queue.Queue(maxsize=64)
        self._sources = 0
        self._closed = False

    def _listen(self, *sources: Iterator[Chunk]) -> None:
        self._sources = len(sources)
        for source in sources:
            threading.Thread(target=self._pump, args=(source,), daemon=True).start()

    def _pump(self, source: Iterator[Chunk]) -> None:
        with suppress(OSError, ValueError):
            for chunk in source:
                self._deliver(chunk)
        self._deliver(None)

    def _deliver(self, chunk: Chunk | None) -> None:
        while True:
            try:
                return self._chunks.put(chunk, timeout=0.2)
            except queue.Full:
                if self._closed:
                    return None

    def receive(self, seconds: float | None = None) -> Chunk | None:
        """The next output as (stream, bytes), or None if none came in time. Raises EOFError at the end."""
        while self._sources:
            try:
                chunk = self._chunks.get(timeout=seconds)
            except queue.Empty:
                return None
            if chunk:
                return chunk
            self._sources -= 1
        raise EOFError

    def close(self) -> None:
        """Kill the process and everything it started."""
        if not self._closed:
            self._closed = True
            self._kill()

    def breach(self) -> str | None:
        """The limit that the sandbox is over, where the kernel does not hold it."""
        return None

    @abstractmethod
    def send(self, data: bytes) -> None:
        """Write to standard input. Raises OSError once the process is gone."""

    @abstractmethod
    def beside(self, source: str) -> "Channel":
        """Start a Python program that shares this sandbox's loopback and nothing else."""

    @abstractmethod
    def _kill(self) -> None: ...
