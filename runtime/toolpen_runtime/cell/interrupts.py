"""Stopping a tool's code from outside. Tool cells and the host's own tools both use this."""

from __future__ import annotations

import threading
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Any

from toolpen_sdk import running

if TYPE_CHECKING:
    import asyncio


class Interrupted(BaseException):
    """Raised inside a tool's code, past any `except Exception`, when its call must stop."""


def raise_in(thread: threading.Thread, error: type[BaseException] = Interrupted) -> None:
    """Raise an exception in another thread, as soon as that thread next runs Python code."""
    import ctypes

    ctypes.pythonapi.PyThreadState_SetAsyncExc(
        ctypes.c_ulong(thread.ident or 0), ctypes.py_object(error)
    )


class Awaiter:
    """Waits for one call's awaitables, which it runs as tasks on a given event loop.

    Args:
        get_loop: Returns the loop.
        run_loop: Runs the loop until a task is done, if that is up to the calling thread.
    """

    def __init__(
        self,
        get_loop: Callable[[], asyncio.AbstractEventLoop],
        run_loop: Callable[[asyncio.Task[None]], None] | None = None,
    ) -> None:
        self._task: asyncio.Task[None] | None = None
        self.is_waiting = False
        self._get_loop, self._run_loop = get_loop, run_loop
        self._is_cancelled = False
        self._ended: threading.Event | None = None

    def __call__(self, pending: Awaitable[Any]) -> Any:
        """Return the awaitable's result, or raise Interrupted once a cancelled one has ended."""
        loop = self._get_loop()
        ended = self._ended = threading.Event()
        results: list[Any] = []
        errors: list[BaseException] = []

        async def complete() -> None:
            running.awaiter.set(None)  # The loop cannot wait for itself, if this tool invokes one.
            try:
                if not self._is_cancelled:
                    results.append(await pending)
            except BaseException as error:  # A SystemExit would otherwise stop the loop.
                errors.append(error)

        def start() -> asyncio.Task[None]:
            self._task = loop.create_task(complete())
            self._task.add_done_callback(lambda _: ended.set())
            return self._task

        self.is_waiting = True
        try:
            if self._run_loop:
                self._run_loop(start())
            else:
                loop.call_soon_threadsafe(start)
                while not ended.wait(1) and not loop.is_closed():
                    pass
        finally:
            self.is_waiting = False
        if self._is_cancelled or not (results or errors):
            raise Interrupted
        if errors:
            raise errors[0]
        return results[0]

    def join(self, seconds: float) -> None:
        """Give a cancelled task some time to end."""
        if self._ended:
            self._ended.wait(seconds)

    def cancel(self, *, on_loop_thread: bool = False) -> None:
        """Cancel the task, and any that the call would start later."""
        self._is_cancelled = True
        task = self._task
        if task is None or task.done() or task.get_loop().is_closed():
            return
        if on_loop_thread:
            task.cancel()
            task.get_loop().call_soon_threadsafe(lambda: None)  # It may be asleep in `select`.
        else:
            task.get_loop().call_soon_threadsafe(task.cancel)
