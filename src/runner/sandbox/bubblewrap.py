"""A sandbox of Linux namespaces around the host's own programs."""

import glob
import json
import os
import shutil
import subprocess
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from runner.config.schema.limits import Limits
from runner.errors import SetupError
from runner.sandbox.base import LAYERS, NOBODY, ROOT, SHELL, Launch
from runner.sandbox.channel import Channel
from runner.sandbox.host import SYSTEM_PATH, HostSandbox, ProcessChannel
from runner.settings import setting

SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/nix/store")
# What programs need from /etc. The rest can hold credentials.
ETC = (
    "alternatives ca-certificates* crypto-policies debian_version fonts group hosts java* ld.so.* locale* magic* "
    "maven/m2.conf maven/logging mime.types nsswitch.conf os-release passwd perl pki/ca-trust pki/java pki/tls/cert* "
    "postgresql-common protocols python3* services shells ssl/certs ssl/openssl.cnf terminfo timezone"
)
SOURCE_FOLDERS = ("/usr/src/", "/usr/local/src/")
WRITABLE = (ROOT, "/tmp", "/var/tmp", "/run", "/dev/shm")
WATCH_SECONDS = 0.1
JOIN_NETWORK = """
import ctypes, fcntl, os
_network = os.open("/proc/{pid}/ns/net", os.O_RDONLY)
for _namespace in (fcntl.ioctl(_network, 0xB701), _network):  # NS_GET_USERNS: its owner grants the right to join
    if ctypes.CDLL(None, use_errno=True).setns(_namespace, 0):
        raise OSError(ctypes.get_errno(), "cannot join the sandbox's network")
"""


@cache
def _system_mounts() -> tuple[str, ...]:
    options: list[str] = []
    for path in filter(os.path.exists, SYSTEM):
        if os.path.islink(path):
            options += ["--symlink", os.readlink(path), path]
        else:
            options += ["--ro-bind", path, path]
    for pattern in ETC.split():
        for path in glob.glob(f"/etc/{pattern}"):
            options += ["--ro-bind-try", path, path]
    return tuple(options)


@cache
def _can_size_folders() -> bool:
    return b"--size" in subprocess.run(["bwrap", "--help"], capture_output=True).stdout


def _tmpfs(path: str, size: int | None) -> list[str]:
    if size and _can_size_folders():
        return ["--size", str(size), "--tmpfs", path]
    return ["--tmpfs", path]


class BubblewrapChannel(ProcessChannel):
    """Namespaces limit neither memory nor processes, so both are watched from outside."""

    def __init__(self, options: Sequence[str], limits: Limits | None) -> None:
        reader, writer = os.pipe()
        with open(reader, "rb") as info:
            try:
                command = [str(shutil.which("bwrap")), "--info-fd", str(writer), *options, *SHELL]
                super().__init__(command, {"PATH": SYSTEM_PATH}, [writer])
            finally:
                os.close(writer)
            self._pid = json.loads(info.read() or "{}").get("child-pid")
        self._limits = limits
        self._next_check = time.monotonic() + WATCH_SECONDS

    def beside(self, source: str) -> Channel:
        return super().beside(f"{JOIN_NETWORK.format(pid=self._pid)}exec({source!r})")

    def breach(self) -> str | None:
        if not self._limits or time.monotonic() < self._next_check:
            return None
        self._next_check = time.monotonic() + WATCH_SECONDS
        root = f"/proc/{self._pid}/root"
        try:
            processes = [f"{root}/proc/{name}" for name in os.listdir(f"{root}/proc") if name.isdigit()]
            disks = [os.statvfs(root + path) for path in WRITABLE]
        except OSError:
            return None
        if len(processes) > self._limits.processes or _total(processes, "status", b"Threads:") > self._limits.processes:
            return "processes"
        files_kb = sum(disk.f_frsize * (disk.f_blocks - disk.f_bfree) for disk in disks) / 1024
        room_kb = self._limits.memory_mb * 1024 - files_kb
        # VmRSS is quick to read, but counts a shared page once for each process. Pss is exact.
        if _total(processes, "status", b"VmRSS:") > room_kb and _total(processes, "smaps_rollup", b"Pss:") > room_kb:
            return "memory"
        return None


