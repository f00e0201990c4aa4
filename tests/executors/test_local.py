import gc
import pickle
import subprocess
import sys
import threading
import weakref
from pathlib import Path

import pytest

from runner.config.schema.limits import Workers
from runner.errors import InfrastructureError, SetupError
from runner.executors.base import node_home
from runner.executors.capacity import Capacity, this_machine
from runner.executors.local import LocalExecutor
from runner.executors.outcomes import capture, result_of

GIB = 1 << 30


def fail(error):
    raise error


def test_each_lane_runs_its_jobs_in_order_and_the_block_waits_for_them():
    order = []
    with LocalExecutor().start(Workers(generate=1, verify=1)) as pool:
        for number in range(50):
            pool.submit("verify", order.append, number)
    assert order == list(range(50))


def test_a_full_lane_does_not_hold_up_the_other():
    together, go = threading.Barrier(4), threading.Event()

    def hold():
        together.wait(10)
        return go.wait(10)

    with LocalExecutor().start(Workers(generate=3, verify=1)) as pool:
        held = [pool.submit("generate", hold) for _ in range(3)]
        queued = pool.submit("generate", go.is_set)
        together.wait(10)
        pool.submit("verify", go.set).result(10)
    assert [future.result() for future in (*held, queued)] == [True] * 4


def test_an_exception_belongs_to_its_job_alone():
    with LocalExecutor().start(Workers(verify=1)) as pool:
        failed, next_one = pool.submit("verify", fail, SetupError("no")), pool.submit("verify", abs, -2)
    assert isinstance(failed.exception(), SetupError)
    assert next_one.result() == 2


def test_jobs_that_a_finished_job_leads_to_are_waited_for():
    done, go = [], threading.Event()
    with LocalExecutor().start(Workers(generate=1, verify=1)) as pool:
        first = pool.submit("generate", go.wait, 10)
        first.add_done_callback(lambda _: pool.submit("verify", done.append, "graded"))
        go.set()
    assert done == ["graded"]


def test_an_idle_pool_keeps_no_arguments():
    with LocalExecutor().start(Workers(verify=1)) as pool:
        account = threading.Event()
        alive = weakref.ref(account)
        pool.submit("verify", id, account)
        pool.submit("verify", abs, 1).result()
        del account
        gc.collect()
        assert alive() is None


def test_an_exception_cancels_the_queue_and_the_process_does_not_wait_for_running_jobs():
    program = """
import threading
from runner.config.schema.limits import Workers
from runner.executors.local import LocalExecutor
started = threading.Event()
try:
    with LocalExecutor().start(Workers(verify=1)) as pool:
        running = pool.submit("verify", lambda: (started.set(), threading.Event().wait()))
        queued = pool.submit("verify", print, "ran")
        started.wait()
        raise KeyboardInterrupt
except KeyboardInterrupt:
    assert running.running()
    assert queued.cancelled()
    assert pool.submit("verify", print, "ran").cancelled()
    print("interrupted")
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, timeout=60)
    assert done.stdout == "interrupted\n", done.stderr


def test_the_driver_shares_the_object_itself_and_keeps_its_own_home():
    with pickle.loads(pickle.dumps(LocalExecutor())).start(Workers()) as pool:
        assert pool.share(pool) is pool
        assert pool.submit("verify", node_home, Path("/here")).result() == Path("/here")


@pytest.mark.parametrize(
    ("cores", "memory", "generate", "verify"),
    [(2, 8 * GIB, 8, 2), (64, 256 * GIB, 32, 64), (16, 3 * GIB, 12, 3), (4, 1000, 1, 1)],
)
def test_lanes_are_sized_from_cores_and_memory(cores, memory, generate, verify):
    assert Capacity(cores, memory).sizes(Workers()) == {"generate": generate, "verify": verify}
    assert Capacity(cores, memory).sizes(Workers(generate=50, verify=7)) == {"generate": 50, "verify": 7}


@pytest.mark.parametrize(
    ("membership", "files"),
    [
        ("0::/ci/job", {"ci/cpu.max": "50000 100000", "ci/job/cpu.max": "max 100000", "ci/job/memory.max": "4096"}),
        (
            "4:cpu,cpuacct:/box\n3:memory:/box",
            {
                "cpu,cpuacct/cpu.cfs_quota_us": "100000",
                "cpu,cpuacct/cpu.cfs_period_us": "100000",
                "cpu,cpuacct/box/cpu.cfs_quota_us": "-1",
                "cpu,cpuacct/box/cpu.cfs_period_us": "100000",
                "memory/box/memory.limit_in_bytes": "4096",
            },
        ),
    ],
)
def test_a_container_counts_as_its_limits(tmp_path, membership, files):
    for name, text in {"proc/self/cgroup": membership, **{f"sys/fs/cgroup/{k}": v for k, v in files.items()}}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    assert this_machine(tmp_path) == Capacity(1, 4096)


class OverBudgetError(Exception):
    def __init__(self, limit, spent):
        super().__init__(f"{spent} is over {limit}")
        self.limit = limit


def test_an_exception_with_its_own_arguments_crosses_processes_whole():
    with pytest.raises(OverBudgetError, match="7 is over 5") as caught:
        result_of(capture(lambda: fail(OverBudgetError(5, 7))))
    assert caught.value.limit == 5


def test_an_exception_that_cannot_cross_is_still_told():
    with pytest.raises(InfrastructureError, match=r"ValueError: .*lock"):
        result_of(capture(lambda: fail(ValueError(threading.Lock()))))
