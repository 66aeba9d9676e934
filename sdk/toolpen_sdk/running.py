"""Running a tool's own code: inside the observers' contexts, and to its end when it is async."""

from __future__ import annotations

import inspect
import os
import threading
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import AbstractContextManager, ExitStack
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, Protocol

if TYPE_CHECKING:
    import asyncio


class Observer(Protocol):
    """Watches tools run. The pytest plugin is one."""

    def running(self, tool: Any, *, is_setup: bool) -> AbstractContextManager[object]:
        """Return a context to enter around the tool's code, in the thread and task that run it."""

    def returned(self, tool: Any, result: object) -> None:
        """Take a call's result, once the context has been left."""


observers: list[Observer] = []

# Set by a caller that has an event loop of its own for async tools.
awaiter: ContextVar[Callable[[Awaitable[Any]], Any] | None] = ContextVar("awaiter", default=None)


def observed(tool: object, code: Callable[[], Any], *, is_setup: bool = False) -> Any:
    """Run a tool's code. A coroutine is returned still to be awaited."""
    if not observers:
        return code()
    with _contexts(tool, is_setup):
        result = code()
    if inspect.iscoroutine(result):
        return _observed_later(tool, result, is_setup)
    return _report(tool, result, is_setup)


async def _observed_later(tool: object, pending: Coroutine[Any, Any, Any], is_setup: bool) -> Any:
    with _contexts(tool, is_setup):
        result = await pending
    return _report(tool, result, is_setup)


def _contexts(tool: object, is_setup: bool) -> ExitStack:
    with ExitStack() as stack:
        for observer in observers:
            stack.enter_context(observer.running(tool, is_setup=is_setup))
        return stack.pop_all()


def _report(tool: object, result: Any, is_setup: bool) -> Any:
    if not is_setup:
        for observer in observers:
            observer.returned(tool, result)
    return result


def finished(result: Any) -> Any:
    """Return a result, waiting for it if it is awaitable. This works under a running loop too."""
    if not inspect.isawaitable(result):
        return result
    wait = awaiter.get() or _wait_on_shared_loop
    return wait(result)


def _wait_on_shared_loop(pending: Awaitable[Any]) -> Any:
    import asyncio
    from concurrent.futures import ThreadPoolExecutor

    loop, thread = _loop_and_thread()
    if threading.current_thread() is thread:
        # An async tool is invoking another, and the loop cannot wait for itself.
        with ThreadPoolExecutor(1) as pool:
            return pool.submit(asyncio.run, _awaited(pending)).result()
    future = asyncio.run_coroutine_threadsafe(_catching_exits(pending), loop)
    try:
        value, error = future.result()
    finally:
        future.cancel()
    if error is not None:
        raise error
    return value


async def _awaited(pending: Awaitable[Any]) -> Any:
    return await pending


async def _catching_exits(pending: Awaitable[Any]) -> tuple[Any, BaseException | None]:
    """Catch the two exceptions that would stop the shared loop for every tool."""
    try:
        return await pending, None
    except (SystemExit, KeyboardInterrupt) as error:
        return None, error


_loops: dict[int, tuple[asyncio.AbstractEventLoop, threading.Thread]] = {}
_loops_lock = threading.Lock()


def shared_loop() -> asyncio.AbstractEventLoop:
    """Return the process's one loop, so that a client opened in one call works in the next."""
    return _loop_and_thread()[0]


def _loop_and_thread() -> tuple[asyncio.AbstractEventLoop, threading.Thread]:
    import asyncio

    with _loops_lock:
        if os.getpid() not in _loops:
            loop = asyncio.new_event_loop()
            thread = threading.Thread(
                target=loop.run_forever, name="toolpen-async-tools", daemon=True
            )
            thread.start()
            _loops[os.getpid()] = loop, thread
        return _loops[os.getpid()]
