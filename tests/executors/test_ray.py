import importlib.util
import json
import re
import socket
import sys

import pytest
from support import cluster
from support.needs import need

from runner.config.schema.limits import Workers
from runner.errors import SetupError
from runner.executors.ray import RayExecutor
from runner.records import Call, Trial
from runner.storage.runs import RunFolder


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("cluster")


@pytest.fixture(scope="module")
def seen(folder, bwrap):
    """Ray is slow to start, so one cluster serves all of these tests."""
    need(importlib.util.find_spec("ray"), "needs the `ray` extra")
    need(cluster.available(), "needs `unshare`, `ip` and user namespaces")
    done = cluster.run_privately(["-c", "from support.cluster_jobs import main; main()"], folder, seconds=400)
    assert done.returncode == 0, done.stdout + done.stderr
    return json.loads((folder / "seen.json").read_text())


def test_a_run_loses_and_doubles_no_trial_when_a_node_dies(seen, folder):
    assert seen["status"] == 0, seen["output"]
    journal = list(RunFolder(folder / "driver" / "out").journal)
    assert sorted((*entry.key, entry.outcome) for entry in journal if isinstance(entry, Trial)) == [
        (f"light-{number}", repeat, "pass" if number % 2 else "fail")
        for number in range(1, 5)
        for repeat in range(1, 5)
    ]
    paid = [entry.key for entry in journal if isinstance(entry, Call) and not entry.estimated]
    assert len(paid) == 16
    assert len(set(paid)) == 16
    assert seen["calls"] <= 16 + 4  # only those in flight may be made again
    for node in ("head", "second"):
        assert any((folder / node / ".local/share/ownbench").iterdir())


def test_jobs_spread_over_the_nodes_each_with_its_own_home(seen, folder):
    assert seen["verify_size"] == 2
    assert {(place["NODE_KEY"], place["home"]) for place in seen["places"]} == {
        (node, f"{folder}/{node}/.local/share/ownbench") for node in ("head", "second")
    }
    assert seen["chosen_home"] == f"{folder}/head/elsewhere"


def test_worker_processes_are_reused(seen):
    assert len({place["pid"] for place in seen["places"]}) <= len(seen["places"]) / 4


def test_only_named_variables_leave_the_driver(seen):
    assert {place["SENT_KEY"] for place in seen["places"]} == {"sent"}
    assert {place["KEPT_KEY"] for place in seen["places"]} == {None}


def test_what_a_job_logs_reaches_the_driver_without_the_nodes_secrets(seen):
    assert re.search(r"^DEBUG runner.example \[.+\] the key is \[hidden\]$", seen["log"], re.MULTILINE)


def test_the_traceback_of_a_jobs_exception_reaches_the_drivers_log(seen):
    assert "in log_and_fail" in seen["log"]
    assert "KeyError: 'its cause'" in seen["log"]
    assert "ValueError: a bug" in seen["log"]


def test_an_exception_from_a_shared_object_reaches_the_caller_as_itself(seen):
    assert seen["refusal"] == "SetupError: over budget"


def test_a_shared_object_is_let_go_with_its_job(seen):
    assert seen["forgotten"]


def test_when_a_node_dies_test_runs_move_and_attempts_are_reported_lost(seen):
    lost = seen["before_kill"].count(["generate", "second"])
    assert lost
    assert ["verify", "second"] in seen["before_kill"]
    assert seen["after_kill"]["verify"] == ["head", "head"]
    assert [result.partition(":")[0] for result in seen["after_kill"]["generate"]] == [
        *["WorkerLost"] * lost,
        *["head"] * (2 - lost),
    ]
    assert seen["arrivals"] == [*seen["before_kill"], ["verify", "head"]]


def test_an_interrupt_leaves_without_waiting(seen):
    assert seen["queue_cancelled"]


def refusal(**keys):
    with pytest.raises(SetupError) as caught, RayExecutor(**keys).start(Workers()):
        pass
    return str(caught.value)


def test_a_missing_ray_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    assert ".[ray]" in refusal()


def test_bad_settings_are_refused_before_ray_is_loaded():
    need(importlib.util.find_spec("ray"), "needs the `ray` extra")
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{deaf.getsockname()[1]}"
        assert f"No Ray cluster answers at {address}" in refusal(address=address)
        assert "HOST:PORT" in refusal(address=f"http://{address}")
        assert "HOST:PORT" in refusal(address="local")
        assert "NO_SUCH_KEY" in refusal(address=address, forward_env=["NO_SUCH_KEY"])
