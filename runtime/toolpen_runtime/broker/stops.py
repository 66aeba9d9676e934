"""Telling work to end: at a time limit, on request, or with the work that it is a part of."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar

from toolpen_runtime.broker.alarms import Alarm

GRACE = 0.6
"""The seconds that code has to answer an interrupt."""

current_stop: ContextVar[Stop | None] = ContextVar("current_stop", default=None)


class Stop:
    """Fires once, with a reason that completes "The step ..." or "The tool ...".

    Args:
        timeout: Inside a `with` block, it fires by itself after this many seconds.
        parent: Inside a `with` block, it fires when this does.
        gentle: It lets a sync call that is already running finish.
        is_async: It is the stop of an async call, which even a gentle parent cancels.
    """

    def __init__(
        self,
        timeout: float | None = None,
        parent: Stop | None = None,
        *,
        gentle: bool = False,
        is_async: bool = False,
    ) -> None:
        self.reason: str | None = None
        self.gentle = gentle
        self._timeout, self._parent = timeout, parent
        self._followed = None if parent and parent.gentle and not is_async else parent
        self._lock = threading.RLock()  # A signal handler may fire it.
        self._listeners: list[Callable[[], object]] = []
        self._left = timeout
        self._alarm: Alarm | None = None
        self._pauses = 1

    def __enter__(self) -> Stop:
        self._change_pauses(-1)
        if self._followed:
            self._followed.listen(self._follow_parent)
        return self

    def __exit__(self, *_: object) -> None:
        self._change_pauses(+1)
        if self._followed:
            self._followed.forget(self._follow_parent)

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

    def _pause_with_parents(self, change: int) -> None:
        self._change_pauses(change)
        if self._parent:
            self._parent._pause_with_parents(change)

    def _change_pauses(self, change: int) -> None:
        if self._left is None:
            return
        with self._lock:
            self._pauses += change
            if self._alarm:
                self._alarm.cancel()
                self._left, self._alarm = self._alarm.due - time.monotonic(), None
            if not self._pauses:
                self._alarm = Alarm(self._left, self._time_out)

    def _time_out(self) -> None:
        self.fire(f"timed out at its time limit of {self._timeout:g} s")

    def _follow_parent(self) -> None:
        self.fire("was cancelled")


@contextmanager
def paused(stop: Stop | None, on_fire: Callable[[], object] | None = None) -> Iterator[None]:
    """Keep a block's time off the clocks of a stop and its parents. They can still be fired."""
    if stop is None:
        yield
        return
    stop._pause_with_parents(+1)
    try:
        if on_fire:
            stop.listen(on_fire)
        yield
    finally:
        if on_fire:
            stop.forget(on_fire)
        stop._pause_with_parents(-1)


def clock_paused() -> AbstractContextManager[None]:
    """Inside a tool, keep the time that follows off the limits of the call and of its step."""
    return paused(current_stop.get())
