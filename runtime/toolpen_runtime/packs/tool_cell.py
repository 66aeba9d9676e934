"""The host's side of a tool cell, in which many calls may run at once."""

from __future__ import annotations

import itertools
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from queue import Empty, SimpleQueue
from typing import TYPE_CHECKING

from toolpen_runtime.broker.audit import AuditLog, current_log
from toolpen_runtime.broker.host import Cell
from toolpen_runtime.broker.stops import GRACE, Stop
from toolpen_runtime.cell import frames
from toolpen_runtime.cell.values import BoundaryError, decode
from toolpen_runtime.executors.protocol import CellPlan
from toolpen_runtime.image.store.layout import IMPORT_PATH
from toolpen_runtime.network.gateway import Gateway
from toolpen_sdk.errors import GrantError, ToolArgumentError, ToolError, ToolResultError
from toolpen_sdk.text import shorten

if TYPE_CHECKING:
    from toolpen_runtime.broker.redaction import Redactor
    from toolpen_runtime.cell.frames import Message
    from toolpen_runtime.executors.choice import Executor
    from toolpen_runtime.image.store.model import Image
    from toolpen_runtime.packs.granting import Provisions
    from toolpen_sdk.grants import Grants

_OUTPUT_LIMIT = 20_000
_ERROR_LIMIT = 10_000
_REFUSALS_TOLD = 3
_ERRORS = {"arguments": ToolArgumentError, "result": ToolResultError}


@dataclass(frozen=True)
class PackSettings:
    """What all the cells of one loaded pack share."""

    image: Image
    executor: Executor
    provisions: Provisions
    redactor: Redactor
    log: AuditLog | None
    timeout: float | None
    parallel_calls: int
    on_output: Callable[[str], object] | None


@dataclass
class _Request:
    tool: str
    log: AuditLog | None
    replies: SimpleQueue[Message | None] = field(default_factory=SimpleQueue)
    refusals: list[str] = field(default_factory=list)

    def nudge(self) -> None:
        self.replies.put(None)


class ToolCell(Cell):
    def __init__(self, settings: PackSettings, grants: Grants) -> None:
        super().__init__(settings.executor.launcher, _OUTPUT_LIMIT)
        self.prepared: set[str] = set()
        self.retired = False
        self.users = 0
        self._settings, self._grants = settings, grants
        self._numbers = itertools.count(1)
        self._requests: dict[int, _Request] = {}
        self._gateway = Gateway(
            grants.network,
            allowed=settings.provisions.listed_hosts,
            hosts=settings.provisions.hosts,
            isolated=self._launcher.isolated,
            send=lambda data: self.send(frames.NETWORK, data),
            report=self._report_connection,
        )

    def ask(self, message: Message, stop: Stop) -> object:
        """Make one request of the worker, and give the value that it answers with."""
        name, number = message["name"], next(self._numbers)
        body = frames.dump({**message, "id": number})
        request = self._requests[number] = _Request(name, current_log.get())
        stop.listen(request.nudge)
        reply = None
        try:
            if not stop.reason:
                self.send(frames.MESSAGE, body)
                try:
                    reply = None if self.ending else request.replies.get()
                finally:
                    if reply is None:
                        self._halt(number, request)
        finally:
            stop.forget(request.nudge)
            del self._requests[number]
        printed = self._show_output()
        if reply is None and stop.reason:
            raise ToolError(self._explained(f"The tool `{name}` {stop.reason}.", request))
        if reply is None:
            last_words = f" Its last output: {printed[-500:]}" if printed else ""
            raise ToolError(
                self._explained(f"The cell of `{name}` ended: {self.ending}.{last_words}", request)
            )
        return self._read_reply(reply, request)

    def take_output(self) -> str:
        with self._state:
            return self._settings.redactor.text(self._output.take_text(whole_lines=True))

    def check_mounts_are_open(self) -> None:
        closed = (self.greeting or {}).get("closed_mounts")
        for mount in self._settings.provisions.mounts_for(self._grants):
            if isinstance(closed, list) and mount.target in closed:
                self.kill("a mount was closed to it")
                raise GrantError(
                    f"The cell cannot {'write to' if mount.writable else 'read'} {mount.source}, mounted at "
                    f"{mount.target}. A cell never runs as root, so give the folder to another user with `chown`, "
                    f"or open it with `chmod -R o+{'rwX' if mount.writable else 'rX'}`."
                )

    def _prepare(self) -> tuple[CellPlan, Message]:
        image, provisions = self._settings.image, self._settings.provisions
        provisions.check_mounts(self._grants)
        mounts = provisions.mounts_for(self._grants)
        return CellPlan("tool", image, self._settings.executor.limits, mounts), {
            "path": IMPORT_PATH if self._launcher.isolated else list(map(str, image.native_path())),
            "environment": provisions.environment_for(self._grants),
            "certificates": provisions.certificates,
            "mounts": {mount.target: mount.writable for mount in mounts},
            "network": self._gateway.settings,
        }

    def _on_message(self, message: Message) -> None:
        number = message.get("id")
        if type(number) is not int or message.get("op") not in ("done", "halted"):
            raise frames.FrameError("a message that a tool cell may not send")
        request = self._requests.get(number)
        if request and request.replies.qsize() < 4:
            request.replies.put(message)
        elif not self.retired:
            raise frames.FrameError("an answer to a call that was not made")

    def _on_network(self, data: bytes) -> None:
        self._gateway.receive(data)

    def _on_end(self) -> None:
        self._gateway.close()
        for request in list(self._requests.values()):
            request.nudge()

    def _halt(self, number: int, request: _Request) -> None:
        """Stop a call. What it left running cannot be known, so the cell goes as soon as its other calls allow."""
        self.retired = True
        halted = None
        try:
            if self.users > 1 and not self.ending:
                self.send(frames.INTERRUPT, b"%d" % number)
                deadline = time.monotonic() + GRACE
                with suppress(Empty):
                    while not (halted or self.ending):
                        halted = request.replies.get(timeout=max(0, deadline - time.monotonic()))
        finally:
            if not halted:
                self.kill(f"it was killed to stop a call to `{request.tool}`")

    def _read_reply(self, reply: Message, request: _Request) -> object:
        if "error" in reply:
            raise _ERRORS.get(str(reply.get("kind")), ToolError)(
                self._explained(str(reply["error"]), request)
            )
        try:
            return self._settings.redactor.value(decode(reply.get("value")))
        except BoundaryError as error:
            raise ToolResultError(
                f"The result of `{request.tool}` was refused: it holds {error}."
            ) from None

    def _explained(self, message: str, request: _Request) -> str:
        """Add the refusals that a call met, since a library may have put them in vaguer words."""
        redact = self._settings.redactor.message
        untold = [refusal for refusal in request.refusals if refusal not in message]
        return "\n".join([shorten(redact(message), _ERROR_LIMIT), *map(redact, untold)])

    def _show_output(self) -> str:
        printed = self.take_output()
        if printed and self._settings.on_output:
            self._settings.on_output(printed)
        return printed.strip()

    def _report_connection(self, host: str, port: int, refusal: str | None) -> None:
        requests = list(self._requests.values())
        for request in requests:
            if (
                refusal
                and refusal not in request.refusals
                and len(request.refusals) < _REFUSALS_TOLD
            ):
                request.refusals.append(refusal)
        logs = {
            log.path: log
            for log in (self._settings.log, *(request.log for request in requests))
            if log
        }
        for log in logs.values():
            log.connection(sorted({request.tool for request in requests}), host, port, refusal)
