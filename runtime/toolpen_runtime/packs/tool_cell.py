"""The host's side of a tool cell."""

from __future__ import annotations

import itertools
import threading
import time
import warnings
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import TYPE_CHECKING

from toolpen_runtime.broker.alarms import Alarm
from toolpen_runtime.broker.host import Cell, abandon
from toolpen_runtime.broker.stops import Stop
from toolpen_runtime.cell import frames
from toolpen_runtime.cell.values import BoundaryError, decode
from toolpen_runtime.executors.protocol import CellPlan
from toolpen_runtime.packs.cell_setup import closed_mount_error, plan_cell
from toolpen_runtime.packs.wording import Wording
from toolpen_sdk.errors import ToolResultError
from toolpen_sdk.text import printable

if TYPE_CHECKING:
    from toolpen_runtime.broker.audit import AuditLog
    from toolpen_runtime.cell.frames import Message
    from toolpen_runtime.packs.settings import PackSettings
    from toolpen_sdk.access.grants import Grants
    from toolpen_sdk.manifest import ToolEntry

HALT_SECONDS = 1.5
"""How long a cell has to stop a call before it is killed."""
CLOSE_SECONDS = 5.0
MAX_OUTPUT = 20_000
MAX_REFUSALS_TOLD = 3

_CLEAN_EXIT = "it exited with code 0"
_RESTARTED = "Its process is restarted, so what the tools kept in memory and in /tmp is lost."


class Request:
    """One import or call. It ends early at its `timeout`, or when `stop` fires."""

    def __init__(
        self, entry: ToolEntry, timeout: float | None, stop: Stop | None, log: AuditLog | None
    ) -> None:
        self.entry, self.log = entry, log
        self.timeout = timeout and min(timeout, threading.TIMEOUT_MAX)
        self.stop = None if stop and stop.gentle and not entry.is_async else stop
        self.has_timed_out = False
        self.is_alone = True
        """No other call has overlapped it, so what the cell printed or was refused is its own."""
        self.replies: SimpleQueue[Message | None] = SimpleQueue()
        self.refusals: list[str] = []

    def wake(self) -> None:
        self.replies.put(None)

    def describe_stop(self) -> str | None:
        if self.has_timed_out:
            return f"timed out at its time limit of {self.timeout:g} s"
        return "was cancelled" if self.stop and self.stop.reason else None


