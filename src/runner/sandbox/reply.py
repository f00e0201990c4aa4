"""What a sandbox's shell sends back for one request."""

import secrets

from runner.sandbox.channel import STDOUT

STATUS_LINE_BYTES = 256  # the end of stdout in which the status is looked for


class ShellReply:
    """Collects both streams until a random marker ends each. On stdout, the exit status follows the marker."""

    def __init__(self, keep: int) -> None:
        """Of stderr, only the start and the end are kept: `keep` bytes in all."""
        self.marker = secrets.token_hex(16).encode()
        self.status: int | None = None
        self.stdout = bytearray()
        self.stderr_size = 0
        self._stderr = bytearray()
        self._half = keep // 2

    def add(self, stream: int, data: bytes) -> None:
        if stream != STDOUT:
            self.stderr_size += len(data)
            self._stderr += data
            del self._stderr[self._half : -self._half]
        elif self.status is None:
            self.stdout += data
            _, _, after_marker = self.stdout[-STATUS_LINE_BYTES:].partition(self.marker + b" ")
            status, newline, _ = after_marker.partition(b"\n")
            if newline and status.isdigit():
                self.status = int(status)

    def trim_stdout(self, keep: int) -> None:
        """Keep its start, and as much of its end as may hold the status."""
        del self.stdout[keep:-STATUS_LINE_BYTES]

    @property
    def stderr_ended(self) -> bool:
        return self.marker in self._stderr

    @property
    def stderr(self) -> str:
        kept = self._stderr.copy()
        left_out = self.stderr_size - len(kept)
        if left_out:
            kept[self._half : self._half] = f"\n[{left_out} bytes left out]\n".encode()
        return kept.replace(self.marker, b"").decode(errors="replace")
