"""One thread that keeps every deadline of the process. Setting an alarm rarely wakes it."""

from __future__ import annotations

import math
import os
import threading
import time
from collections.abc import Callable

MAX_SLEEP = 3600.0


class Alarm:
    """Calls `action`, which must not block, after `seconds`. Leaving a `with` block cancels it."""

    def __init__(self, seconds: float, action: Callable[[], object]) -> None:
        self.due = time.monotonic() + seconds
        self.action = action
        _clock.add(self)

    def cancel(self) -> None:
        _clock.alarms.discard(self)

    def __enter__(self) -> None:
        pass

    def __exit__(self, *_: object) -> None:
        self.cancel()


class _Clock:
    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self.alarms: set[Alarm] = set()
        self._lock = threading.Lock()
        self._changed = threading.Condition(self._lock)
        self._wakes_at = math.inf
        self._started = False

    def add(self, alarm: Alarm) -> None:
        with self._lock:
            self.alarms.add(alarm)
            if not self._started:
                threading.Thread(target=self._run, name="toolpen-alarms", daemon=True).start()
                self._started = True
            if alarm.due < self._wakes_at:
                self._wakes_at = alarm.due
                self._changed.notify()

    def _run(self) -> None:
        while True:
            self._ring()
            with self._lock:
                now = time.monotonic()
                # A cancelled alarm still sets the time to wake, so that later ones need not.
                planned = self._wakes_at if self._wakes_at > now else math.inf
                self._wakes_at = min([planned, *(alarm.due for alarm in self.alarms.copy())])
                self._changed.wait(min(self._wakes_at - now, MAX_SLEEP))

    def _ring(self) -> None:
        for alarm in self.alarms.copy():
            if alarm.due <= time.monotonic() and alarm in self.alarms:
                alarm.cancel()
                try:
                    alarm.action()
                except Exception:
                    import logging

                    logging.getLogger("toolpen").exception("A deadline could not be enforced.")


_clock = _Clock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_clock.reset)
