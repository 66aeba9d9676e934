"""However its host ends, a cell leaves nothing behind."""

import json
import os
import signal
import subprocess
import sys

import pytest

from tests.support.cells import Marker, containers_of, eventually

HOST = """
import json, signal, sys
from toolpen import open_executor

signal.signal(signal.SIGINT, signal.default_int_handler)
name, options, marking, stuck = json.loads(sys.argv[1])
with open_executor(name, [], ["ctypes", "os", "signal"], None, **options) as session:
    print(session.run(marking + "kept = 1").error, flush=True)
    try:
        session.run(stuck)
    except KeyboardInterrupt:
        result = session.run("kept")
        lost = "lost" if result.variables_lost else result
        print("kept" if result.output == 1 else lost, flush=True)
        raise
"""
STUCK = """
import os, signal, time
open("note", "w").close()
if not os.fork():
    os.setsid()
    time.sleep(600)
"""


@pytest.fixture
def start_host(executor, tmp_path):
    hosts = []

    def start(stuck):
        """Start a host, and give it once its cell and a child of that cell are at work."""
        marker = Marker()
        command = [
            sys.executable,
            "-c",
            HOST,
            json.dumps([executor.name, executor.options, marker.code, STUCK + stuck]),
        ]
        environment = {**os.environ, "TMPDIR": str(tmp_path)}
        host = subprocess.Popen(
            command, env=environment, stdout=subprocess.PIPE, text=True, start_new_session=True
        )
        hosts.append(host)
        assert host.stdout.readline() == "None\n"
        # A cell under gVisor, or on another machine, cannot be seen from here.
        if marker.processes() or not executor.options:
            assert eventually(lambda: len(marker.processes()) == 2)
        return host, marker

    yield start
    for host in hosts:
        host.kill()
        host.communicate()


def assert_nothing_is_left(executor, host, marker, tmp_path):
    assert eventually(lambda: not marker.processes())
    assert eventually(lambda: not list(tmp_path.iterdir()))
    if executor.name == "docker":
        assert eventually(lambda: not containers_of(host.pid))


def test_a_host_that_is_killed_takes_its_stuck_cell_with_it(executor, start_host, tmp_path):
    host, marker = start_host(
        "signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())\nsum(range(10**18))"
    )
    host.kill()
    assert_nothing_is_left(executor, host, marker, tmp_path)


def test_ctrl_c_reaches_the_caller_and_the_session_can_go_on(executor, start_host, tmp_path):
    host, marker = start_host("time.sleep(600)")
    os.killpg(host.pid, signal.SIGINT)
    # On a busy machine the cell may be too slow to answer, and then it is killed.
    assert host.stdout.read() in ("kept\n", "lost\n")
    assert host.wait() == -signal.SIGINT
    assert_nothing_is_left(executor, host, marker, tmp_path)


def test_closing_ends_the_cell_and_its_children(executor):
    marker = Marker()
    with executor.open() as session:
        assert session.run(marker.code + STUCK).error is None
    assert eventually(lambda: not marker.processes())
