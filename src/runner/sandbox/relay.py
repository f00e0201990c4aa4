"""A port on a sandbox's loopback whose connections are served in this process."""

import math
import socket
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Self

from runner.errors import InfrastructureError
from runner.sandbox import relay_program
from runner.sandbox.channel import STDOUT
from runner.sandbox.relay_program import HEADER, ConnectionMultiplexer
from runner.sandbox.session import Session

START_SECONDS = 120


class Relay:
    """Listens on `port` in a sandbox. `serve` is called with each connection, in a new thread, and closes it."""

    def __init__(self, session: Session, serve: Callable[[socket.socket], None]) -> None:
        self._serve = serve
        self._stdout = bytearray()
        self._stderr = bytearray()
        self._channel = session.beside(Path(relay_program.__file__).read_text())
        self._multiplexer = ConnectionMultiplexer(self._channel.send)
        self._closing = False
        self.broken = False  # it ended while the sandbox still needed it
        try:
            self.port: int = HEADER.unpack(self._read(HEADER.size, time.monotonic() + START_SECONDS))[1]
        except EOFError:
            self._channel.close()
            errors = self._stderr[-500:].decode(errors="replace")
            raise InfrastructureError(f"The sandbox's relay to the gateway did not start. {errors}".strip()) from None
        threading.Thread(target=self._dispatch, daemon=True).start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._closing = True
        self._channel.close()
        self._close_connections()

    def _read(self, size: int, deadline: float = math.inf) -> bytes:
        """Raises EOFError if the program ends, the relay is closed or the deadline passes."""
        while len(self._stdout) < size:
            chunk = self._channel.receive(seconds=1)
            if chunk:
                stream, data = chunk
                buffer = self._stdout if stream == STDOUT else self._stderr
                buffer.extend(data)
            elif self._closing or time.monotonic() > deadline:
                raise EOFError
        wanted = bytes(self._stdout[:size])
        del self._stdout[:size]
        return wanted

    def _dispatch(self) -> None:
        seen = set()
        with suppress(EOFError):
            while True:
                number, length = HEADER.unpack(self._read(HEADER.size))
                if number not in seen:
                    seen.add(number)
                    relay_end, server_end = socket.socketpair()
                    self._multiplexer.add(number, relay_end)
                    threading.Thread(target=self._serve, args=(server_end,), daemon=True).start()
                self._multiplexer.deliver(number, self._read(length))
        self.broken = not self._closing
        self._close_connections()

    def _close_connections(self) -> None:
        for number in list(self._multiplexer.connections):
            self._multiplexer.deliver(number, b"")
