"""What the sandboxes that run the host's own programs have in common."""

import os
import platform
import shutil
import stat
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO

from runner.errors import SetupError
from runner.sandbox.base import BuildSettings
from runner.sandbox.channel import STDERR, STDOUT, Channel, Chunk
from runner.storage.home import Home

SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"


def remove_tree(path: Path) -> None:
    """Also removes folders that tests and package caches made read-only."""
    for folder, names, _ in os.walk(path):
        for name in (os.path.join(folder, name) for name in names):
            with suppress(OSError):
                if not os.path.islink(name):
                    os.chmod(name, stat.S_IRWXU)
    shutil.rmtree(path, ignore_errors=True)


class ProcessChannel(Channel):
    def __init__(self, command: Sequence[str], variables: Mapping[str, str], pass_fds: Sequence[int] = ()) -> None:
        super().__init__()
        pipe = subprocess.PIPE
        self.process = subprocess.Popen(
            command, stdin=pipe, stdout=pipe, stderr=pipe, env=variables, start_new_session=True, pass_fds=pass_fds
        )
        self._listen(self._chunks_of(STDOUT, self.process.stdout), self._chunks_of(STDERR, self.process.stderr))

    @staticmethod
    def _chunks_of(stream: int, pipe: IO[bytes] | None) -> Iterator[Chunk]:
        assert pipe
        with pipe:
            while data := os.read(pipe.fileno(), 2**16):
                yield stream, data

    def send(self, data: bytes) -> None:
        assert self.process.stdin
        self.process.stdin.write(data)
        self.process.stdin.flush()

    def beside(self, source: str) -> Channel:
        return ProcessChannel([sys.executable, "-I", "-S", "-u", "-c", source], {})

    def _kill(self) -> None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self.process.pid, 9)
        self.process.wait()
        with suppress(OSError):
            assert self.process.stdin
            self.process.stdin.close()


class HostSandbox(BuildSettings):
    @property
    def on_host(self) -> bool:
        return True

    @property
    def name(self) -> str:
        raise NotImplementedError

    def system(self, image: str, packages: Sequence[str], home: Home) -> str:
        if packages and shutil.which("dpkg-query"):
            listed = subprocess.run(
                ["dpkg-query", "-Wf=${Package} ${db:Status-Status}\n"], capture_output=True, text=True
            )
            if missing := [name for name in packages if f"{name} installed" not in listed.stdout.splitlines()]:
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
