"""Telling work to end: at a time limit, on request, or because the work that it is part of has ended."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar

from toolpen_runtime.broker.alarms import Alarm

# How long a cell has to answer an interrupt before it is killed.
GRACE = 0.6

current_stop: ContextVar[Stop | None] = ContextVar("current_stop", default=None)


class Stop:
    """Fires once, with a reason that completes "The step ..." or "The tool ...".

    Inside a `with` block it fires by itself after `timeout` seconds, and when `parent` fires.
    """

    def __init__(self, timeout: float | None = None, parent: Stop | None = None) -> None:
        self.reason: str | None = None
        self._timeout, self._parent = timeout, parent
        self._lock = threading.RLock()  # A signal handler may fire it.
        self._listeners: list[Callable[[], object]] = []
        self._left = timeout
        self._alarm: Alarm | None = None
        self._pauses = 1

    def __enter__(self) -> Stop:
        self._change_pauses(-1)
        if self._parent:
            self._parent.listen(self._follow_parent)
        return self

    def __exit__(self, *_: object) -> None:
        self._change_pauses(+1)
        if self._parent:
            self._parent.forget(self._follow_parent)

    def fire(self, reason: str) -> None:
        with self._lock:
            if self.reason is None:
                self.reason = reason
                for listener in self._listeners:
                    listener()

    def listen(self, listener: Callable[[], object]) -> None:
        """Call `listener`, which must not block, when this fires; or now, if it has."""
        with self._lock:
            self._listeners.append(listener)
            if self.reason is not None:
                listener()

    def forget(self, listener: Callable[[], object]) -> None:
        with self._lock:
            if listener in self._listeners:
                self._listeners.remove(listener)

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Keep some time off this clock and its parents'. They can still be fired."""
        self._change_pauses(+1)
        try:
            with self._parent.paused() if self._parent else nullcontext():
                yield
        finally:
            self._change_pauses(-1)

    def _change_pauses(self, change: int) -> None:
        with self._lock:
            self._pauses += change
            if self._alarm:
                self._alarm.cancel()
                self._left, self._alarm = self._alarm.due - time.monotonic(), None
            if not self._pauses and self._left is not None:
                self._alarm = Alarm(self._left, self._time_out)

    def _time_out(self) -> None:
        self.fire(f"timed out at its time limit of {self._timeout:g} s")

    def _follow_parent(self) -> None:
        self.fire("was cancelled")


def clock_paused() -> AbstractContextManager[None]:
    """Inside a tool, keep the time that follows off the limits of the call and of its step."""
    stop = current_stop.get()
    return stop.paused() if stop else nullcontext()
