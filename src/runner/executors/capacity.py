"""How many jobs a machine can run at once."""

import math
import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from runner.config.schema.limits import Workers
from runner.executors.base import Lane

BYTES_PER_TEST_RUN = 1 << 30
BYTES_PER_ATTEMPT = 256 << 20
ATTEMPTS_PER_CORE = 4  # an attempt mostly waits for its provider
MOST_ATTEMPTS = 32  # more at once mostly earns rate limits


@dataclass(frozen=True)
class Capacity:
    """What a machine or a cluster has for running jobs."""

    cores: int
    memory: int  # bytes

    def sizes(self, workers: Workers) -> dict[Lane, int]:
        attempts = min(self.cores * ATTEMPTS_PER_CORE, self.memory // BYTES_PER_ATTEMPT, MOST_ATTEMPTS)
        test_runs = min(self.cores, self.memory // BYTES_PER_TEST_RUN)
        return {"generate": workers.generate or max(1, attempts), "verify": workers.verify or max(1, test_runs)}


def this_machine(root: Path = Path("/")) -> Capacity:
    """The cores and free memory that this process may use, within the limits of its cgroup and those above it."""
    import psutil

    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    memory = psutil.virtual_memory().available
    for group in _cgroups(root):
        match _numbers(group, "cpu.max") or _numbers(group, "cpu.cfs_quota_us", "cpu.cfs_period_us"):  # v2, then v1
            case [quota, period] if quota > 0:
                cores = min(cores, math.ceil(quota / period))
        memory = min([memory, *_numbers(group, "memory.max"), *_numbers(group, "memory.limit_in_bytes")])
    return Capacity(cores, memory)


def _cgroups(root: Path) -> list[Path]:
    groups = []
    with suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, name = line.split(":", 2)
            own = Path(name.lstrip("/"))
            groups += [root / "sys/fs/cgroup" / controllers / level for level in (own, *own.parents)]
    return groups


def _numbers(group: Path, *files: str) -> list[int]:
    """Empty where the file is missing or says `max`."""
    try:
        return [int(word) for file in files for word in (group / file).read_text().split()]
    except (OSError, ValueError):
        return []
