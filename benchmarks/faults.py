"""Throws faults at whole runs, and checks after each that nothing was lost, doubled or left behind.

usage, as root: PYTHONPATH=tests python benchmarks/faults.py IMAGE [COMMAND THAT RESTARTS THE ENGINE]
"""

import random
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle
from pathlib import Path

from support.campaign import Campaign
from support.cluster import wait_until
from support.provider import Refusal

from runner.sandbox import engine

KILLS = 50
WORK = Path(tempfile.mkdtemp(prefix="faults-"))


def folder() -> Path:
    return Path(tempfile.mkdtemp(dir=WORK))


def phase(campaign: Campaign) -> str:
    if (campaign.out / "summary.json").exists():
        return "logging"
    return "trials" if (campaign.out / "run.json").exists() else "mining"


def kills(sandboxes: list[list[str]]) -> str:
    chance, signals = random.Random(0), cycle([signal.SIGKILL, signal.SIGKILL, signal.SIGINT])
    phases: Counter[str] = Counter()
    repeated = 0
    for words in sandboxes:
        clean, started = Campaign(folder(), *words), time.monotonic()
        assert not clean.stop_after(600, signal.SIGKILL)
        seconds, goal = time.monotonic() - started, phases.total() + KILLS // len(sandboxes)
        while phases.total() < goal:
            campaign = Campaign(folder(), *words)
            while phases.total() < goal and campaign.stop_after(chance.uniform(0.1, 0.6) * seconds, next(signals)):
                phases[phase(campaign)] += 1
            repeated += campaign.finish()
    return f"{phases.total()} kills {dict(phases)}: {repeated} calls made again"


def engine_restart(docker: list[str], command: str) -> str:
    campaign = Campaign(folder(), *docker)
    with campaign.start() as run:
        wait_until(lambda: len(campaign.provider.served) > 4)
        subprocess.run(command, shell=True, check=True, capture_output=True)
        run.communicate()
    return f"engine restarted: status {run.returncode}, {campaign.finish()} calls made again"


def full_disk(kilobytes: int) -> str:
    place = folder()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=64m", "none", place], check=True)
    try:
        campaign = Campaign(place, "sandbox=bwrap")
        with campaign.start() as run:
            wait_until(lambda: len(campaign.provider.served) > 2 or kilobytes > 1000)
            subprocess.run(
                f"head -c 64m /dev/zero >filler 2>&-; truncate -s -{kilobytes}K filler", shell=True, cwd=place
            )
            assert b"Traceback" not in (output := run.communicate()[0]), output.decode()
        (place / "filler").unlink()
        campaign.interruptions += 1
        return f"disk full but for {kilobytes} kB: status {run.returncode}, {campaign.finish()} calls made again"
    finally:
        subprocess.run(["umount", "--lazy", place], check=True)


def provider_faults() -> str:
    campaign = Campaign(folder(), "sandbox=bwrap", "limits.stall_seconds=2")
    campaign.provider.faults = [None, "stall", None, "cut", None, Refusal(429), None, Refusal(500), None, "cut"]
    campaign.interruptions = 1
    return f"a stall, two cut replies, a 429 and a 500: {campaign.finish()} calls made again"


def shared_home(docker: list[str]) -> str:
    home = folder()
    with ThreadPoolExecutor() as pool:
        repeated = sum(pool.map(Campaign.finish, [Campaign(folder(), *docker, home=home) for _ in range(2)]))
    return f"two runs in one new home: {repeated} calls made again"


def main(image: str, restart: str = "") -> None:
    docker = ["sandbox=docker", f"sandbox.base_image={image}"]
    before = {container["Id"] for container in engine.api().containers(all=True)}
    for kilobytes in (0, 40, 1500):
        print(full_disk(kilobytes), flush=True)
    print(provider_faults(), shared_home(docker), sep="\n", flush=True)
    if restart:
        print(engine_restart(docker, restart), flush=True)
    print(kills([["sandbox=bwrap"], docker]), flush=True)
    left = {container["Id"] for container in engine.api().containers(all=True)} - before
    print(f"containers left: {len(left)}")
    sys.exit(bool(left))


if __name__ == "__main__":
    main(*sys.argv[1:]) if sys.argv[1:] else sys.exit(__doc__)
