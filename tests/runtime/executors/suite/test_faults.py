import threading

import pytest

from tests.support.cells import Marker, eventually, run_briefly
from toolpen import tool

IGNORE_SIGNALS = "import signal\nsignal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())\n"
UNSTOPPABLE = {
    "a loop in C": "sum(range(10**18))",
    "signals ignored": IGNORE_SIGNALS + "while True: pass",
    "a thread": "import threading\n"
    "threading.Thread(target=exec, args=('while True: pass',)).start()\nwhile True: pass",
}
# The worker's only pipe that is open for writing, beyond stdout and stderr, goes to the supervisor.
FORGE = """
import os, time
for descriptor in range(3, 20):
    try:
        os.write(descriptor, {data!r})
    except OSError:
        pass
time.sleep(60)
"""


def test_a_step_that_times_out_keeps_its_variables_and_loses_its_children(executor, patient):
    marker = Marker()
    with executor.open() as session:
        session.run(marker.code + "import os, time\nkept = 1")
        result = run_briefly(
            session,
            "print('before')\nif not os.fork():\n    os.setsid()\n    time.sleep(60)\n"
            "while True: pass",
        )
        assert "timed out" in result.error and "line 5: while True: pass" in result.error
        assert (result.stdout, result.variables_lost) == ("before\n", False)
        assert len(marker.processes()) <= 1
        assert session.run("kept").output == 1


@pytest.mark.parametrize("code", UNSTOPPABLE.values(), ids=UNSTOPPABLE)
def test_a_step_that_cannot_be_interrupted_is_killed_and_the_session_goes_on(executor, code):
    marker = Marker()
    with executor.open() as session:
        session.set_variables({"given": 5})
        session.run(marker.code + "lost = 1")
        result = run_briefly(session, code)
        assert (
            "timed out" in result.error
            and "variables and imports from earlier steps were lost" in result.error
        )
        assert result.variables_lost
        assert eventually(lambda: not marker.processes())
        after = session.run("(given, 'lost' in dir())")
        assert (after.output, after.variables_lost) == ((5, False), False)


def test_another_thread_can_cancel_a_step(executor, patient):
    @tool
    def begun() -> None:
        """Have the step cancelled in a moment."""
        threading.Timer(0.3, session.cancel).start()

    with executor.open(tools=[begun], timeout=None) as session:
        session.run("import time\nkept = 1")
        assert "was cancelled" in session.run("begun()\ntime.sleep(600)").error
        assert session.run("kept").output == 1


def test_a_crash_is_named_along_with_what_was_printed(session):
    result = session.run("import ctypes\nprint('last words')\nctypes.string_at(0)")
    assert "crashed with SIGSEGV" in result.error
    assert (result.stdout, result.variables_lost) == ("last words\n", True)
    assert session.run("1").output == 1


@pytest.mark.parametrize(
    ("data", "told"),
    [
        (b"garbage", "a frame of a kind that it may not send"),
        (b"\xf5\xff\xff\xff\xff", "over the limit of 256 MiB"),
        (b"\xf7\0\0\0\1x", "only a tool cell may use"),
    ],
    ids=["broken", "oversized", "forged"],
)
def test_a_bad_frame_ends_the_cell(session, data, told):
    result = session.run(FORGE.format(data=data))
    assert told in result.error and result.variables_lost
    assert session.run("1").output == 1


def test_a_flood_of_output_keeps_its_start_and_its_end(session):
    result = session.run("print('first')\nfor _ in range(300): print('x' * 100_000)\nprint('last')")
    assert result.stdout.startswith("first\n") and result.stdout.endswith("\nlast\n")
    assert "[... 29,900,311 bytes of output left out ...]" in result.stdout


def test_floods_of_disk_processes_and_memory_meet_their_limits(walled):
    processes = """
import os, time
children = 0
while children < 500:
    if not os.fork():
        time.sleep(60)
    children += 1
"""
    with walled.open(memory="128m", scratch="8m", processes=32) as session:
        assert (
            "OSError"
            in session.run("with open('flood', 'wb') as f:\n    f.write(bytes(16 << 20))").error
        )
        assert "memory" in session.run("hoard = [b'x' * (8 << 20) for _ in range(128)]").error
        assert session.run(processes).error
        assert session.run("globals().get('children', 0)").output < 32