class ToolCell(Cell):
    def __init__(self, settings: PackSettings, grants: Grants) -> None:
        super().__init__(settings.executor.launcher, MAX_OUTPUT)
        self.prepared: set[str] = set()
        self._settings, self._grants = settings, grants
        self._wording = Wording(settings, grants)
        self._numbers = itertools.count(1)
        self._requests: dict[int, Request] = {}
        self._users = 0
        self._lock = threading.Lock()
        self._is_retired = self._did_last_call_overrun = False
        self._is_closing = False
        self._gateway = settings.provisions.open_gateway(
            grants,
            isolated=self._launcher.isolated,
            send=lambda data: self.send(frames.NETWORK, data),
            report=self._report_connection,
            running=self.running_grants,
        )

    @property
    def is_usable(self) -> bool:
        return not (self._is_retired or (self.ending and self.is_spent))

    def enter(self) -> bool:
        """Keep the cell open until `leave`. Return False if it takes no more calls."""
        with self._lock:
            is_usable = self.is_usable
            self._users += is_usable
            return is_usable

    def leave(self) -> None:
        with self._lock:
            self._users -= 1
            is_done = self._is_retired and not self._users
        if is_done:
            self.close()

    def ask(self, request: Request, message: Message) -> object:
        """Send the worker a message, and return the value that it answers with."""
        number, stop = next(self._numbers), request.stop
        body = frames.dump({**message, "name": request.entry.spec.name, "id": number})
        with self._lock:
            if self._requests:  # Only the first of them can have been alone.
                request.is_alone = next(iter(self._requests.values())).is_alone = False
            self._requests[number] = request
        reply = None
        try:
            if stop:
                stop.listen(request.wake)
            self.send(frames.MESSAGE, body)
            reply = self._wait_for_reply(request)
        finally:
            if stop:
                stop.forget(request.wake)
            try:
                reply = reply or self._halt(number, request)
            finally:
                with self._lock:
                    del self._requests[number]
        printed = self._show_output() if self._output else ""
        if reply.get("op") != "done":
            reply = self._describe_halt(reply, request)
        elif message["op"] == "call":
            self._did_last_call_overrun = False
        return self._read_reply(reply, request, printed)

    def running_grants(self) -> list[Grants]:
        """Return the grants of the tools whose code runs now."""
        if self._is_closing:
            return [self._grants]
        return [request.entry.spec.grants for request in list(self._requests.values())]

    def take_output(self) -> str:
        with self._state:
            text = self._output.take_text(whole_lines=True)
        return text and self._wording.shown(text)

    def check_mounts_are_open(self) -> None:
        closed = (self.greeting or {}).get("closed_mounts")
        for mount in self._settings.provisions.mounts_for(self._grants):
            if isinstance(closed, list) and mount.target in closed:
                self.kill("a mount was closed to it")
                raise closed_mount_error(mount)

    def begin_close(self) -> None:
        """Have the cell finish its calls, close its tools and exit, as a program would."""
        with self._lock:
            self._is_retired = True
            # The cell of an image that an earlier release built cannot be asked to.
            is_able = self.greeting and self.greeting.get("closes") and not self.ending
            if self._is_closing or not is_able:
                return
            self._is_closing = True
        Alarm(CLOSE_SECONDS, lambda: self.kill(f"it was still running after {CLOSE_SECONDS:g} s"))
        self.send(frames.MESSAGE, frames.dump({"op": "close"}))

    def close(self) -> None:
        self.begin_close()
        if self._is_closing:
            with self._state:
                self._state.wait_for(lambda: self.ending, CLOSE_SECONDS + 1)
        super().close()
        with self._lock:
            was_asked, self._is_closing = self._is_closing, False
        printed = self._show_output()
        if was_asked and self.ending != _CLEAN_EXIT:
            name = self._settings.image.require_pack().name
            problem = f"The pack `{name}` did not close properly: {self.ending}. {printed[-500:]}"
            warnings.warn(printable(problem.strip()), stacklevel=2)

    def _prepare(self) -> tuple[CellPlan, Message]:
        plan, setup = plan_cell(self._settings, self._grants)
        self._wording.pack_folder = setup["pack"]
        return plan, {**setup, "network": self._gateway.settings}

    def _on_message(self, message: Message) -> None:
        number, debugging = message.get("id"), self._settings.debugging
        if message.get("op") == "retire":
            with self._lock:
                is_idle, self._is_retired = not (self._users or self._is_retired), True
            abandon([self] if is_idle else [])  # Otherwise its last user closes it.
            return
        if message.get("op") == "prompt" and debugging and debugging.prompt:
            number = next(iter(list(self._requests)), None)
            if number is None:  # Nobody waits for the cell, so its input is at an end.
                self.send(frames.MESSAGE, frames.dump({"op": "line", "text": ""}))
                return
        elif type(number) is not int or message.get("op") not in ("done", "halted"):
            raise frames.FrameError("a message that a tool cell may not send")
        request = self._requests.get(number)
        if request and request.replies.qsize() < 4:
            request.replies.put(message)
        elif not self._is_retired:
            raise frames.FrameError("an answer to a call that was not made")

    def _on_network(self, data: bytes) -> None:
        self._gateway.receive(data)

    def _on_end(self) -> None:
        self._gateway.close()
        for request in list(self._requests.values()):
            request.wake()

    def _wait_for_reply(self, request: Request) -> Message | None:
        """Return None if the cell ends or the request must stop. A debugger resets the clock."""
        debugging = self._settings.debugging
        while not (self.ending and request.replies.empty()):
            try:
                reply = request.replies.get(timeout=request.timeout)
            except Empty:
                request.has_timed_out = True
                break
            if not (reply and reply["op"] == "prompt" and debugging and debugging.prompt):
                return reply
            line = debugging.prompt(self.take_output())
            self.send(frames.MESSAGE, frames.dump({"op": "line", "text": line}))
        return None

    def _halt(self, number: int, request: Request) -> Message:
        """Stop a call, or else the whole cell. Its result still counts if that comes first."""
        reply: Message | None = None
        try:
            self.send(frames.INTERRUPT, b"%d" % number)
            deadline = time.monotonic() + HALT_SECONDS
            with suppress(Empty):
                while not (reply or (self.ending and request.replies.empty())):
                    reply = request.replies.get(timeout=max(0, deadline - time.monotonic()))
        finally:
            if not reply:
                self.kill(f"it was killed to stop a call to `{request.entry.spec.name}`")
        if reply and reply["op"] != "done" and not self._is_sound_after(reply, request):
            self._is_retired = True
        return reply or {}

    def _is_sound_after(self, halt: Message, request: Request) -> bool:
        """Tell whether the cell may go on, and so keep its state, after a call was stopped."""
        if request.stop and request.stop.gentle and not request.has_timed_out:
            return True  # A client that merely left costs nobody their state.
        if request.has_timed_out:
            # The last one may have left something, such as a lock, that blocks every call.
            if self._did_last_call_overrun and request.is_alone:
                return False
            self._did_last_call_overrun = True
        # Plain code does not expect to be broken off. The next call would commit its half-made
        # transaction, or read the answer to its request.
        is_plain = not (request.entry.is_async or request.entry.spec.parallel)
        if is_plain and (self._grants.network or "rw" in self._grants.files.values()):
            return False
        return halt.get("settled") is True

    def _describe_halt(self, reply: Message, request: Request) -> Message:
        """Return the failure of a call that did not run to its end."""
        name, reason = request.entry.spec.name, request.describe_stop()
        if reason:
            problem = f"The tool `{name}` {reason}."
            return {"error": problem if self.is_usable else f"{problem} {_RESTARTED}"}
        if reply:
            return {"error": f"The tool `{name}` was stopped, as its pack was closed."}
        problem = f"The process of the tool `{name}` ended: {self.ending}."
        return {"error": problem, "see_output": True}

    def _read_reply(self, reply: Message, request: Request, printed: str) -> object:
        # A library may have put a refusal in vaguer words.
        notes = list(request.refusals) if request.is_alone else []
        if reply.get("see_output") and printed and request.is_alone:
            notes.append(f"Its last output: {printed[-1000:]}")
        # The cell of an image that an earlier release built does not say.
        if reply.get("scratch_full", "No space left on device" in str(reply.get("error"))):
            self._is_retired = True
            notes.append(f"Leftover files have filled /tmp. {_RESTARTED}")
        if "error" in reply:
            raise self._wording.error(reply, notes)
        try:
            return self._settings.redactor.value(decode(reply.get("value"), unpack=False))
        except BoundaryError as error:
            name = request.entry.spec.name
            problem = f"`{name}` ran, but its result was refused: it holds {error}."
            raise ToolResultError(problem) from None

    def _show_output(self) -> str:
        printed = self.take_output()
        if printed and self._settings.on_output:
            self._settings.on_output(printed)
        return printed.strip()

    def _report_connection(
        self,
        host: str,
        port: int,
        refusal: str | None,
        method: str | None = None,
        path: str | None = None,
    ) -> None:
        requests = list(self._requests.values())
        for request in requests:
            is_new = refusal not in request.refusals
            if refusal and is_new and len(request.refusals) < MAX_REFUSALS_TOLD:
                request.refusals.append(refusal)
        logs = (self._settings.log, *(request.log for request in requests))
        tools = sorted({request.entry.spec.name for request in requests})
        for log in {log.path: log for log in logs if log}.values():
            log.connection(tools, host, port, refusal, method, path)
