"""Running a tool's own code: inside the observers' contexts, and to its end when it is async."""

from __future__ import annotations

import inspect
import os
import threading
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import AbstractContextManager, ExitStack
from typing import TYPE_CHECKING, Any, Protocol

if TYPE_CHECKING:
    import asyncio

    from toolpen_sdk.tool import Tool


class Observer(Protocol):
    """Watches tools run. The pytest plugin is one."""

    def running(self, tool: Tool, *, is_setup: bool) -> AbstractContextManager[object]:
        """Give a context that is entered round the tool's code, in the thread and task that run it."""

    def returned(self, tool: Tool, result: object) -> None:
        """Take a call's result, once the context has been left."""


observers: list[Observer] = []


def observed(tool: Tool, code: Callable[[], Any], *, is_setup: bool = False) -> Any:
    """Run a tool's code. A coroutine is given back still to be awaited."""
    if not observers:
        return code()
    with _contexts(tool, is_setup):
        result = code()
    return (
        _observed_later(tool, result, is_setup)
        if inspect.iscoroutine(result)
        else _report(tool, result, is_setup)
    )


async def _observed_later(tool: Tool, pending: Coroutine[Any, Any, Any], is_setup: bool) -> Any:
    with _contexts(tool, is_setup):
        result = await pending
    return _report(tool, result, is_setup)


def _contexts(tool: Tool, is_setup: bool) -> ExitStack:
    with ExitStack() as stack:
        for observer in observers:
            stack.enter_context(observer.running(tool, is_setup=is_setup))
        return stack.pop_all()


def _report(tool: Tool, result: Any, is_setup: bool) -> Any:
    for observer in () if is_setup else observers:
        observer.returned(tool, result)
    return result


def finished(result: Any) -> Any:
    """Give a result, waiting for it first if it is awaitable. This works under a running event loop too."""
    if not inspect.isawaitable(result):
        return result
    import asyncio
    from concurrent.futures import ThreadPoolExecutor

    loop, thread = _shared_loop()
    if threading.current_thread() is thread:
        # An async tool is invoking another, and the loop cannot wait for itself.
        with ThreadPoolExecutor(1) as pool:
            return pool.submit(asyncio.run, _awaited(result)).result()
    future = asyncio.run_coroutine_threadsafe(_kept_in(result), loop)
    try:
        value, error = future.result()
    finally:
        future.cancel()
    if error is not None:
        raise error
    return value


async def _awaited(pending: Awaitable[Any]) -> Any:
    return await pending


async def _kept_in(pending: Awaitable[Any]) -> tuple[Any, BaseException | None]:
    """Catch the two exceptions that would stop the shared loop for every tool."""
    try:
        return await pending, None
    except (SystemExit, KeyboardInterrupt) as error:
        return None, error


_loops: dict[int, tuple[asyncio.AbstractEventLoop, threading.Thread]] = {}
_loops_lock = threading.Lock()


def _shared_loop() -> tuple[asyncio.AbstractEventLoop, threading.Thread]:
    """One loop for each process, so that a client that a tool opened in one call still works in the next."""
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
