import os
import pickle
import socket
import subprocess
import sys
import threading
import time

import psutil
import pytest

from runner.config.schema.limits import Limits
from runner.errors import InfrastructureError
from runner.sandbox.base import Recipe
from runner.sandbox.layers import BuildError, LayerCache
from runner.sandbox.local import LocalSandbox
from runner.sandbox.session import TooLargeError
from runner.storage.git import EXECUTABLE, LINK, File

TOOL = Recipe("tool", 'echo built > "$OWNBENCH_ENV/made"; echo 1.0 > "$OWNBENCH_ENV/lock"')


@pytest.fixture
def start(sandbox, shared_home):
    def open_session(**limits):
        layers = LayerCache(sandbox, shared_home, Limits(**limits))
        return layers.open([layers.get(TOOL)])

    return open_session


def test_files_go_in_and_come_out_byte_for_byte(start):
    files = {"é [x]/a b.bin": File(os.urandom(300_000)), "run.sh": File(b"#!/bin/sh\r\n", EXECUTABLE)}
    with start() as session:
        session.write(files)
        done = session.run("ln -s /etc/passwd link; mkfifo pipe; echo out; echo err >&2; exit 3", 30)
        assert done.status == 3
        assert done.output == "out\nerr\n"
        assert session.read(session.work, 1) == files | {"link": File(b"/etc/passwd", LINK)}
        with pytest.raises(TooLargeError):
            session.read(session.work, 0.1)


def test_variables_stay_text_and_the_hosts_are_absent(start, monkeypatch):
    monkeypatch.setenv("HOST_SECRET", "hidden")
    value = "a'b\"$(touch x) `y`\n{z}"
    with start() as session:
        assert session.run('printf %s "$V$HOST_SECRET"; ls', 30, {"V": value}).output == value


def test_there_is_no_network_and_the_system_is_read_only(start, shared_home):
    with socket.create_server(("127.0.0.1", 0)) as server, start() as session:
        connect = f"import socket; socket.create_connection(('127.0.0.1', {server.getsockname()[1]}))"
        assert "ConnectionRefusedError" in session.run(f'python3 -c "{connect}"', 30).output
        assert session.run("cat /opt/ownbench/tool/made", 30).output == "built\n"
        for path in ("/opt/ownbench/tool/new", "/usr/new", "/new"):
            assert not session.run(f"touch {path}", 30).ok
        assert not session.run(f"ls {shared_home.path}", 30).ok


def test_a_timeout_kills_every_process_and_keeps_the_files(start):
    with start() as session:
        done = session.run("echo kept > f; (trap '' TERM; setsid sleep 600) & sleep 600", 0.5)
        assert done.stopped_by == "time"
        assert session.run("cat f; grep -l '^sleep' /proc/[0-9]*/cmdline", 30).output == "kept\n"


def test_a_command_can_be_cancelled(start):
    cancel = threading.Event()
    threading.Timer(0.3, cancel.set).start()
    with start() as session:
        assert session.run("sleep 600", 600, cancel=cancel).stopped_by == "cancel"


def test_a_service_outlives_the_command_that_started_it_and_signals_work(start):
    with start() as session:
        assert session.run("sleep 600 & echo $! > pid", 30).ok
        assert session.run("kill -0 $(cat pid)", 30).ok
        interrupted = session.run("python3 -c 'import os, time; os.kill(os.getpid(), 2); time.sleep(9)'", 30)
        assert "KeyboardInterrupt" in interrupted.output


def test_endless_output_is_stopped_and_bounded(start):
    with start(output_mb=1) as session:
        done = session.run("head -c 200000000 /dev/zero; sleep 30", 60, keep=1000)
        assert done.stopped_by == "output"
        assert len(done.output) < 1100


@pytest.mark.parametrize(
    ("limit", "script"),
    [
        ({"memory_mb": 64}, "python3 -c 'import time; x = b\"x\" * 300_000_000; time.sleep(5)'"),
        (
            {"processes": 20},
            'python3 -c \'import subprocess as s; [p.wait() for p in [s.Popen(["sleep", "5"]) for _ in range(60)]]\'',
        ),
        ({"disk_mb": 4}, "head -c 20000000 /dev/zero > big"),
    ],
)
def test_a_limit_fails_the_command(start, limit, script):
    with start(**limit) as session:
        assert not session.run(script, 60).ok


