"""Calls that overlap in time, and calls that must be stopped."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.cells import Marker, eventually, sample_pack
from toolpen import ToolError, load_pack
from toolpen_runtime.broker.calls import Broker
from toolpen_runtime.broker.stops import Stop

pytestmark = pytest.mark.slow


def in_async(*lines):
    return "import asyncio, time\nasync def main():\n" + "".join(f"  {line}\n" for line in lines)


def test_each_call_reads_its_own_scratch_file(pack):
    code = (
        "import time\nopen('out', 'w').write('{}'); time.sleep(0.01); result = open('out').read()"
    )
    with ThreadPoolExecutor(8) as threads:
        assert "".join(threads.map(pack["plain"], map(code.format, "abcdefgh"))) == "abcdefgh"


def test_one_connection_serves_overlapping_sync_and_async_calls(pack):
    pack["plain"]("import sqlite3; kept['db'] = sqlite3.connect(':memory:')")
    query = "kept['db'].execute('select 1').fetchone()[0]"
    calls = [("plain", f"result = {query}"), ("awaiting", in_async(f"return {query}"))] * 6
    with ThreadPoolExecutor(6) as threads:
        assert set(threads.map(lambda call: pack[call[0]](call[1]), calls)) == {1}


def test_async_calls_overlap(pack):
    meet = in_async("return await kept.setdefault('meeting', asyncio.Barrier(2)).wait()")
    with ThreadPoolExecutor(2) as threads:
        assert set(threads.map(pack["awaiting"], [meet] * 2)) == {0, 1}


def test_the_wait_for_a_turn_is_off_the_clock_and_holds_up_no_parallel_tool(pack):
    wait = "import threading; kept.setdefault('go', threading.Event()).wait(30)"
    with ThreadPoolExecutor(2) as threads:
        threads.submit(pack["plain"], wait)
        assert eventually(lambda: pack["threadsafe"]("result = 'go' in kept"))
        queued = threads.submit(pack["hasty"], "result = 1")
        time.sleep(0.6)
        assert not queued.done()
        pack["threadsafe"]("kept['go'].set()")
        assert queued.result() == 1


def test_a_clone_shares_no_state_and_is_not_held_up(pack):
    pack["plain"]("kept['note'] = 1")
    with pack.clone() as other:
        assert other["plain"]("result = kept") == {}
    assert pack["plain"]("result = kept") == {"note": 1}


LATE = "time.sleep(0.8); kept['late'] = True"


@pytest.mark.parametrize(
    ("name", "code"),
    [
        ("hasty", f"import time; {LATE}"),
        ("threadsafe_hasty", f"import time; {LATE}"),
        ("awaiting_hasty", in_async(LATE)),
        ("awaiting_hasty", in_async("await asyncio.sleep(0.8)", "kept['late'] = True")),
        ("awaiting_hasty", in_async(f"def work(): {LATE}", "await asyncio.to_thread(work)")),
    ],
    ids=["sync", "parallel", "blocking async", "async", "async on a thread"],
)
def test_a_call_that_timed_out_has_stopped_and_the_state_is_kept(pack, name, code):
    pack["plain"]("kept['note'] = 1")
    with pytest.raises(ToolError, match=r"timed out at its time limit of 0.5 s.$"):
        pack[name](code)
    assert pack["plain"]("import time; time.sleep(0.35); result = kept") == {"note": 1}


@pytest.mark.parametrize("name", ["threadsafe_hasty", "awaiting_hasty"])
def test_a_stopped_calls_program_is_killed_and_the_other_calls_finish(pack, name):
    marker = Marker()
    command = f"sys.executable, '-S', '-c', {marker.code + 'import time; time.sleep(60)'!r}"
    code = f"import subprocess, sys\nsubprocess.run([{command}])"
    if name == "awaiting_hasty":
        code = in_async(
            "import sys", f"await (await asyncio.create_subprocess_exec({command})).wait()"
        )
    with ThreadPoolExecutor(1) as threads:
        other = threads.submit(pack["threadsafe"], "import time; time.sleep(1.2); result = 'done'")
        with pytest.raises(ToolError, match=r"timed out.*is restarted"):
            pack[name](code)
        assert not marker.processes()
        assert other.result() == "done"


def test_a_thread_that_a_stopped_call_left_ends_with_its_cell(pack):
    marker = Marker()
    spin = "threading.Thread(target=time.sleep, args=[60], daemon=True).start(); time.sleep(60)"
    with pytest.raises(ToolError, match="is restarted"):
        pack["hasty"](f"{marker.code}import threading, time; {spin}")
    assert not marker.processes()


def test_work_that_a_call_handed_to_an_older_pool_ends_with_its_cell(pack):
    marker = Marker()
    pool = "kept['pool'] = ThreadPoolExecutor(1); kept['pool'].submit(int).result()"
    pack["plain"](f"{marker.code}from concurrent.futures import ThreadPoolExecutor; {pool}")
    with pytest.raises(ToolError, match="is restarted"):
        pack["hasty"]("import time; kept['pool'].submit(time.sleep, 1).result()")
    assert not marker.processes()


def test_a_call_that_swallows_its_interrupt_ends_with_its_cell(pack):
    marker = Marker()
    pack["plain"](marker.code)
    retry = "import time\nwhile True:\n  try: time.sleep(0.8)\n  except: pass"
    with pytest.raises(ToolError, match="timed out"):
        pack["threadsafe_hasty"](retry)
    assert eventually(lambda: not marker.processes())


def test_a_disconnect_lets_a_sync_call_finish_and_cancels_an_async_one(pack):
    def disconnect_during(name, code):
        stop = Stop(gentle=True)
        threading.Timer(0.2, stop.fire, ["was cancelled"]).start()
        return Broker(pack.tools).call(name, {"code": code}, stop)

    assert disconnect_during("plain", "import time; time.sleep(0.4); result = 1") == 1
    with pytest.raises(ToolError, match="cancelled"):
        disconnect_during("awaiting", in_async("await asyncio.sleep(60)"))


def test_a_crash_shows_no_call_the_text_of_another(pack):
    with ThreadPoolExecutor(1) as threads:
        other = threads.submit(pack["threadsafe"], "import time; kept['in'] = 1; time.sleep(60)")
        assert eventually(lambda: pack["plain"]("result = 'in' in kept"))
        with pytest.raises(ToolError, match="exited with code 3"):
            pack["plain"]("import os; print('for alice only'); os._exit(3)")
    assert "exited with code 3" in str(other.exception()) and "alice" not in str(other.exception())


def test_leftover_files_do_not_fail_calls_for_good(pack):
    leave = "import tempfile; tempfile.NamedTemporaryFile(delete=False).write(bytes(6 << 20))"
    with pytest.raises(ToolError, match="Leftover files have filled /tmp"):
        for _ in range(3):
            pack["plain"](leave)
    pack["plain"](leave)


@pytest.mark.filterwarnings("ignore:The `local` executor")
def test_the_wait_for_a_turn_has_a_bound():
    marker = Marker()
    with (
        load_pack(sample_pack(), ["plain"], "local", max_wait=0.05) as pack,
        ThreadPoolExecutor(1) as threads,
    ):
        threads.submit(pack["plain"], f"{marker.code}import time; time.sleep(0.7)")
        assert eventually(marker.processes)
        with pytest.raises(ToolError, match=r"was not called: it waited 0.05 s.*parallel=True"):
            pack["plain"]("")
