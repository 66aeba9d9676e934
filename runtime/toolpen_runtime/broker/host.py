"""The host's end of a cell. Nothing that comes out of a cell is trusted."""

from __future__ import annotations

import atexit
import math
import os
import signal
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

from toolpen_runtime.broker.alarms import Alarm
from toolpen_runtime.broker.stops import Stop, paused
from toolpen_runtime.cell import frames
from toolpen_runtime.cell.output import Output
from toolpen_runtime.executors.choice import START_PATIENCE
from toolpen_runtime.executors.protocol import MEBIBYTE, CellPlan, CellProcess, Launcher
from toolpen_runtime.executors.starting import is_abandoned
from toolpen_sdk.errors import ExecutorError, ToolpenError
from toolpen_sdk.progress import QUIET_SECONDS, waiting
from toolpen_sdk.text import printable, shorten

if TYPE_CHECKING:
    from toolpen_runtime.cell.frames import Message

# A write only blocks for long when the cell or its engine is frozen.
_WRITE_SECONDS = 20.0
_SLOWEST_BYTES_A_SECOND = 200_000
_REMOVAL_SECONDS = 30.0
_COPIED_BYTES = 1 << 20

_living: set[Cell] = set()


class Cell(ABC):
    """One cell, started and then read on a thread of its own. A subclass says what it is for."""

    def __init__(self, launcher: Launcher, output_limit: int) -> None:
        self.ending: str | None = None
        """Why the cell has ended, as a clause. None while it lives."""
        self.greeting: Message | None = None
        self._launcher = launcher
        self._output = Output(output_limit)
        self._process: CellProcess | None = None
        self._failure: Exception | None = None
        self._is_failure_told = False
        self._state = threading.Condition()
        self._writing = threading.Lock()
        self._write_deadline = math.inf
        self._watchdog: Alarm | None = None
        self._thread = threading.Thread(target=self._live, name="toolpen-cell", daemon=True)

    @abstractmethod
    def _prepare(self) -> tuple[CellPlan, Message]:
        """Return the plan of the cell and its first message. It may be slow."""

    @abstractmethod
    def _on_message(self, message: Message) -> None:
        """Take a message without blocking. Raising ValueError kills the cell."""

    def _on_network(self, data: bytes) -> None:
        raise frames.FrameError("a request for the network, which only a tool cell may use")

    @abstractmethod
    def _on_end(self) -> None:
        """Wake whoever waits for the cell."""

    def start(self) -> None:
        _living.add(self)
        self._thread.start()

    def wait_until_ready(self, stop: Stop | None) -> None:
        """Return once the cell answers or `stop` fires. Raise what kept the cell from starting."""
        self._wait_for(lambda: self.greeting or self.ending, stop, "Starting the sandbox")
        if self._failure:
            self._is_failure_told = True
            raise self._failure

    def wait_until_gone(self, stop: Stop | None, seconds: float | None = None) -> None:
        self._wait_for(lambda: self.is_gone, stop, "Waiting for the sandbox to close", seconds)

    def send(self, kind: int, body: bytes = b"") -> None:
        """Send a frame. A failure is not raised, as it shows in `ending`."""
        if self.ending or not self._process:
            return
        with self._writing:
            try:
                seconds = _WRITE_SECONDS + len(body) / _SLOWEST_BYTES_A_SECOND
                self._write_deadline = time.monotonic() + seconds
                if len(body) > _COPIED_BYTES:
                    self._process.write(frames.header(kind, body))
                    self._process.write(body)
                else:
                    self._process.write(frames.pack(kind, body))
            except OSError:
                pass  # The reader is about to learn why.
            except BaseException:
                self.kill("it was interrupted in the middle of a message")
                raise
            finally:
                self._write_deadline = math.inf

    def take_output(self) -> str:
        with self._state:
            return self._output.take_text()

    def kill(self, reason: str) -> None:
        """End the cell, without waiting for it to be removed."""
        if self._end(reason) and self._process:
            threading.Thread(target=self._process.kill, name="toolpen-kill", daemon=True).start()

    def begin_close(self) -> None:
        """Ask the cell to finish, if it has anything to finish."""
        return

    def close(self) -> None:
        """End the cell, and wait until nothing is left of it."""
        self._end("it was closed")
        if self._process:
            self._process.kill()
        # A start that outlasts this wait ends its own cell later.
        if self._thread.is_alive() and self._thread is not threading.current_thread():
            self._thread.join(_REMOVAL_SECONDS)

    @property
    def is_spent(self) -> bool:
        """Whether it has ended, and has no failure to start that is still to be told."""
        return self.ending is not None and (not self._failure or self._is_failure_told)

    @property
    def is_gone(self) -> bool:
        return self not in _living

    def _wait_for(
        self,
        condition: Callable[[], object],
        stop: Stop | None,
        activity: str,
        seconds: float | None = None,
    ) -> None:
        def is_over() -> object:
            return condition() or (stop and stop.reason)

        if is_over():
            return
        with paused(stop, on_fire=self._wake), self._state:
            if self._state.wait_for(is_over, min(QUIET_SECONDS, seconds or QUIET_SECONDS)):
                return
            with waiting(activity):
                self._state.wait_for(is_over, seconds and seconds - QUIET_SECONDS)

    def _watch_writes(self) -> None:
        """Look now and then, which costs less than an alarm for each write."""
        if time.monotonic() > self._write_deadline:
            self._give_up()
        elif not self.ending:
            self._watchdog = Alarm(_WRITE_SECONDS / 4, self._watch_writes)

    def _give_up(self) -> None:
        self.kill("it stopped answering")

    def _wake(self) -> None:
        with self._state:
            self._state.notify_all()

    def _end(self, reason: str) -> bool:
        with self._state:
            if self.ending:
                return False
            self.ending = reason
            self._state.notify_all()
        self._on_end()
        return True

    def _live(self) -> None:
        reason = "the host failed to read it"
        try:
            reason = self._start_and_read()
            if not self.greeting and not self.ending:
                printed = printable(shorten(self.take_output().strip(), 2000))
                raise ExecutorError(self._did_not_start(f"{reason}. {printed}".strip()))
        except Exception as error:
            if self.greeting:
                raise
            self._failure = error
            if not isinstance(error, ToolpenError):
                cause = f"{type(error).__name__}: {error}"
                self._failure = ExecutorError(self._did_not_start(cause))
                self._failure.__cause__ = error
        finally:
            self._end(reason)
            if self._process:
                self._process.kill()
            if self._watchdog:
                self._watchdog.cancel()
            _living.discard(self)
            self._wake()

    def _did_not_start(self, reason: str) -> str:
        return f"The `{self._launcher.name}` cell (a sandboxed process) did not start: {reason}"

    def _start_and_read(self) -> str:
        """Start the cell, read it to the end, and return how it ended."""
        plan, setup = self._prepare()
        if self.ending:
            return self.ending
        is_abandoned.set(lambda: bool(self.ending))
        process = self._process = self._launcher.start(plan)
        self._watch_writes()
        reader = frames.FrameReader(frames.MESSAGE, frames.OUTPUT, frames.EXIT, frames.NETWORK)
        try:
            with Alarm(START_PATIENCE, self._fail_to_start):
                self.send(frames.MESSAGE, frames.dump({"protocol": frames.PROTOCOL, **setup}))
                while not self.ending and (data := process.read()):
                    for kind, body in reader.feed(data):
                        if kind == frames.EXIT:
                            return _describe_exit(body, plan, self._launcher)
                        self._take(kind, body)
        except OSError:
            pass
        except ToolpenError as error:
            return str(error).rstrip(".")
        except frames.FrameError as error:
            return f"it sent {error}"
        except ValueError as error:
            return f"it broke the protocol ({error})"
        reason = self.ending or printable(process.exit_reason()).rstrip(".")
        return reason or "its connection to the host was lost"

    def _take(self, kind: int, body: bytes) -> None:
        if kind == frames.OUTPUT:
            with self._state:
                self._output.add_frame(body)
            return
        if kind == frames.NETWORK:
            self._on_network(body)
            return
        message = frames.parse(body)
        if self.greeting:
            self._on_message(message)
        elif message.get("op") == "ready":
            self.greeting = message
            self._wake()
        else:
            raise frames.FrameError("a message before it was ready")

    def _fail_to_start(self) -> None:
        if not self.greeting:
            reason = f"it gave no answer in {START_PATIENCE:g} s."
            self._failure = ExecutorError(self._did_not_start(reason))
            self._give_up()


