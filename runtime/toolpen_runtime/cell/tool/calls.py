"""One call in a tool cell: what it has set going, and how all of that is stopped."""

from __future__ import annotations

import signal
import sys
import threading
import time
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any

from toolpen_runtime.cell import strays
from toolpen_runtime.cell.interrupts import Awaiter, Interrupted, raise_in

if TYPE_CHECKING:
    import asyncio
    from types import FrameType

    from toolpen_runtime.cell.frames import Message

# It is ignored by default, and tools have no use for it.
STOP_SIGNAL = signal.SIGURG
OWN_THREAD_NAME = "toolpen"
_CLEANUP_SECONDS = 0.5
_ANYIO = "AnyIO worker"
_POOLS = ("ThreadPoolExecutor", "asyncio", _ANYIO)

current_call: ContextVar[Call | None] = ContextVar("current_call", default=None)


class Call:
    def __init__(self, request: Message, awaiter: Awaiter) -> None:
        self.request, self.awaiter = request, awaiter
        self.threads: set[threading.Thread] = set()
        """Those that run the call's code now."""
        self.tasks: set[asyncio.Task[Any]] = set()
        self.processes: set[int] = set()
        """Those that the event loop started for it. The rest are found as its threads' children."""
        self.is_halted = False
        self._has_had_signal = self._is_behind_another = False
        self._threads_before = threading.enumerate()

    def halt(self, supervisor: int, seconds: float, *, is_alone: bool) -> Message | None:
        """Stop the call. Return what to tell the host, or None if it still runs after `seconds`.

        `settled` says that the call has left nothing running, so that the cell may be kept.
        """
        had_processes = bool(strays.find(supervisor))
        # The children are found first, as their own children are orphaned once they have died.
        children = self.processes.union(*map(strays.children_of, self.threads.copy()))
        family = strays.with_descendants(supervisor, children)
        self.is_halted = True
        for thread in self.threads - {threading.main_thread()}:
            if thread.name != OWN_THREAD_NAME or not self.awaiter.is_waiting:
                raise_in(thread)
        # MCP servers run a sync tool on one of these, and wait for it even when cancelled.
        for thread in _busy_in((_ANYIO,)) if is_alone else ():
            raise_in(thread)
        signal.pthread_kill(threading.main_thread().ident or 0, STOP_SIGNAL)
        time.sleep(0.005)
        strays.kill(family)

        deadline = time.monotonic() + seconds
        # A killed process still needs its turn on a CPU to end.
        while not self._has_stopped() or (family and family & strays.find(supervisor)):
            if time.monotonic() > deadline:
                return None
            time.sleep(0.005)
        return {"settled": not (had_processes or self._cancel_tasks() or self._left_threads())}

    def wait_until_unwound(self) -> bool:
        """Wait for a halted call's blocked threads. Return False if one wakes and carries on."""
        blocked_at = self._cpu_time()
        while self.threads and self._cpu_time() == blocked_at:
            time.sleep(0.05)
        deadline = time.monotonic() + _CLEANUP_SECONDS
        while self.threads and time.monotonic() < deadline:
            time.sleep(0.05)
        return not self.threads

    def on_signal(self) -> None:
        """Runs on the main thread, in the context of whatever code it has broken into."""
        if not self.is_halted or self._has_had_signal:
            return
        self._has_had_signal = True
        self.awaiter.cancel(on_loop_thread=True)
        self._is_behind_another = current_call.get() not in (None, self)
        is_on_main = self.awaiter.is_waiting or threading.main_thread() in self.threads
        if is_on_main and current_call.get() is self:
            raise Interrupted

    def _has_stopped(self) -> bool:
        """A blocked thread counts as stopped, since it meets the exception as soon as it wakes."""
        if threading.main_thread() in self.threads:
            return False
        # A task behind another call's blocking code is cancelled before it runs again.
        if self.awaiter.is_waiting and not self._is_behind_another:
            return False
        if not self.threads:
            return True
        before = self._cpu_time()
        time.sleep(0.1)
        return not self.threads or abs(self._cpu_time() - before) < 0.001

    def _cpu_time(self) -> float:
        if not hasattr(time, "pthread_getcpuclockid"):
            return time.process_time()
        try:
            clocks = [time.pthread_getcpuclockid(one.ident or 0) for one in self.threads.copy()]
            return sum(map(time.clock_gettime, clocks))
        except OSError:
            return 0.0  # The thread has just ended.

    def _cancel_tasks(self) -> bool:
        tasks = [task for task in list(self.tasks) if not (task.done() or task.cancelling())]
        for task in tasks:
            task.get_loop().call_soon_threadsafe(task.cancel)
        return bool(tasks)

    def _left_threads(self) -> bool:
        """Tell whether a thread of the tools' own may still be doing this call's work."""
        unpooled = {
            thread
            for thread in threading.enumerate()
            if not thread.name.startswith((OWN_THREAD_NAME, *_POOLS))
        }
        return bool((_busy_in(_POOLS) | unpooled.difference(self._threads_before)) - self.threads)


def _busy_in(pools: tuple[str, ...]) -> set[threading.Thread]:
    """Return the threads of some pools, named by prefix, that are not waiting for a job."""
    stacks = sys._current_frames()
    return {
        thread
        for thread in threading.enumerate()
        if thread.name.startswith(pools) and not _is_idle(stacks.get(thread.ident or 0))
    }


def _is_idle(frame: FrameType | None) -> bool:
    """Tell whether a pool's thread, whose innermost frame this is, waits for a job."""
    is_at_queue = False
    while frame and frame.f_globals.get("__name__") in ("threading", "queue"):
        is_at_queue |= frame.f_globals["__name__"] == "queue"
        frame = frame.f_back
    if frame is None:
        return True
    module = frame.f_globals.get("__name__", "")
    if module == "concurrent.futures.thread":
        return frame.f_code.co_name == "_worker"
    return is_at_queue and module.startswith("anyio")
