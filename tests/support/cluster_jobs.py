"""What the cluster's tests run inside its namespaces. It writes what it saw to seen.json."""

import gc
import itertools
import json
import logging
import os
import re
import subprocess
import sys
import threading
import weakref
from pathlib import Path

from support.cluster import ADDRESS, head_node, second_node, wait_until

from runner.config.schema.limits import Workers
from runner.errors import SetupError
from runner.executors.base import node_home
from runner.executors.ray import RayExecutor
from runner.redaction import hide


class DriverObject:
    """Shared with jobs, which wait at it until `go` is set."""

    def __init__(self):
        self.arrivals = []
        self.go = threading.Event()

    def wait(self, lane, node):
        self.arrivals.append((lane, node))
        return self.go.wait(120)

    def refuse(self, reason):
        raise SetupError(reason)


def describe_worker():
    names = ("NODE_KEY", "SENT_KEY", "KEPT_KEY")
    return {"pid": os.getpid(), "home": str(node_home(Path("/driver"))), **{name: os.getenv(name) for name in names}}


def wait_for_driver(shared, lane):
    shared.wait(lane, os.environ["NODE_KEY"])
    return os.environ["NODE_KEY"]


def be_refused(shared):
    shared.refuse(reason="over budget")


def log_and_fail():
    hide("known-only-on-the-node")
    logging.getLogger("runner.example").debug("the key is %s", "known-only-on-the-node")
    raise ValueError("a bug") from KeyError("its cause")


def is_collected(reference):
    gc.collect()
    return reference() is None


def result_of(future):
    error = future.exception(120)
    return f"{type(error).__name__}: {error}" if error else future.result()


def pool_alone(second):
    os.environ.update(SENT_KEY="sent", KEPT_KEY="kept")
    logging.basicConfig(filename="driver.log", format="%(levelname)s %(name)s %(message)s")
    logging.getLogger("runner").setLevel(logging.DEBUG)
    seen = {}
    with RayExecutor(address=ADDRESS, forward_env=["SENT_KEY"]).start(Workers(generate=2)) as pool:
        seen["verify_size"] = pool.size("verify")
        descriptions = [pool.submit("verify", describe_worker) for _ in range(20)]
        seen["places"] = [result_of(future) for future in descriptions]

        result_of(pool.submit("verify", log_and_fail))
        seen["log"] = Path("driver.log").read_text()

        shared = DriverObject()
        alive = weakref.ref(shared)
        seen["refusal"] = result_of(pool.submit("verify", be_refused, pool.share(shared)))
        del shared
        wait_until(lambda: is_collected(alive), 10)
        seen["forgotten"] = alive() is None

        shared = DriverObject()
        futures = {lane: [] for lane in ("generate", "verify")}
        for lane in ("generate", "generate", "verify", "verify"):
            futures[lane].append(pool.submit(lane, wait_for_driver, pool.share(shared), lane))
        wait_until(lambda: len(shared.arrivals) == 4)
        seen["before_kill"] = list(shared.arrivals)
        second.kill()
        shared.go.set()
        seen["after_kill"] = {lane: sorted(map(result_of, each)) for lane, each in futures.items()}
        seen["arrivals"] = shared.arrivals
    return seen


def interrupted():
    shared = DriverObject()
    try:
        with RayExecutor(address=ADDRESS, home="~/elsewhere").start(Workers(verify=1)) as pool:
            home = pool.submit("verify", describe_worker).result(120)["home"]
            pool.submit("verify", wait_for_driver, pool.share(shared), "verify")
            queued = pool.submit("verify", describe_worker)
            wait_until(lambda: shared.arrivals)
            raise KeyboardInterrupt
    except KeyboardInterrupt:
        return {"chosen_home": home, "queue_cancelled": queued.cancelled()}


def evaluation(driver, second):
    """The product's own command. Odd tasks get the right patch, and the second node dies during the third round."""
    from support.folders import RIGHT, write_tasks
    from support.provider import KEY_VARIABLE, Provider
    from support.provider_formats import Turn

    provider = Provider()
    arrivals = itertools.count(1)

    def reply(request):
        arrival = next(arrivals)
        if arrival == 10:
            second.kill()
        number = int(re.search(r"number.txt\D+(\d)", json.dumps(request))[1])
        return Turn(f"```diff\n{RIGHT if number % 2 else RIGHT.replace('green', f'amber {arrival}')}```")

    provider.script = reply
    provider.delay = 0.3
    model = provider.model()
    done = subprocess.run(
        [
            *(sys.executable, "-m", "runner", *write_tasks(driver / "tasks", 4), "repeats=4", "sandbox=bwrap"),
            *("executor=ray", f"executor.address={ADDRESS}", "workers.generate=4", "harness=oneshot"),
            *(f"model={model.id}", f"model.base_url={model.base_url}", f"model.api_key_env={KEY_VARIABLE}"),
            *("model.price={input:3,output:15}", "tracking=none", f"home={driver}/home", f"out={driver}/out"),
        ],
        env={**os.environ, KEY_VARIABLE: "not-the-key-that-the-nodes-hold"},
        capture_output=True,
        text=True,
    )
    return {"status": done.returncode, "output": done.stdout + done.stderr, "calls": len(provider.served)}


def main():
    from support.provider import KEY, KEY_VARIABLE

    os.environ[KEY_VARIABLE] = KEY
    folder = Path.cwd()
    driver = folder / "driver"
    driver.mkdir(exist_ok=True)
    head_node(folder, driver)
    seen = evaluation(driver, second_node(folder, driver))
    seen |= pool_alone(second_node(folder, driver)) | interrupted()
    (folder / "seen.json").write_text(json.dumps(seen))
