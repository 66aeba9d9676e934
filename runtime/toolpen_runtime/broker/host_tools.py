"""Running a tool in the host's own process, so that a time limit or a cancellation stops it."""

from __future__ import annotations

import contextvars
import inspect
import sys
import threading
import weakref
from collections.abc import Awaitable, Callable, Iterable
from functools import partial
from queue import SimpleQueue
from typing import TYPE_CHECKING, Any

from toolpen_runtime.broker.stops import GRACE, Stop, current_stop, paused
from toolpen_runtime.broker.turns import Turns
from toolpen_runtime.cell.interrupts import Awaiter, Interrupted, raise_in
from toolpen_runtime.cell.quick_imports import signal  # The public one is slow on every call.
from toolpen_sdk import running
from toolpen_sdk.errors import ToolError
from toolpen_sdk.tool import Tool, close_tool

if TYPE_CHECKING:
    import asyncio

_UNWIND_SECONDS = 5.0
"""How long a call waits for a thread that a stopped call still blocks, before it takes another."""

caller_loop: contextvars.ContextVar[asyncio.AbstractEventLoop | None] = contextvars.ContextVar(
    "caller_loop", default=None
)
"""The application's event loop, on which async tools and approvers then run."""


def takes_turns(tool: Tool) -> bool:
    return not (tool.spec.parallel or tool.is_async)


class HostThread:
    """Runs one agent's plain tools in turn and on one thread, which their connections may need.

    That is the main thread for calls made there, and otherwise a thread of this object's own.
    """

    def __init__(self) -> None:
        self._turns = Turns(1)
        self._partner = _Partner()

    def call(self, tool: Tool, arguments: Any, stop: Stop | None) -> Any:
        if not takes_turns(tool):
            if not hasattr(_threads, "partner"):
                _threads.partner = _Partner()
            return _call(tool, arguments, stop, _threads.partner)
        self._turns.take(1, tool.name, stop)
        try:
            self._partner.wait_until_free(stop)
            return _call(tool, arguments, stop, self._partner)
        finally:
            self._turns.give_back(1)

    def close_tools(self, tools: Iterable[Tool]) -> None:
        """Run each tool's `close` where the tool ran. Raise the first error once all have run."""
        errors = []
        for tool in tools:
            close = partial(_with_awaiter, Awaiter(_event_loop), partial(close_tool, tool))
            try:
                if self._partner.is_idle and takes_turns(tool) and type(tool).close != Tool.close:
                    self._partner.run(Stop(), close)
                else:
                    contextvars.copy_context().run(close)
            except Exception as error:
                errors.append(error)
        if errors:
            raise errors[0]


def wait_for(value: Any) -> Any:
    """Return a value, awaiting it first if it is awaitable."""
    if not inspect.isawaitable(value):
        return value
    finish = partial(running.finished, value)
    return contextvars.copy_context().run(_with_awaiter, Awaiter(_event_loop), finish)


def _call(tool: Tool, arguments: Any, outer: Stop | None, partner: _Partner) -> Any:
    awaiter = Awaiter(_event_loop)
    with Stop(tool.spec.timeout, outer, is_async=tool.is_async) as stop:

        def invoke() -> Any:
            try:
                return tool.dump_result(tool.invoke(arguments))
            except SystemExit as error:
                raise ToolError(
                    f"The tool `{tool.name}` failed: it tried to exit with {error.code!r}."
                ) from None

        work = partial(_with_awaiter, awaiter, invoke)
        token = current_stop.set(stop)
        try:
            if not (outer or tool.spec.timeout):
                return work()
            if sys.platform != "win32" and threading.current_thread() is threading.main_thread():
                return _run_here(stop, work)
            return partner.run(stop, work, on_stop=awaiter.cancel)
        except BaseException as error:
            if not isinstance(error, Exception):
                awaiter.cancel()
                awaiter.join(GRACE)
            if isinstance(error, Interrupted) and stop.reason:
                raise ToolError(f"The tool `{tool.name}` {stop.reason}.") from None
            raise  # An Interrupted is then meant for a call that this one is a part of.
        finally:
            current_stop.reset(token)


