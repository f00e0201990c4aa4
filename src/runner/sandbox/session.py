"""Commands and files in one running sandbox.

Everything travels over the standard streams of the sandbox's shell, so no host path is mounted and the engine
may be remote. Commands print to stderr; stdout carries archives and the marker that ends each request.
"""

import io
import re
import secrets
import shlex
import tarfile
import threading
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

from runner.config.schema.limits import Limits
from runner.errors import InfrastructureError
from runner.sandbox.channel import STDOUT, Channel
from runner.storage.git import EXECUTABLE, LINK, REGULAR, File

MB = 2**20
POLL_SECONDS = 0.05
GRACE_SECONDS = 5
TRANSFER_SECONDS = 600
# `kill -1` is only for the first process of a sandbox of its own; on the host it would end the user's programs.
PRELUDE = """
exec 3<&0; trap : TERM
stop_everything() { if [ $$ = 1 ]; then kill -9 -1; else kill -TERM 0; fi; }
mkdir -p "$OWNBENCH_WORK" "$OWNBENCH_SCRATCH" "$HOME"; cd "$OWNBENCH_WORK"
"""
# While a command runs, a watcher waits on standard input: a line, or the runner's death, stops everything.
RUN = """{{ read -r _ <&3; stop_everything; }} >/dev/null 2>&1 & watcher=$!
{{ (trap - TERM; eval {script}) </dev/null >&4 2>&4 3<&- 4>&-; }} 4>&2 2>/dev/null; status=$?
{{ kill -9 $watcher; wait $watcher; }} 2>/dev/null"""


class SandboxLostError(InfrastructureError):
    """The sandbox ended, or stopped answering, in the middle of a request."""


class TooLargeError(Exception):
    """The files asked for are over the limit given."""


@dataclass(frozen=True)
class CommandResult:
    status: int
    output: str
    stopped_by: str | None = None  # time, output, memory, processes or cancel
    seconds: float = 0

    @property
    def ok(self) -> bool:
        return self.status == 0 and not self.stopped_by


def exports(variables: Mapping[str, str]) -> str:
    return "".join(f"export {shlex.quote(f'{name}={value}')}\n" for name, value in variables.items())


def tar_of(files: Mapping[str, File]) -> bytes:
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for path, file in files.items():
            member = tarfile.TarInfo(path)
            member.size, member.mode = len(file.data), 0o755 if file.mode == EXECUTABLE else 0o644
            archive.addfile(member, io.BytesIO(file.data))
    return buffer.getvalue()


class Excerpt:
    """The start and the end of some output."""

    def __init__(self, size: int) -> None:
        self._half = size // 2
        self._kept = bytearray()
        self.total = 0

    def add(self, data: bytes) -> None:
        self.total += len(data)
        self._kept += data
        del self._kept[self._half : -self._half]

    def holds(self, marker: bytes) -> bool:
        return marker in self._kept

    def text(self, marker: bytes) -> str:
        gap = self.total - len(self._kept)
        note = f"\n[{gap} bytes left out]\n".encode() if gap else b""
        return (
            (self._kept[: self._half] + note + self._kept[self._half :]).replace(marker, b"").decode(errors="replace")
        )