def close_all(cells: Iterable[Cell]) -> None:
    """Close cells side by side."""
    cells = list(cells)
    for cell in cells:
        cell.begin_close()
    for cell in cells:
        cell.close()


def abandon(cells: Iterable[Cell]) -> None:
    """Close the cells of an owner that was dropped. The garbage collector must not wait."""
    living = [cell for cell in cells if not cell.is_gone]
    if living:
        threading.Thread(target=close_all, args=[living], name="toolpen-close", daemon=True).start()


def _describe_exit(report: bytes, plan: CellPlan, launcher: Launcher) -> str:
    text = printable(report[:200].decode(errors="replace"))
    try:
        code = int(text)
    except ValueError:
        return text or "it ended"
    if code >= 0:
        return f"it exited with code {code}"
    if code == -9 and launcher.isolated:
        limit = plan.limits.memory // MEBIBYTE
        return f"it was killed, most likely for passing its memory limit of {limit} MiB"
    names = {-member.value: member.name for member in signal.Signals}
    return f"it crashed with {names.get(code, f'signal {-code}')}"


def _disown_all() -> None:
    """Leave the cells to the parent, since two processes on one pipe would cross results."""
    while _living:
        cell = _living.pop()
        cell.ending, cell._process = "it belongs to the parent process", None
        cell._state = threading.Condition()


atexit.register(lambda: close_all(_living.copy()))
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_disown_all)