def _with_awaiter(awaiter: Awaiter, work: Callable[[], Any]) -> Any:
    async def on_the_loop(pending: Awaitable[Any]) -> Any:
        caller_loop.set(None)  # If this code blocks the loop, nothing that it calls may need it.
        return await pending

    def wait(pending: Awaitable[Any]) -> Any:
        if not _is_running_here(_event_loop()):
            return awaiter(on_the_loop(pending))
        running.awaiter.set(None)
        return running.finished(pending)

    token = running.awaiter.set(wait)
    try:
        return work()
    finally:
        running.awaiter.reset(token)


def _event_loop() -> asyncio.AbstractEventLoop:
    loop = caller_loop.get()
    return loop if loop and loop.is_running() else running.shared_loop()


def _is_running_here(loop: asyncio.AbstractEventLoop) -> bool:
    import asyncio

    try:
        return asyncio.get_running_loop() is loop
    except RuntimeError:
        return False


def _run_here(stop: Stop, work: Callable[[], object]) -> object:
    """A signal wakes the main thread from a system call, so the tool need not change threads."""
    thread = threading.get_ident()
    working = True
    outer: Any = None

    def on_signal(number: int, frame: object) -> None:
        if working and stop.reason:
            raise Interrupted
        if callable(outer):
            outer(number, None)

    def wake() -> None:
        signal.pthread_kill(thread, signal.SIGURG)

    # By default SIGURG is ignored, so one that comes late does no harm.
    outer = signal.signal(signal.SIGURG, on_signal)
    try:
        stop.listen(wake)
        return work()
    finally:
        working = False
        stop.forget(wake)
        signal.signal(signal.SIGURG, outer or signal.SIG_DFL)


class _Partner:
    """A thread that does another's work, so that the other can stop waiting for it."""

    def __init__(self) -> None:
        self._thread: threading.Thread | None = None
        self._jobs: SimpleQueue[Callable[[], None] | None] = SimpleQueue()
        self._idle = threading.Event()

    @property
    def is_idle(self) -> bool:
        return bool(self._thread and self._thread.is_alive() and self._idle.is_set())

    def wait_until_free(self, stop: Stop | None) -> None:
        if self._thread and not self._idle.is_set():
            with paused(stop):
                self._idle.wait(_UNWIND_SECONDS)

    def run(
        self, stop: Stop, work: Callable[[], object], on_stop: Callable[[], None] | None = None
    ) -> object:
        """Return the result of `work`, or raise Interrupted once `stop` fires."""
        thread = self._thread if self._thread and self.is_idle else self._start()
        outcomes: SimpleQueue[tuple[object, BaseException | None] | None] = SimpleQueue()
        context, idle, ending = contextvars.copy_context(), self._idle, threading.Lock()

        def job() -> None:
            outcome: tuple[object, BaseException | None]
            try:
                try:
                    outcome = context.run(work), None
                finally:
                    with ending:
                        idle.set()
            except BaseException as error:
                outcome = None, error
                idle.set()
            outcomes.put(outcome)

        wake = partial(outcomes.put, None)
        if stop.reason:
            raise Interrupted
        idle.clear()
        self._jobs.put(job)
        stop.listen(wake)
        outcome = None
        try:
            outcome = outcomes.get()
        finally:
            stop.forget(wake)
            with ending:
                if not idle.is_set():
                    _interrupt(thread, on_stop)
        if outcome is None:
            idle.wait(GRACE / 3)
            raise Interrupted
        if outcome[1]:
            raise outcome[1]
        return outcome[0]

    def _start(self) -> threading.Thread:
        self._jobs.put(None)
        self._jobs, self._idle = SimpleQueue(), threading.Event()
        self._thread = threading.Thread(
            target=_do_jobs, args=(self._jobs,), name="toolpen-host-tool", daemon=True
        )
        self._thread.start()
        weakref.finalize(self, self._jobs.put, None).atexit = False
        return self._thread


def _interrupt(thread: threading.Thread, on_stop: Callable[[], None] | None) -> None:
    """Stop a thread's work, and any program that it waits for, as Ctrl-C would."""
    import subprocess

    frame = sys._current_frames().get(thread.ident or 0)
    raise_in(thread)
    if on_stop:
        on_stop()
    while frame:
        if frame.f_globals is vars(subprocess):
            program = frame.f_locals.get("self")
            if isinstance(program, subprocess.Popen) and getattr(program, "pid", None):
                program.kill()
        frame = frame.f_back


def _do_jobs(jobs: SimpleQueue[Callable[[], None] | None]) -> None:
    try:
        while job := jobs.get():
            job()
            del job  # It holds the call's arguments.
    except Interrupted:
        pass


_threads = threading.local()
