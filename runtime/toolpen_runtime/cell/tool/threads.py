"""The threads on which a tool cell runs calls."""

from __future__ import annotations

import threading
from collections.abc import Callable
from contextlib import suppress
from contextvars import Context
from queue import SimpleQueue
from typing import TYPE_CHECKING, Any

from toolpen_runtime.cell.tool.calls import OWN_THREAD_NAME

if TYPE_CHECKING:
    import asyncio


def start_thread(target: Callable[..., object], *arguments: object) -> None:
    threading.Thread(target=target, args=arguments, name=OWN_THREAD_NAME, daemon=True).start()


class MainThread:
    """Runs imports and sync calls, and the event loop between them.

    So a connection that a module opens serves its sync and its async tools, as in a plain script.
    """

    def __init__(self) -> None:
        self._jobs: SimpleQueue[Callable[[], object] | None] = SimpleQueue()
        self._loop: asyncio.AbstractEventLoop | None = None
        self._lock = threading.Lock()

    def submit(self, job: Callable[[], object] | None) -> None:
        """Queue a job. None ends `run`."""
        self._jobs.put(job)
        if self._loop:
            self._loop.call_soon_threadsafe(self._loop.stop)

    def run(self) -> None:
        while True:
            while self._loop and self._jobs.empty():
                self._spin(self._loop)
            job = self._jobs.get()
            if job is None:
                return
            job()
            del job  # It holds the call's arguments.

    def loop(self) -> asyncio.AbstractEventLoop:
        with self._lock:
            if self._loop is None:
                from toolpen_runtime.cell.tool.event_loop import EventLoop

                self._loop = EventLoop()
                self.submit(lambda: None)
            return self._loop

    def run_loop_until(self, task: asyncio.Task[Any]) -> None:
        loop = task.get_loop()
        task.add_done_callback(lambda _: loop.stop())
        while not task.done():
            self._spin(loop)

    def end_tasks(self, seconds: float) -> None:
        """Cancel the tools' background tasks and let them clean up, as `asyncio.run` would."""
        if self._loop is None:
            return
        import asyncio

        async def end(loop: asyncio.AbstractEventLoop) -> None:
            tasks = asyncio.all_tasks() - {asyncio.current_task()}
            for task in tasks:
                task.cancel()
            if tasks:
                await asyncio.wait(tasks, timeout=seconds)
            await loop.shutdown_asyncgens()

        self.run_loop_until(self._loop.create_task(end(self._loop)))

    def _spin(self, loop: asyncio.AbstractEventLoop) -> None:
        # In a context of its own, so that a halted call's signal never lands in the loop's code.
        with suppress(SystemExit, KeyboardInterrupt):  # The task that raised it keeps it.
            Context().run(loop.run_forever)


class Pool:
    """Runs each job at once, on an idle thread or a new one."""

    def __init__(self) -> None:
        self._idle: list[SimpleQueue[Callable[[], bool]]] = []

    def submit(self, job: Callable[[], bool]) -> None:
        """A job returns whether its thread is fit for another. Only one thread may submit."""
        if self._idle:
            inbox = self._idle.pop()
        else:
            inbox = SimpleQueue()
            start_thread(self._work, inbox)
        inbox.put(job)

    def _work(self, inbox: SimpleQueue[Callable[[], bool]]) -> None:
        while inbox.get()():
            self._idle.append(inbox)
