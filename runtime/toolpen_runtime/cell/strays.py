"""Ending the processes that a cell's code started."""

import os
import signal
import time

_PATIENCE = 3.0  # Even a killed process needs its turn on a CPU to end.


def kill_strays(supervisor: int) -> bool:
    """Kill every process of this cell but the supervisor and the caller, and say whether none is left."""
    deadline = time.monotonic() + _PATIENCE
    while time.monotonic() < deadline:
        strays = _processes_under(supervisor) - {os.getpid()}
        if not strays:
            return True
        for pid in strays:
            try:  # noqa: SIM105 - contextlib is too slow to import here
                os.kill(pid, signal.SIGKILL)
            except OSError:
                pass
        time.sleep(0.005)
    return False


def _processes_under(supervisor: int) -> set[int]:
    """Find the living descendants of the supervisor, and the orphans in its process group."""
    parents: dict[int, int] = {}
    shows_us = os.path.realpath("/proc/self") == f"/proc/{os.getpid()}"
    for name in os.listdir("/proc") if shows_us else ():
        try:
            with open(f"/proc/{int(name)}/stat", "rb") as stream:
                state, parent, group = stream.read().rpartition(b")")[2].split()[:3]
        except (OSError, ValueError):
            continue
        # A supervisor numbered 2 is alone in a PID namespace with the sandbox's init, which adopts its orphans.
        is_ours = int(group) == supervisor or (supervisor, int(parent)) == (2, 1)
        if state != b"Z" and int(name) != 1:
            parents[int(name)] = supervisor if is_ours else int(parent)
    found = {supervisor}
    while more := {pid for pid, parent in parents.items() if parent in found} - found:
        found |= more
    return found - {supervisor}
