"""Carries many connections over one pair of streams. Both ends use it: run as a program, it is the sandbox's end.

It runs on whatever Python 3 an image has, so it keeps to old syntax and the standard library.
"""

import socket
import struct
import sys
import threading
from collections.abc import Callable
from contextlib import suppress

HEADER = struct.Struct("!II")  # connection, length; no data means that the sender has closed it
PORT_NOTICE = 0  # in place of a connection: the length is the port being listened on
MOST_CONNECTIONS = 64


class Switchboard:
    def __init__(self, write: "Callable[[bytes], object]") -> None:
        self._write = write
        self._writing = threading.Lock()
        self.lines: "dict[int, socket.socket]" = {}  # noqa: UP037

    def send(self, number: int, data: bytes) -> None:
        with self._writing:
            self._write(HEADER.pack(number, len(data)) + data)

    def connect(self, number: int, line: socket.socket) -> None:
        self.lines[number] = line
        threading.Thread(target=self._carry, args=(number, line), daemon=True).start()

    def deliver(self, number: int, data: bytes) -> None:
        with suppress(OSError, KeyError):
            if data:
                self.lines[number].sendall(data)
            else:
                self.lines[number].shutdown(socket.SHUT_RDWR)

    def _carry(self, number: int, line: socket.socket) -> None:
        with suppress(OSError, ValueError):
            for data in iter(lambda: line.recv(2**16), b""):
                self.send(number, data)
        with suppress(OSError, ValueError):
            self.send(number, b"")
        del self.lines[number]
        line.close()


def main() -> None:
    def write(data: bytes) -> None:
        output.write(data)
        output.flush()

    def accept() -> None:
        for number in range(1, 2**32):
            line, _ = listener.accept()
            line.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            if len(board.lines) < MOST_CONNECTIONS:
                board.connect(number, line)
            else:
                line.close()

    output = open(sys.stdout.fileno(), "wb")  # noqa: SIM115 - buffered, so that no write is partial
    board, listener = Switchboard(write), socket.socket()
    listener.bind(("127.0.0.1", 0))
    listener.listen(MOST_CONNECTIONS)
    write(HEADER.pack(PORT_NOTICE, listener.getsockname()[1]))
    threading.Thread(target=accept, daemon=True).start()
    for header in iter(lambda: sys.stdin.buffer.read(HEADER.size), b""):
        number, length = HEADER.unpack(header)
        board.deliver(number, sys.stdin.buffer.read(length))


if __name__ == "__main__":
    main()
