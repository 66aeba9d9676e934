"""Giving up a slow start once nobody waits for the cell."""

from collections.abc import Callable
from contextvars import ContextVar

from toolpen_sdk.errors import ExecutorError

is_abandoned: ContextVar[Callable[[], bool]] = ContextVar("is_abandoned", default=lambda: False)
"""Set by the thread that is about to start a cell."""


def stop_if_abandoned() -> None:
    """For a launcher to call now and then while it waits."""
    if is_abandoned.get()():
        raise ExecutorError("The cell was closed before it had started.")
