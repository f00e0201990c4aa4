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


class ConnectionMultiplexer:
    """Sends what numbered sockets receive as frames on one stream, and delivers the other end's frames to them."""

    def __init__(self, write: "Callable[[bytes], object]") -> None:
        self._write = write
        self._writing = threading.Lock()
        self.connections: "dict[int, socket.socket]" = {}  # noqa: UP037

    def add(self, number: int, connection: socket.socket) -> None:
        self.connections[number] = connection
        threading.Thread(target=self._forward, args=(number, connection), daemon=True).start()

    def deliver(self, number: int, data: bytes) -> None:
        with suppress(OSError, KeyError):  # this end has closed the connection
            if data:
                self.connections[number].sendall(data)
            else:
                self.connections[number].shutdown(socket.SHUT_RDWR)

    def _forward(self, number: int, connection: socket.socket) -> None:
        with suppress(OSError, ValueError):
            for data in iter(lambda: connection.recv(2**16), b""):
                self._send(number, data)
        with suppress(OSError, ValueError):
            self._send(number, b"")
        del self.connections[number]
        connection.close()

    def _send(self, number: int, data: bytes) -> None:
        with self._writing:
            self._write(HEADER.pack(number, len(data)) + data)


def main() -> None:
    def write(data: bytes) -> None:
        output.write(data)
        output.flush()

    def accept() -> None:
        for number in range(1, 2**32):
            connection, _ = listener.accept()
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            if len(multiplexer.connections) < MOST_CONNECTIONS:
                multiplexer.add(number, connection)
            else:
                connection.close()

    output = open(sys.stdout.fileno(), "wb")  # noqa: SIM115 - buffered, so that no write is partial
    multiplexer = ConnectionMultiplexer(write)
    listener = socket.socket()
    listener.bind(("127.0.0.1", 0))
    listener.listen(MOST_CONNECTIONS)
    write(HEADER.pack(PORT_NOTICE, listener.getsockname()[1]))
    threading.Thread(target=accept, daemon=True).start()
    for header in iter(lambda: sys.stdin.buffer.read(HEADER.size), b""):
        number, length = HEADER.unpack(header)
        multiplexer.deliver(number, sys.stdin.buffer.read(length))


if __name__ == "__main__":
    main()
