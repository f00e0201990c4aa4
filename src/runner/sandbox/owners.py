"""Labels that name the process that made something, so that only what has no living owner is swept."""

import os
import platform
from contextlib import suppress

from runner.records import digest


def _machine() -> str:
    """Process ids mean something only inside one namespace of one machine."""
    namespace = ""
    with suppress(OSError):
        namespace = os.readlink("/proc/self/ns/pid")
    return digest(platform.node(), namespace)[:12]


def this_process() -> str:
    return f"{_machine()}-{os.getpid()}"


def is_abandoned(owner: str) -> bool:
    import psutil

    machine, _, pid = owner.partition("-")
    return machine == _machine() and pid.isdigit() and not psutil.pid_exists(int(pid))
