"""A port on a sandbox's loopback whose connections are served in this process."""

import socket
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Self

from runner.errors import InfrastructureError
from runner.sandbox import relay_program
from runner.sandbox.channel import STDOUT
from runner.sandbox.relay_program import HEADER, Switchboard
from runner.sandbox.session import Session

START_SECONDS = 120


class Relay:
    """`serve` is called with each connection, in a thread of its own, and closes it."""

    def __init__(self, session: Session, serve: Callable[[socket.socket], None]) -> None:
        self._serve = serve
        self._unread, self._complaints = bytearray(), bytearray()
        self._channel = session.beside(Path(relay_program.__file__).read_text())
        self._board = Switchboard(self._channel.send)
        self._closing = False
        self.broken = False  # it ended while the sandbox still needed it
        try:
            self.port: int = HEADER.unpack(self._read(HEADER.size, START_SECONDS))[1]
        except EOFError:
            self._channel.close()
            said = self._complaints[-500:].decode(errors="replace")
            raise InfrastructureError(f"The sandbox's relay to the gateway did not start. {said}".strip()) from None
        threading.Thread(target=self._dispatch, daemon=True).start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._closing = True
        self._channel.close()
        self._hang_up()

    def _read(self, size: int, seconds: float | None = None) -> bytes:
        while len(self._unread) < size:
            if (chunk := self._channel.receive(seconds or 1)) is not None:
                (self._unread if chunk[0] == STDOUT else self._complaints).extend(chunk[1])
            elif seconds or self._closing:
                raise EOFError
        data = bytes(self._unread[:size])
        del self._unread[:size]
        return data

    def _dispatch(self) -> None:
        seen = set()
        with suppress(EOFError):
            while True:
                number, length = HEADER.unpack(self._read(HEADER.size))
                if number not in seen:
                    seen.add(number)
                    near, far = socket.socketpair()
                    self._board.connect(number, near)
                    threading.Thread(target=self._serve, args=(far,), daemon=True).start()
                self._board.deliver(number, self._read(length))
        self.broken = not self._closing
        self._hang_up()

    def _hang_up(self) -> None:
        for number in list(self._board.lines):
            self._board.deliver(number, b"")
