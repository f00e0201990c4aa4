"""What the sandboxes that run the host's own programs have in common."""

import os
import platform
import shutil
import signal
import stat
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO, ClassVar, cast

from runner.errors import SetupError
from runner.sandbox.base import BuildSettings
from runner.sandbox.channel import STDERR, STDOUT, Channel, Chunk
from runner.storage.home import Home

SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"


def remove_tree(path: Path) -> None:
    """Also removes folders that tests and package caches made read-only."""
    for parent, names, _ in os.walk(path):
        for name in names:
            folder = Path(parent, name)
            with suppress(OSError):
                if not folder.is_symlink():
                    folder.chmod(stat.S_IRWXU)
    shutil.rmtree(path, ignore_errors=True)


def _chunks(stream: int, pipe: IO[bytes] | None) -> Iterator[Chunk]:
    assert pipe
    with pipe:
        while data := os.read(pipe.fileno(), 2**16):
            yield stream, data


class ProcessChannel(Channel):
    """A child process that leads its own process group."""

    def __init__(self, command: Sequence[str], variables: Mapping[str, str], pass_fds: Sequence[int] = ()) -> None:
        super().__init__()
        pipe = subprocess.PIPE
        self.process = subprocess.Popen(
            command, stdin=pipe, stdout=pipe, stderr=pipe, env=variables, start_new_session=True, pass_fds=pass_fds
        )
        self._stdin = cast(IO[bytes], self.process.stdin)
        self._listen(_chunks(STDOUT, self.process.stdout), _chunks(STDERR, self.process.stderr))

    def send(self, data: bytes) -> None:
        self._stdin.write(data)
        self._stdin.flush()

    def beside(self, source: str) -> Channel:
        return ProcessChannel([sys.executable, "-I", "-S", "-u", "-c", source], {})

    def _kill(self) -> None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()
        with suppress(OSError):
            self._stdin.close()


class HostSandbox(BuildSettings):
    """The host is the system, and volumes are folders in `home`."""

    name: ClassVar[str]
    on_host: ClassVar[bool] = True

    def system(self, image: str, packages: Sequence[str], home: Home) -> str:
        if packages and shutil.which("dpkg-query"):
            query = ["dpkg-query", "-Wf=${Package} ${db:Status-Status}\n"]
            statuses = subprocess.run(query, capture_output=True, text=True).stdout.splitlines()
            missing = [name for name in packages if f"{name} installed" not in statuses]
            if missing:
                raise SetupError(
                    f"sandbox={self.name} uses this machine's system packages, and it lacks {', '.join(missing)}. "
                    f"Run `apt-get install {' '.join(missing)}`, or use sandbox=docker."
                )
        return " ".join([platform.system(), platform.machine(), *platform.libc_ver()])

    def volume(self, home: Home, name: str) -> str:
        return str(home.folder("volumes", self.name, name))

    def volumes(self, home: Home) -> set[str]:
        return {path.name for path in home.folder("volumes", self.name).iterdir()}

    def remove_volume(self, home: Home, name: str) -> None:
        remove_tree(home.folder("volumes", self.name) / name)

    def sweep(self) -> None:
        """A host sandbox ends with the runner and leaves nothing."""
