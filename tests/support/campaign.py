"""One paid run from a new home, through mining, generation, grading and logging, for faults to be thrown at."""

import json
import os
import re
import subprocess
from collections import Counter

import psutil
from support import counter
from support.cluster import wait_until
from support.product import Product
from support.provider import KEY, KEY_VARIABLE, Provider
from support.provider_formats import Turn
from support.tracking import assert_logged, connect

from runner.config.schema.tracking import TrackingSettings
from runner.records import Trial
from runner.storage.home import Home
from runner.storage.runs import RunFolder

TASKS, REPEATS, CALLS_AT_ONCE = 6, 3, 2
MARK = "OWNBENCH_CAMPAIGN"  # every process that a command starts outside a sandbox inherits it


class Campaign:
    """Odd tasks get the right patch. No two replies are equal, so no verdict comes from the cache."""

    def __init__(self, folder, *words, home=None):
        os.environ[KEY_VARIABLE] = KEY
        self.provider, self.interruptions = Provider(), 0
        self.provider.script, self.provider.delay = self._reply, 0.2
        self.out, self.product = folder / "out", Product(folder, home or folder / "home", ())
        self.words = [f"repo={counter.write_history(folder / 'counter', TASKS).path}", *counter.SETTINGS]
        self.words += [*self.provider.words(), "harness=oneshot", f"repeats={REPEATS}", "tracking=local"]
        self.words += [f"workers.generate={CALLS_AT_ONCE}", *words]

    def _reply(self, request):
        number = int(re.search(r"Print number (\d)", json.dumps(request))[1])
        answer = f"echo {number if number % 2 else 0} # {os.urandom(4).hex()}"
        return Turn(counter.fix(number).replace(f"echo {number}", answer))

    def start(self):
        command, pipe = self.product.command(*self.words, out=self.out), subprocess.PIPE
        return subprocess.Popen(command, env=os.environ | {MARK: str(self.out)}, stdout=pipe, stderr=subprocess.STDOUT)

    def stop_after(self, seconds, signal):
        """Whether the command was still going."""
        with self.start() as run:
            try:
                run.communicate(timeout=seconds)
            except subprocess.TimeoutExpired:
                run.send_signal(signal)
                run.communicate(timeout=60)
                self.interruptions += 1
                return True
        return False

    def finish(self, uri=None):
        """Resumes, checks that nothing was lost, doubled or left behind, and gives the number of calls made again."""
        with self.start() as run:
            output = run.communicate()[0].decode()
        assert run.returncode == 0, output
        folder = RunFolder(self.out)
        record = folder.load()
        scored = Counter(entry.key for entry in folder.journal if isinstance(entry, Trial) and entry.outcome != "error")
        assert list(scored.values()) == [1] * TASKS * REPEATS
        right = {task.id for task in record.tasks if int(task.statement.split()[2]) % 2}
        assert all(trial.outcome == ("pass" if trial.task in right else "fail") for trial in record.trials)
        repeated = len(self.provider.served) - TASKS * REPEATS
        assert 0 <= repeated <= self.interruptions * CALLS_AT_ONCE
        assert_logged(connect(TrackingSettings(uri=uri), Home(self.product.home)), folder)
        wait_until(lambda: not self._processes(), 10)
        self.provider.shutdown()
        return repeated

    def _processes(self):
        found = (process.info for process in psutil.process_iter(["environ", "cmdline"]))
        return [
            info
            for info in found
            if (info["environ"] or {}).get(MARK) == str(self.out)
            or any(word.startswith(f"{self.product.home}/volumes/") for word in info["cmdline"] or ())
        ]
