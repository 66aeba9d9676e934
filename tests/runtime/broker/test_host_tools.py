"""Tools that run in the host's own process."""

import asyncio
import sqlite3
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.cells import Marker, eventually
from toolpen import Tool, ToolError, tool
from toolpen_runtime.broker.calls import HOST_LANE, Broker
from toolpen_runtime.broker.host_tools import HostThread, caller_loop
from toolpen_runtime.broker.stops import Stop


class Tally(Tool):
    name = "tally"
    description = "Count the calls, in a database that only one thread may use."

    def setup(self):
        self.database, self.count = sqlite3.connect(":memory:"), 0

    def forward(self, pause: float = 0.005) -> int:
        """Count.

        Args:
            pause: How long to take.
        """
        count = self.count + 1
        time.sleep(pause)
        self.count = self.database.execute("select ?", [count]).fetchone()[0]
        return self.count

    def close(self):
        self.database.close()
        self.count = None


def on_another_thread(work):
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(work).result()


def test_plain_tools_take_turns_on_one_thread_from_run_to_run():
    tally, host = Tally(), HostThread()

    def call(_):
        return Broker([tally], host_thread=host).call("tally", {}, Stop())

    with ThreadPoolExecutor(4) as threads:
        assert sorted(threads.map(call, range(8))) == [*range(1, 9)]
    host.close_tools([tally])
    assert tally.count is None


@pytest.mark.slow
def test_a_connection_outlives_a_call_that_was_stopped():
    broker = Broker([Tally()])

    def calls():
        with Stop(0.1) as stop, pytest.raises(ToolError, match="cancelled"):
            broker.call("tally", {"pause": 0.5}, stop)
        return broker.call("tally", {}, Stop())

    assert on_another_thread(calls) == 1


def test_parallel_tools_overlap():
    meeting = threading.Barrier(2)

    @tool(parallel=True)
    def meet() -> int:
        """Meet."""
        return meeting.wait(30)

    broker = Broker([meet, Tally()])
    assert (broker.lane("meet"), broker.lane("tally")) == (None, HOST_LANE)
    with ThreadPoolExecutor(2) as threads:
        assert set(threads.map(lambda _: broker.call("meet", {}, Stop()), range(2))) == {0, 1}


@pytest.mark.parametrize("run", [lambda work: work(), on_another_thread], ids=["main", "other"])
def test_an_async_tool_that_timed_out_has_stopped(run):
    steps = []

    @tool(timeout=0.1)
    async def dawdle() -> None:
        """Dawdle."""
        try:
            await asyncio.sleep(60)
        finally:
            steps.append("cancelled")

    with pytest.raises(ToolError, match="timed out"):
        run(lambda: Broker([dawdle]).call("dawdle", {}))
    assert eventually(lambda: steps == ["cancelled"], 5)


@pytest.mark.slow
def test_the_program_of_a_stopped_tool_is_killed():
    marker, stop = Marker(), Stop()

    @tool
    def wait() -> None:
        """Wait."""
        subprocess.run([sys.executable, "-c", f"{marker.code}import time; time.sleep(60)"])

    threading.Thread(target=lambda: eventually(marker.processes) and stop.fire("ends")).start()
    with pytest.raises(ToolError, match="cancelled"):
        on_another_thread(lambda: Broker([wait]).call("wait", {}, stop))
    assert eventually(lambda: not marker.processes(), 5)


def test_async_tools_and_approvers_run_on_the_callers_loop():
    loops = []

    async def note(*_):
        loops.append(asyncio.get_running_loop())
        return True

    @tool(approval=True)
    async def look() -> bool:
        """Look."""
        return await note()

    async def main():
        caller_loop.set(asyncio.get_running_loop())
        await asyncio.to_thread(Broker([look], approve=note).call, "look", {}, Stop())
        assert loops == [asyncio.get_running_loop()] * 2

    asyncio.run(main())


def test_an_exception_group_shows_its_real_errors():
    @tool
    def gather() -> None:
        """Gather."""
        raise ExceptionGroup("in a TaskGroup", [ValueError("the real error")])

    with pytest.raises(ToolError, match=r"failed: ValueError: the real error$"):
        Broker([gather]).call("gather", {})
