"""Commands and files in one running sandbox.

Everything travels over the standard streams of the sandbox's shell, so no host path is mounted and the engine
may be remote. Commands print to stderr; stdout carries archives and the marker that ends each request.
"""

import io
import logging
import secrets
import shlex
import stat
import tarfile
import threading
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from textwrap import indent
from typing import Self

from runner.config.schema.limits import Limits
from runner.errors import InfrastructureError
from runner.sandbox.channel import Channel
from runner.sandbox.masking import VariableMask
from runner.sandbox.reply import ShellReply
from runner.storage.git import EXECUTABLE, LINK, REGULAR, File

logger = logging.getLogger(__name__)

MB = 2**20
POLL_SECONDS = 0.05
GRACE_SECONDS = 5  # for the shell to answer once a command has been stopped
TRANSFER_SECONDS = 600
STREAM_BYTES = 8 * MB
KILLED = 137  # the status of a process that SIGKILL ended
# `kill -1` is only for the first process of a sandbox of its own; on the host it would end the user's programs.
PRELUDE = """
exec 3<&0; trap : TERM
stop_everything() { if [ $$ = 1 ]; then kill -9 -1; else kill -TERM 0; fi; }
mkdir -p "$OWNBENCH_WORK" "$OWNBENCH_SCRATCH" "$HOME"; cd "$OWNBENCH_WORK"
"""
# While a command runs, a watcher waits on standard input: a line, or the runner's death, stops everything.
RUN = """{{ read -r _ <&3; stop_everything; }} >/dev/null 2>&1 & watcher=$!
{{ (trap - TERM; eval {script}) </dev/null {stream} >&4 2>&4 3<&- 4>&-; }} 4>&2 2>/dev/null; status=$?
{{ kill -9 $watcher; wait $watcher; }} 2>/dev/null"""


class SandboxLostError(InfrastructureError):
    """The sandbox ended, or stopped answering, in the middle of a request."""


class TooLargeError(Exception):
    """The files asked for are over the limit given."""


@dataclass(frozen=True)
class CommandResult:
    """How a command ended, and what it printed on both streams."""

    status: int
    output: str
    stopped_by: str | None = None  # time, output, memory, processes or cancel
    seconds: float = 0
    streamed: bytes = b""  # what it wrote to descriptor 5, if it was given that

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
            member.size = len(file.data)
            member.mode = 0o755 if file.mode == EXECUTABLE else 0o644
            archive.addfile(member, io.BytesIO(file.data))
    return buffer.getvalue()


def _files_in(tar: bytes) -> dict[str, File]:
    files = {}
    with tarfile.open(fileobj=io.BytesIO(tar), mode="r:") as archive:
        for member in archive:
            path = member.name.removeprefix("./")
            if member.issym():
                files[path] = File(member.linkname.encode(errors="surrogateescape"), LINK)
            elif not member.issparse() and (stream := archive.extractfile(member)):
                files[path] = File(stream.read(), EXECUTABLE if member.mode & stat.S_IXUSR else REGULAR)
    return files