class Session:
    def __init__(self, channel: Channel, limits: Limits) -> None:
        self._channel, self._limits = channel, limits
        self.work, self.scratch, self.home = (f"{channel.root}/{name}" for name in ("work", "scratch", "home"))
        folders = {"OWNBENCH_WORK": self.work, "OWNBENCH_SCRATCH": self.scratch, "HOME": self.home}
        self._unsent = exports(folders | {"LANG": "C.UTF-8", "TZ": "UTC"}) + PRELUDE

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._channel.close()

    def beside(self, source: str) -> Channel:
        return self._channel.beside(source)

    def define(self, script: str) -> None:
        """Shell code, such as exports, that holds for every later command."""
        self._unsent += script + "\n"

    def run(
        self,
        script: str,
        seconds: float,
        variables: Mapping[str, str] | None = None,
        cancel: threading.Event | None = None,
        keep: int = MB // 4,
    ) -> CommandResult:
        """Run shell code in the working folder. At a limit, every process in the sandbox is killed; its files stay."""
        started = time.monotonic()
        marker = self._request(RUN.format(script=shlex.quote(exports(variables or {}) + script)))
        reply, output = bytearray(), Excerpt(keep)
        stopped_by, deadline = None, started + seconds
        while (status := self._status(reply, marker)) is None:
            if not stopped_by and (stopped_by := self._limit_reached(deadline, output, cancel)):
                deadline = time.monotonic() + GRACE_SECONDS
                self._send(b"\n")
            elif stopped_by and time.monotonic() > deadline:
                self._channel.close()
                return CommandResult(137, output.text(marker), stopped_by, time.monotonic() - started)
            self._collect(reply, output, marker)
            del reply[:-256]
        self._drain(output, marker)
        if output.total > self._limits.output_mb * MB:
            stopped_by = stopped_by or "output"
        return CommandResult(status, output.text(marker), stopped_by, time.monotonic() - started)

    def extract(self, archive: bytes, under: str | None = None) -> None:
        folder = shlex.quote(under or self.work)
        # The upload waits for "go", or a shell that reads ahead would take it for commands.
        unpack = f"mkdir -p {folder} && tar -xmof - -C {folder}; s=$?; cat >/dev/null; exit $s"
        marker = self._request(f"echo go; head -c {len(archive)} | ({unpack})\nstatus=$?")
        self._transfer(marker, MB, upload=archive)

    def write(self, files: Mapping[str, File], under: str | None = None) -> None:
        self.extract(tar_of(files), under)

    def read(self, folder: str, limit_mb: float, exclude: Sequence[str] = ()) -> dict[str, File]:
        """The files and links under a folder, in memory: nothing from a sandbox is unpacked on the host."""
        options = " ".join(shlex.quote(f"--exclude={pattern}") for pattern in exclude)
        marker = self._request(f"(cd {shlex.quote(folder)} && tar -cf - {options} .) </dev/null; status=0")
        content = self._transfer(marker, limit_mb * MB)
        files: dict[str, File] = {}
        if not content:
            return files
        try:
            with tarfile.open(fileobj=io.BytesIO(content), mode="r:") as archive:
                for member in archive:
                    path = member.name.removeprefix("./")
                    if member.issym():
                        files[path] = File(member.linkname.encode(errors="surrogateescape"), LINK)
                    elif not member.issparse() and (stream := archive.extractfile(member)):
                        files[path] = File(stream.read(), EXECUTABLE if member.mode & 0o100 else REGULAR)
        except (tarfile.TarError, KeyError) as error:
            raise SandboxLostError(f"The sandbox's files could not be read: {error}") from None
        return files

    def _request(self, code: str) -> bytes:
        marker = secrets.token_hex(16)
        request = f"{{ {self._unsent}{code}\necho {marker} $status; printf {marker} >&2; }}\n"
        self._unsent = ""
        self._send(request.encode(errors="surrogateescape"))
        return marker.encode()

    def _send(self, data: bytes) -> None:
        try:
            self._channel.send(data)
        except (OSError, ValueError):
            raise SandboxLostError("The sandbox ended unexpectedly.") from None

    @staticmethod
    def _status(reply: bytearray, marker: bytes) -> int | None:
        found = re.search(marker + rb" (\d+)\n", reply[-256:])
        return int(found[1]) if found else None

    def _collect(self, reply: bytearray, output: Excerpt, marker: bytes) -> None:
        try:
            chunk = self._channel.receive(POLL_SECONDS)
        except EOFError:
            raise SandboxLostError(f"The sandbox ended unexpectedly. {output.text(marker)[-2000:]}".strip()) from None
        if chunk:
            (reply.extend if chunk[0] == STDOUT else output.add)(chunk[1])

    def _drain(self, output: Excerpt, marker: bytes) -> None:
        deadline = time.monotonic() + GRACE_SECONDS
        while not output.holds(marker) and time.monotonic() < deadline:
            self._collect(bytearray(), output, marker)

    def _limit_reached(self, deadline: float, output: Excerpt, cancel: threading.Event | None) -> str | None:
        if time.monotonic() > deadline:
            return "time"
        if output.total > self._limits.output_mb * MB:
            return "output"
        return "cancel" if cancel and cancel.is_set() else self._channel.breach()

    def _transfer(self, marker: bytes, limit: float, upload: bytes | None = None) -> bytes:
        reply, output = bytearray(), Excerpt(4096)
        deadline = time.monotonic() + TRANSFER_SECONDS
        while (status := self._status(reply, marker)) is None:
            self._collect(reply, output, marker)
            if upload is not None and reply.endswith(b"go\n"):
                self._send(upload)
                upload = None
            if len(reply) > limit:
                self._channel.close()
                raise TooLargeError(f"over {limit / MB:g} MB")
            if time.monotonic() > deadline:
                raise SandboxLostError("The sandbox stopped answering.")
        self._drain(output, marker)
        if status:
            raise InfrastructureError(f"Files could not be copied into the sandbox: {output.text(marker)[-500:]}")
        return bytes(reply[: reply.rindex(marker)])
