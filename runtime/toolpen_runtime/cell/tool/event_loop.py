"""The event loop of a tool cell. It notes which call each task, thread and process works for."""

from __future__ import annotations

import asyncio
import threading
from collections.abc import Callable
from typing import Any

from toolpen_runtime.cell.tool.calls import current_call


class EventLoop(asyncio.SelectorEventLoop):
    def create_task(self, *args: Any, **kwargs: Any) -> asyncio.Task[Any]:
        task = super().create_task(*args, **kwargs)
        if call := current_call.get():
            call.tasks.add(task)
            task.add_done_callback(call.tasks.discard)
        return task

    def run_in_executor(self, executor: Any, func: Callable[..., Any], *args: Any) -> Any:  # type: ignore[override]
        call = current_call.get()
        if call is None or executor is not None:
            return super().run_in_executor(executor, func, *args)

        def work() -> Any:
            call.threads.add(threading.current_thread())
            try:
                return func(*args)
            finally:
                call.threads.discard(threading.current_thread())

        return super().run_in_executor(None, work)

    async def subprocess_exec(self, *args: Any, **kwargs: Any) -> Any:
        return _noted(await super().subprocess_exec(*args, **kwargs))

    async def subprocess_shell(self, *args: Any, **kwargs: Any) -> Any:
        return _noted(await super().subprocess_shell(*args, **kwargs))


def _noted(started: tuple[asyncio.SubprocessTransport, Any]) -> Any:
    if call := current_call.get():
        call.processes.add(started[0].get_pid())
    return started