class Session:
    """One running sandbox, which ends with the `with` block. `work`, `scratch` and `home` are folders in it."""

    def __init__(self, channel: Channel, limits: Limits, kind: str = "sandbox") -> None:
        self.name = f"{kind}-{secrets.token_hex(3)}"  # for the log
        self.work = f"{channel.root}/work"
        self.scratch = f"{channel.root}/scratch"
        self.home = f"{channel.root}/home"
        self._channel = channel
        self._output_limit = limits.output_mb * MB
        self._mask = VariableMask()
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
        logger.debug("%s: defining\n%s", self.name, indent(self._mask.script(script), "    "))
        self._unsent += script + "\n"

    def run(
        self,
        script: str,
        seconds: float,
        variables: Mapping[str, str] | None = None,
        cancel: threading.Event | None = None,
        keep: int = MB // 4,
        stream: bool = False,
    ) -> CommandResult:
        """Run shell code in the working folder. At a limit, every process in the sandbox is killed; its files stay.

        With `stream`, what it writes to descriptor 5 leaves the sandbox at once, apart from its output.
        """
        script = exports(variables or {}) + script
        logger.info("%s: running\n%s", self.name, indent(self._mask.script(script), "    "))
        started = time.monotonic()
        reply = self._request(RUN.format(script=shlex.quote(script), stream="5>&1" if stream else ""), keep)
        stopped_by = self._await_command(reply, started + seconds, cancel)
        status = KILLED if reply.status is None else reply.status
        streamed = bytes(reply.stdout.partition(reply.marker)[0])
        result = CommandResult(status, reply.stderr, stopped_by, time.monotonic() - started, streamed)
        logger.info("%s: status %d in %.2f s, limit hit: %s", self.name, status, result.seconds, stopped_by or "none")
        if not result.ok:
            logger.debug("%s: its output ends\n%s", self.name, indent(self._mask.output(result.output)[-2000:], "    "))
        return result

    def extract(self, archive: bytes, under: str | None = None) -> None:
        """Unpack a tar in a folder, by default the working folder."""
        folder = shlex.quote(under or self.work)
        # The upload waits for "go", or a shell that reads ahead would take it for commands.
        unpack = f"mkdir -p {folder} && tar -xmof - -C {folder}; s=$?; cat >/dev/null; exit $s"
        self._transfer(f"echo go; head -c {len(archive)} | ({unpack})\nstatus=$?", limit_mb=1, upload=archive)

    def write(self, files: Mapping[str, File], under: str | None = None) -> None:
        self.extract(tar_of(files), under)

    def read(self, folder: str, limit_mb: float, exclude: Sequence[str] = ()) -> dict[str, File]:
        """The files and links under a folder, in memory: nothing from a sandbox is unpacked on the host."""
        options = shlex.join(f"--exclude={pattern}" for pattern in exclude)
        tar = self._transfer(f"(cd {shlex.quote(folder)} && tar -cf - {options} .) </dev/null; status=0", limit_mb)
        try:
            return _files_in(tar) if tar else {}
        except (tarfile.TarError, KeyError) as error:
            raise SandboxLostError(f"The sandbox's files could not be read: {error}") from None

    def _await_command(self, reply: ShellReply, deadline: float, cancel: threading.Event | None) -> str | None:
        """Wait until a command has ended, stopping it at a limit. Returns that limit, if any."""
        stopped_by = None
        while reply.status is None:
            if not stopped_by:
                stopped_by = self._limit_reached(reply, deadline, cancel)
                if stopped_by:
                    self._send(b"\n")  # wakes the watcher
                    deadline = time.monotonic() + GRACE_SECONDS
            elif time.monotonic() > deadline:
                self._channel.close()
                return stopped_by
            self._receive(reply)
            reply.trim_stdout(STREAM_BYTES)
        self._await_stderr(reply)
        if not stopped_by and reply.stderr_size > self._output_limit:
            return "output"
        return stopped_by

    def _limit_reached(self, reply: ShellReply, deadline: float, cancel: threading.Event | None) -> str | None:
        if time.monotonic() > deadline:
            return "time"
        if reply.stderr_size > self._output_limit:
            return "output"
        if cancel and cancel.is_set():
            return "cancel"
        return self._channel.breach()

    def _transfer(self, code: str, limit_mb: float, upload: bytes | None = None) -> bytes:
        """Run shell code that moves files, and return its stdout."""
        reply = self._request(code, keep=4096)
        deadline = time.monotonic() + TRANSFER_SECONDS
        while reply.status is None:
            self._receive(reply)
            if upload is not None and reply.stdout.endswith(b"go\n"):
                self._send(upload)
                upload = None
            if len(reply.stdout) > limit_mb * MB:
                self._channel.close()
                raise TooLargeError(f"over {limit_mb:g} MB")
            if time.monotonic() > deadline:
                raise SandboxLostError("The sandbox stopped answering.")
        self._await_stderr(reply)
        if reply.status:
            raise InfrastructureError(f"Files could not be copied into the sandbox: {reply.stderr[-500:]}")
        return bytes(reply.stdout[: reply.stdout.rindex(reply.marker)])

    def _request(self, code: str, keep: int) -> ShellReply:
        """Send shell code that sets `$status`. The reply is empty until `_receive` fills it."""
        reply = ShellReply(keep)
        marker = reply.marker.decode()
        request = f"{{ {self._unsent}{code}\necho {marker} $status; printf {marker} >&2; }}\n"
        self._unsent = ""
        self._send(request.encode(errors="surrogateescape"))
        return reply

    def _send(self, data: bytes) -> None:
        try:
            self._channel.send(data)
        except (OSError, ValueError) as error:
            raise SandboxLostError("The sandbox ended unexpectedly.") from error

    def _receive(self, reply: ShellReply) -> None:
        try:
            if chunk := self._channel.receive(POLL_SECONDS):
                reply.add(*chunk)
        except EOFError:
            logger.warning("%s: ended unexpectedly", self.name)
            raise SandboxLostError(f"The sandbox ended unexpectedly. {reply.stderr[-2000:]}".strip()) from None

    def _await_stderr(self, reply: ShellReply) -> None:
        """The status can arrive before the last of the output, which comes on another stream."""
        deadline = time.monotonic() + GRACE_SECONDS
        while not reply.stderr_ended and time.monotonic() < deadline:
            self._receive(reply)
