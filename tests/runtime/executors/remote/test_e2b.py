"""The e2b executor, with the real SDK, against a stand-in on loopback."""

import os
import signal
import subprocess
import sys
import threading
import time

import pytest

from tests.support.cells import Marker, eventually, sample_pack
from tests.support.e2b_service import e2b_service
from tests.support.executor_suite import WHOLE, assert_the_broker_carries_connections, run_suite
from toolpen import CellPool, ExecutorError, load_pack, open_executor
from toolpen.cli import main

pytestmark = pytest.mark.slow

HOST = """
import sys
from toolpen import open_executor
from toolpen_runtime.executors.e2b import launcher

launcher.LEASE_SECONDS = 5
session = open_executor("e2b")
print(session.run("1").output, flush=True)
sys.stdin.read()
print(session.run("2").variables_lost, flush=True)
"""


@pytest.fixture(scope="module")
def shared_service():
    with e2b_service() as service:
        yield service


@pytest.fixture
def service(shared_service, use):
    use(shared_service.environment)
    shared_service.sandboxes.clear()
    shared_service.refusals.clear()
    shared_service.kill_lag = 0
    yield shared_service
    assert eventually(lambda: not shared_service.running)


@pytest.fixture
def host(service):
    with subprocess.Popen(
        [sys.executable, "-c", HOST], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as process:
        assert process.stdout.readline() == b"1\n"
        yield process
        process.kill()


def endings(service):
    return [sandbox.ended_by for sandbox in service.sandboxes.values()]


def refusal(**options):
    with pytest.raises(ExecutorError) as refused, open_executor("e2b", **options) as session:
        session.run("1")
    return str(refused.value)


def test_the_suite_passes(service):
    # That test waits out a whole lease. One below does the same with a short one.
    run_suite("e2b", without=() if WHOLE else ["host_that_is_killed"])


def test_every_control_holds(service, capsys):
    assert main(["doctor", "--executor", "e2b"]) == 0, capsys.readouterr().out


def test_a_tools_connections_pass_the_broker_as_the_sandbox_is_closed_both_ways(service, use):
    use({"E2B_DEBUG": "true"})
    assert_the_broker_carries_connections("e2b")
    (sandbox,) = service.sandboxes.values()
    assert sandbox.request["allow_internet_access"] is False
    assert sandbox.request["network"] == {"allowPublicTraffic": False}
    assert not sandbox.request["autoPause"] and not sandbox.request["envVars"]
    assert sandbox.ended_by == "kill"


def test_closing_waits_for_a_kill_that_is_already_on_its_way(service):
    service.kill_lag = 1
    with load_pack(sample_pack(), ["echo"], "e2b") as pack:
        assert pack["echo"](1) == 1
    assert endings(service) == ["kill"]


def test_a_sandbox_outlasts_its_lease_and_is_killed_when_a_host_exits_without_closing_it(
    service, host
):
    time.sleep(6)
    assert host.communicate()[0] == b"False\n"
    assert endings(service) == ["kill"]


def test_the_sandbox_of_a_killed_host_ends_with_its_lease(service, host):
    os.kill(host.pid, signal.SIGKILL)
    assert eventually(lambda: endings(service) == ["time-out"])


def test_a_sandbox_that_is_lost_in_a_step_is_named_and_replaced(service):
    marker = Marker()
    with open_executor("e2b", additional_authorized_imports=["ctypes"]) as session:
        session.run("import time")
        threading.Thread(
            target=lambda: eventually(marker.processes) and service.lose(*service.running)
        ).start()
        result = session.run(marker.code + "time.sleep(50)")
        assert "its sandbox was lost" in result.error and result.variables_lost
        assert session.run("6 * 7").output == 42


def test_a_pool_kills_its_spare_sandboxes(service):
    with CellPool("e2b", size=1):
        assert len(service.running) == 1
    assert endings(service) == ["kill"]


@pytest.mark.parametrize("key", ["", "e2b_wrong"])
def test_a_missing_or_wrong_key_says_what_to_set(service, use, key):
    use({"E2B_API_KEY": key})
    assert refusal().endswith("Set E2B_API_KEY, or the executor option `api_key`.")


def test_an_unknown_template_is_named(service):
    assert "template 'huge' not found" in refusal(template="huge")


@pytest.mark.parametrize(
    ("route", "status", "advice", "made"),
    [
        ("sandboxes", 429, "within your plan's", 0),
        ("sandboxes", 503, "no room just now", 0),
        ("files", 507, "larger disk", 1),
        ("Start", 500, "could not start a cell", 1),
    ],
)
def test_a_refusal_comes_with_advice_and_leaves_no_sandbox(service, route, status, advice, made):
    service.refusals[route] = (status, "not now")
    assert advice in refusal()
    assert endings(service) == ["kill"] * made


def test_a_missing_extra_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "e2b", None)
    with pytest.raises(ImportError, match="pip install e2b"), open_executor("e2b") as session:
        session.run("1")
