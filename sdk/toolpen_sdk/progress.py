"""Saying what toolpen is waiting for, once a wait has grown long enough to notice."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from toolpen_sdk.text import printable

QUIET_SECONDS = 1.5

Listener = Callable[[str], object]

# Not a context variable: cells are started, and their images built, on threads of their own.
_listeners: list[Listener] = []


@contextmanager
def waiting(activity: str) -> Iterator[Callable[[str], None]]:
    """Report an activity, such as "Unpacking the image", if the block takes more than a moment.

    The function that is yielded rewords the activity. It may be called as often as is convenient.
    """
    reported_at = time.monotonic()

    def report() -> None:
        nonlocal reported_at
        reported_at = time.monotonic()
        _report(activity)

    def update(text: str) -> None:
        nonlocal activity
        activity = text
        if time.monotonic() - reported_at > 2 * QUIET_SECONDS:
            report()

    timer = threading.Timer(QUIET_SECONDS, report)
    timer.daemon = True
    timer.start()
    try:
        yield update
    finally:
        timer.cancel()


@contextmanager
def reporting_to(listener: Listener) -> Iterator[None]:
    """Send the whole process's reports to a function, in place of the logger `toolpen.progress`."""
    _listeners.append(listener)
    try:
        yield
    finally:
        _listeners.remove(listener)


def _report(activity: str) -> None:
    for listener in _listeners[-1:]:
        listener(activity)
        return
    import logging

    # Only from this level up does a program that has not set up logging show anything.
    logging.getLogger("toolpen.progress").warning("%s...", printable(activity))
