"""The standard streams of a process in or beside a sandbox."""

import queue
import threading
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import suppress

STDOUT, STDERR = 1, 2
Chunk = tuple[int, bytes]  # STDOUT or STDERR, and what was written to it


class Channel(ABC):
    """A running process. A subclass calls `__init__`, starts the process and passes its output to `_listen`."""

    root = "/sandbox"  # a writable folder, as the process sees it

    def __init__(self) -> None:
        self._chunks: queue.Queue[Chunk | None] = queue.Queue(maxsize=64)  # None ends a source
        self._open_sources = 0
        self._closed = False

    @abstractmethod
    def send(self, data: bytes) -> None:
        """Write to standard input. Raises OSError once the process is gone."""

    @abstractmethod
    def beside(self, source: str) -> "Channel":
        """Start a Python program, given as source code, that shares this sandbox's loopback and nothing else."""

    @abstractmethod
    def _kill(self) -> None:
        """Kill the process and everything that it started. It is called once."""

    def breach(self) -> str | None:
        """`memory` or `processes` if the sandbox is over that limit. Only for limits that no kernel enforces."""
        return None

    def receive(self, seconds: float | None = None) -> Chunk | None:
        """The next output, or None if none came in time. Raises EOFError at the end."""
        while self._open_sources:
            try:
                chunk = self._chunks.get(timeout=seconds)
            except queue.Empty:
                return None
            if chunk:
                return chunk
            self._open_sources -= 1
        raise EOFError

    def close(self) -> None:
        if not self._closed:
            self._closed = True
            self._kill()

    def _listen(self, *sources: Iterator[Chunk]) -> None:
        """Read each source of output to its end, in a thread of its own."""
        self._open_sources = len(sources)
        for source in sources:
            threading.Thread(target=self._read, args=(source,), daemon=True).start()

    def _read(self, source: Iterator[Chunk]) -> None:
        with suppress(OSError, ValueError):  # the stream was closed
            for chunk in source:
                self._enqueue(chunk)
        self._enqueue(None)

    def _enqueue(self, chunk: Chunk | None) -> None:
        """Wait for room, unless the channel is closed and nobody will make any."""
        while True:
            with suppress(queue.Full):
                self._chunks.put(chunk, timeout=0.2)
                return
            if self._closed:
                return