def _total(processes: Sequence[str], file: str, label: bytes) -> int:
    """The sum of one figure over folders of /proc. A process that has ended counts as 0."""
    total = 0
    for process in processes:
        with suppress(OSError, IndexError):
            _, _, after_label = Path(process, file).read_bytes().partition(b"\n" + label)
            total += int(after_label.split(maxsplit=1)[0])
    return total


class BubblewrapSandbox(HostSandbox):
    """Shows the host's system folders read-only, and nothing else of the host."""

    name = "bwrap"
    host_paths: tuple[Path, ...] = setting((), "More host folders to show, read-only, such as a compiler's.")

    def check(self) -> str:
        if not shutil.which("bwrap"):
            raise SetupError("bubblewrap is not installed. On Debian and Ubuntu: `apt-get install bubblewrap`.")
        options = self._options(Launch(system="", limits=Limits()))
        probe = subprocess.run(["bwrap", *options, "true"], capture_output=True, text=True)
        if probe.returncode:
            raise SetupError(
                f"bubblewrap cannot start a sandbox here ({probe.stderr.strip()}). "
                "Allow unprivileged user namespaces, or use sandbox=docker."
            )
        return subprocess.run(["bwrap", "--version"], capture_output=True, text=True).stdout.strip()

    def mount_point(self, volume: str, name: str) -> str:
        return f"{LAYERS}/{name}"

    def start(self, launch: Launch) -> Channel:
        return BubblewrapChannel(list(self._options(launch)), launch.limits)

    def _options(self, launch: Launch) -> Iterator[str]:
        yield from ("--unshare-all", "--unshare-user", "--uid", NOBODY, "--gid", NOBODY, "--cap-drop", "ALL")
        yield from ("--as-pid-1", "--die-with-parent", "--hostname", "localhost", "--proc", "/proc", "--dev", "/dev")
        yield from _system_mounts()
        if not launch.limits:
            yield from ("--share-net", "--ro-bind-try", "/etc/resolv.conf", "/etc/resolv.conf")
        for path in WRITABLE:
            yield from _tmpfs(path, launch.limits.disk_mb * 2**20 if launch.limits else None)
        shown = sorted({*launch.host_paths, *(str(path.resolve()) for path in self.host_paths)})
        for path in shown:
            if not _is_inside(path, SYSTEM):
                yield from ("--ro-bind", path, path)
        yield from _masks([*SOURCE_FOLDERS, *launch.hidden], shown)
        for mount in launch.mounts:
            yield from ("--bind" if mount.writable else "--ro-bind", mount.volume, mount.path)
        yield from ("--remount-ro", "/dev", "--remount-ro", "/", "--chdir", ROOT)


def _is_inside(path: str, folders: Sequence[str]) -> bool:
    return any(f"{path}/".startswith(f"{folder.rstrip('/')}/") for folder in folders)


def _masks(hidden: Sequence[str], shown: Sequence[str]) -> Iterator[str]:
    """Cover what must stay unseen, then show again the programs that were installed inside it."""
    covered: list[str] = []
    for path in sorted({os.path.realpath(path) for path in hidden if os.path.exists(path)}):
        if not _is_inside(path, [*SYSTEM, *shown]) or _is_inside(path, covered):
            continue
        covered.append(path)
        if os.path.isdir(path):
            yield from _tmpfs(path, size=4096)
        else:
            yield from ("--ro-bind", os.devnull, path)
    for path in shown:
        if path not in covered and _is_inside(path, covered):
            yield from ("--ro-bind", path, path)