def test_a_tree_too_big_for_the_disk_is_an_error_and_is_not_run_as_commands(start):
    with start(disk_mb=1) as session:
        with pytest.raises(InfrastructureError, match="could not be copied"):
            session.write({"big": File(b"\ntouch /tmp/ran\n" * 300_000)})
        assert session.run("test ! -e /tmp/ran", 30).ok


def test_a_program_beside_shares_only_loopback(start):
    serve = "import socket\ns = socket.create_server(('127.0.0.1', 4567))\nprint('up')\nprint(s.accept()[0].recv(9))"
    with start() as session:
        beside = session.beside(serve)
        heard = b""
        while b"up" not in heard:
            heard += beside.receive(30)[1]
        session.run("python3 -c \"import socket; socket.create_connection(('127.0.0.1', 4567)).send(b'hello')\"", 30)
        while b"hello" not in heard:
            heard += beside.receive(30)[1]
        beside.close()
    assert b"hello" in heard


def test_a_layer_is_built_once_and_a_failure_hides_credentials(sandbox, shared_home, monkeypatch):
    monkeypatch.setenv("TEAM_INDEX", "https://user:token@index.invalid/")
    stamp = Recipe("stamp", 'date +%N > "$OWNBENCH_ENV/lock"')
    assert len({LayerCache(sandbox, shared_home, Limits()).get(stamp).lock for _ in range(2)}) == 1
    with pytest.raises(BuildError) as failure:
        LayerCache(sandbox, shared_home, Limits()).get(
            Recipe("bad", "echo $TEAM_INDEX; false", host_variables=("TEAM_*",))
        )
    assert failure.value.log == "https://***@index.invalid/\n"


def test_named_system_files_are_hidden(sandbox, shared_home):
    layers = LayerCache(sandbox, shared_home, Limits())
    layer = layers.get(Recipe("hiding", "true", hide=("/usr/lib/python3*/json", "/usr/lib/python3*/this.py")))
    with layers.open([layer]) as session:
        assert session.run("cat /usr/lib/python3*/this.py /usr/lib/python3*/json/* 2>/dev/null", 30).output == ""
        assert session.run("cat /usr/lib/python3*/os.py", 30).ok


def test_a_layer_whose_hidden_files_could_not_be_listed_is_not_kept(bwrap, shared_home):
    layers = LayerCache(bwrap, shared_home, Limits(output_mb=0.01))
    with pytest.raises(BuildError, match="limit on output"):
        layers.get(Recipe("unlisted", "true", hide=("/usr/lib/python3*/json", "$(yes >&2)")))


def test_a_killed_runner_leaves_no_process(sandbox, shared_home):
    program = (
        "import pickle, sys\nfrom runner.sandbox.layers import *\n"
        "sandbox, home, recipe = pickle.load(sys.stdin.buffer)\n"
        "layers = LayerCache(sandbox, home, Limits())\nlayers.open([layers.get(recipe)]).run('sleep 60.0731', 600)"
    )

    def sleeping():
        return any(process.info["cmdline"] == ["sleep", "60.0731"] for process in psutil.process_iter(["cmdline"]))

    def eventually(condition):
        deadline = time.monotonic() + 40
        while not condition() and time.monotonic() < deadline:
            time.sleep(0.1)
        return condition()

    with subprocess.Popen([sys.executable, "-c", program], stdin=subprocess.PIPE) as runner:
        runner.stdin.write(pickle.dumps((sandbox, shared_home, TOOL)))
        runner.stdin.flush()
        assert eventually(sleeping)
        runner.kill()
    assert eventually(lambda: not sleeping())


def test_the_local_sandbox_stops_commands_and_cleans_up(shared_home):
    layers = LayerCache(LocalSandbox(), shared_home, Limits())
    layer = layers.get(TOOL)
    with layers.open([layer]) as session:
        assert session.run("sleep 600", 0.3).stopped_by == "time"
        assert session.run(f"cat {layer.path}/made", 30).output == "built\n"
    assert not os.path.exists(session.work)
