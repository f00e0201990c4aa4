"""Whole commands, timed from outside."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any

import psutil


@dataclass(frozen=True)
class Timing:
    seconds: float
    cpu_seconds: float  # of the whole machine, as sandboxed processes are nobody's children
    megabytes: float


def _busy() -> float:
    times = psutil.cpu_times()
    return times.user + times.nice + times.system


def timed(command: Sequence[object], cwd: Path, status: int = 0, env: Mapping[str, str] | None = None) -> Timing:
    with tempfile.TemporaryFile() as log:
        busy, started = _busy(), time.monotonic()
        process = subprocess.Popen(list(map(str, command)), cwd=cwd, env=env, stdout=log, stderr=log)
        _, ending, usage = os.wait4(process.pid, 0)
        timing = Timing(time.monotonic() - started, _busy() - busy, usage.ru_maxrss / 1024)
        process.returncode = os.waitstatus_to_exitcode(ending)
        if process.returncode != status:
            log.seek(0)
            sys.exit(f"{command} ended with {process.returncode}:\n{log.read().decode()[-3000:]}")
    return timing


def typical(run: Callable[[], Timing], times: int = 3) -> float:
    return median(run().seconds for _ in range(times))


def row(work: str, ours: float, against: str, theirs: float, faster: bool = False) -> str:
    ratio = f"{theirs / ours:.1f}x faster" if faster else f"{ours / theirs:.2f}x"
    return f"| {work} | {ours:.2f} s | {against} | {theirs:.2f} s | {ratio} |"


class Place:
    """A folder with a home of its own."""

    def __init__(self, path: Path) -> None:
        path.mkdir(parents=True, exist_ok=True)
        self.path = self.out = path

    def new(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.path))

    def ownbench(self, *words: str, status: int = 0) -> Timing:
        self.out = self.new()
        ours = [f"home={self.path}/home", f"out={self.out}", "reuse_verdicts=false", "repeats=1", "sandbox=bwrap"]
        return timed([sys.executable, "-m", "runner", *ours, *words], self.path, status)

    def rows(self, name: str) -> list[dict[str, Any]]:
        return [json.loads(line) for line in (self.out / f"{name}.jsonl").read_bytes().splitlines()]

    def passes(self) -> int:
        return sum(trial["outcome"] == "pass" for trial in self.rows("trials"))
