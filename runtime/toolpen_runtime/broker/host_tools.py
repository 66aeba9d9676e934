"""Running a tool in the host's own process, so that a time limit or a cancellation still ends the wait for it."""

from __future__ import annotations

import contextvars
import signal
import sys
import threading
import weakref
from collections.abc import Callable
from queue import SimpleQueue

from toolpen_runtime.broker.stops import Stop


class Overrun(BaseException):
    """Raised inside a tool's code when its stop fires, past any `except Exception`."""


def run_until(stop: Stop, work: Callable[[], object]) -> object:
    """Give the result of `work`, or raise Overrun once `stop` fires."""
    if sys.platform != "win32" and threading.current_thread() is threading.main_thread():
        return _run_here(stop, work)
    if not hasattr(_threads, "partner"):
        _threads.partner = _Partner()
    try:
        return _threads.partner.run(stop, work)
    except BaseException as error:
        if not isinstance(error, Exception):
            del _threads.partner  # It may still be busy.
        raise


def _run_here(stop: Stop, work: Callable[[], object]) -> object:
    """The main thread can be woken from a system call by a signal, so the tool need not change threads."""
    thread = threading.get_ident()
    working = True

    def on_signal(number: int, frame: object) -> None:
        if working and stop.reason:
            raise Overrun
        if callable(outer):
            outer(number, None)

    def wake() -> None:
        signal.pthread_kill(thread, signal.SIGURG)

    # By default SIGURG is ignored, so one that comes late does no harm.
    outer = signal.getsignal(signal.SIGURG)
    signal.signal(signal.SIGURG, on_signal)
    try:
        stop.listen(wake)
        return work()
    finally:
        working = False
        stop.forget(wake)
        signal.signal(signal.SIGURG, outer or signal.SIG_DFL)


class _Partner:
    """A thread that runs one other thread's tool calls. It is always the same one, for tools that keep connections."""

    def __init__(self) -> None:
        self._jobs: SimpleQueue[Callable[[], None] | None] = SimpleQueue()
        self._thread = threading.Thread(
            target=_do_jobs, args=(self._jobs,), name="toolpen-host-tool", daemon=True
        )
        self._thread.start()
        weakref.finalize(self, self._jobs.put, None)

    def run(self, stop: Stop, work: Callable[[], object]) -> object:
        outcomes: SimpleQueue[tuple[object, BaseException | None] | None] = SimpleQueue()
        context = contextvars.copy_context()

        def job() -> None:
            try:
                outcomes.put((context.run(work), None))
            except BaseException as error:
                outcomes.put((None, error))

        def wake() -> None:
            outcomes.put(None)

        self._jobs.put(job)
        stop.listen(wake)
        try:
            outcome = outcomes.get()
        finally:
            stop.forget(wake)
        if outcome is None:
            import ctypes

            # It takes effect when the thread next runs Python code.
            ctypes.pythonapi.PyThreadState_SetAsyncExc(
                ctypes.c_ulong(self._thread.ident or 0), ctypes.py_object(Overrun)
            )
            raise Overrun
        if outcome[1]:
            raise outcome[1]
        return outcome[0]


def _do_jobs(jobs: SimpleQueue[Callable[[], None] | None]) -> None:
    try:
        while job := jobs.get():
            job()
            del job  # It holds the call's arguments.
    except Overrun:
        pass


_threads = threading.local()
