"""Making calls wait for their turn."""

from __future__ import annotations

import threading
import time
from collections import deque
from contextlib import nullcontext
from dataclasses import dataclass, field

from toolpen_runtime.broker.stops import Stop, paused
from toolpen_sdk.errors import ToolError
from toolpen_sdk.progress import QUIET_SECONDS, waiting

MAX_WAIT = 300.0
"""The default for the seconds that a call waits for its turn."""

_REPORT_EVERY = 30.0


@dataclass(eq=False)
class _Waiter:
    slots: int
    is_admitted: bool = False
    woken: threading.Event = field(default_factory=threading.Event)


class Turns:
    """Shares out a number of slots, first come first served. A call that takes all runs alone."""

    def __init__(self, slots: int, max_wait: float = MAX_WAIT) -> None:
        self.slots = self._free = slots
        self._max_wait = max_wait
        self._quiet_until = 0.0
        self._line: deque[_Waiter] = deque()
        self._lock = threading.Lock()

    def take(self, slots: int, name: str, stop: Stop | None) -> None:
        """Wait for slots for a call to the tool `name`, with the clock of `stop` paused."""
        with self._lock:
            if not self._line and slots <= self._free:
                self._free -= slots
                return
            waiter = _Waiter(slots)
            self._line.append(waiter)
        try:
            self._wait(waiter, name, stop)
            if stop and stop.reason:
                raise ToolError(f"`{name}` was not called: it was cancelled before its turn.")
            if not waiter.is_admitted:
                raise ToolError(
                    f"`{name}` was not called: it waited {self._max_wait:g} s for other calls to "
                    "end. Try again later. Calls may overlap if their tool sets `parallel=True`."
                )
        except BaseException:
            with self._lock:
                if not waiter.is_admitted:
                    self._line.remove(waiter)
            self.give_back(slots if waiter.is_admitted else 0)
            raise

    def give_back(self, slots: int) -> None:
        with self._lock:
            self._free += slots
            while self._line and self._line[0].slots <= self._free:
                waiter = self._line.popleft()
                self._free -= waiter.slots
                waiter.is_admitted = True
                waiter.woken.set()

    def _wait(self, waiter: _Waiter, name: str, stop: Stop | None) -> None:
        with paused(stop, on_fire=waiter.woken.set):
            if waiter.woken.wait(min(QUIET_SECONDS, self._max_wait)):
                return
            is_news = time.monotonic() > self._quiet_until
            if is_news:
                self._quiet_until = time.monotonic() + _REPORT_EVERY
            activity = f"Waiting for other calls to end, to call {name}"
            with waiting(activity) if is_news else nullcontext():
                waiter.woken.wait(self._max_wait - QUIET_SECONDS)
