"""Finding and ending the processes that a cell's code started."""

import os
import time

from toolpen_runtime.cell.quick_imports import signal

TYPE_CHECKING = False
if TYPE_CHECKING:
    from threading import Thread

_PATIENCE = 3.0  # Even a killed process needs its turn on a CPU to end.


def kill_strays(supervisor: int) -> bool:
    """Kill all of a cell's processes but its supervisor and the caller. Return whether all died."""
    deadline = time.monotonic() + _PATIENCE
    while time.monotonic() < deadline:
        strays = find(supervisor)
        if not strays:
            return True
        kill(strays)
        time.sleep(0.005)
    return False


def find(supervisor: int) -> set[int]:
    """Return a cell's living processes, apart from its supervisor and the caller."""
    return with_descendants(supervisor, {supervisor}) - {supervisor, os.getpid()}


def kill(processes: set[int]) -> None:
    for pid in processes:
        try:  # noqa: SIM105 - contextlib is slow to import
            os.kill(pid, signal.SIGKILL)
        except OSError:
            pass


def children_of(thread: "Thread") -> set[int]:
    try:
        with open(f"/proc/self/task/{thread.native_id}/children") as stream:
            return set(map(int, stream.read().split()))
    except OSError:
        return set()


def with_descendants(supervisor: int, processes: set[int]) -> set[int]:
    """Return those of the processes that are the cell's, and all that descend from them."""
    parents = _parents(supervisor)
    found = {pid for pid in processes if pid == supervisor or parents.get(pid) == supervisor}
    found |= {pid for pid in processes if parents.get(pid) == os.getpid()}
    while more := {pid for pid, parent in parents.items() if parent in found} - found:
        found |= more
    return found


def _parents(supervisor: int) -> dict[int, int]:
    """Return the parent of each living process. The supervisor stands in for an orphan's."""
    if os.path.realpath("/proc/self") != f"/proc/{os.getpid()}":
        return {}
    parents: dict[int, int] = {}
    in_group = set()
    for name in os.listdir("/proc"):
        try:
            with open(f"/proc/{int(name)}/stat", "rb") as stream:
                state, parent, group = stream.read().rpartition(b")")[2].split()[:3]
        except (OSError, ValueError):
            continue
        if state == b"Z" or name == "1":
            continue
        parents[int(name)] = int(parent)
        # A supervisor numbered 2 shares a PID namespace with only an init, which adopts orphans.
        if int(group) == supervisor or (supervisor, int(parent)) == (2, 1):
            in_group.add(int(name))
    return parents | {pid: supervisor for pid in in_group if parents[pid] not in in_group}
