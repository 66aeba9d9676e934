"""The host's side of a step: sending the code, answering what it asks, and stopping it."""

from __future__ import annotations

import os
import sys
import time
from contextlib import suppress
from dataclasses import dataclass
from queue import Empty, SimpleQueue
from typing import TYPE_CHECKING, Any

from toolpen_runtime.broker.host import Cell
from toolpen_runtime.broker.stops import GRACE, Stop
from toolpen_runtime.cell import frames
from toolpen_runtime.cell.values import BoundaryError, decode, encode, unpacked
from toolpen_runtime.image.store.layout import IMPORT_PATH
from toolpen_sdk.access.grants import SAFE_STDLIB
from toolpen_sdk.errors import ToolArgumentError, ToolError

if TYPE_CHECKING:
    from toolpen_runtime.broker.calls import Broker
    from toolpen_runtime.cell.frames import Message
    from toolpen_runtime.executors.choice import Executor
    from toolpen_runtime.executors.protocol import CellPlan

_INTERRUPT_EVERY = 0.15
MAX_TEXT = 20_000
MAX_SEARCH_RESULTS = 50
_SAFE = sorted(SAFE_STDLIB)


@dataclass(frozen=True)
class StepResult:
    """What one step did."""

    output: Any = None
    """The value of the last expression, or the final answer."""
    stdout: str = ""
    """What was printed, to stdout or stderr."""
    error: str | None = None
    """For the model: the error, and the lines of its code that led there."""
    is_final: bool = False
    """Whether `final_answer` was called."""
    variables_lost: bool = False
    """Whether the cell had to be replaced."""
    calls: tuple[str, ...] = ()
    """The names of the tools that were called, in order."""


class CodeCell(Cell):
    def __init__(
        self, executor: Executor, broker: Broker, imports: tuple[str, ...], max_output: int
    ) -> None:
        super().__init__(executor.launcher, max_output)
        self.used = False
        self._executor, self._broker, self._imports = executor, broker, imports
        self._inbox: SimpleQueue[Message | None] = SimpleQueue()
        self._in_step = False
        self._calls: list[str] = []

    def run(self, request: bytes, stop: Stop) -> StepResult:
        self.used = self._in_step = True
        self._calls = []
        stop.listen(self._nudge)
        try:
            self.send(frames.MESSAGE, request)
            reply = self._serve(stop)
            if reply is None and not self.ending:
                return self._interrupt(f"The step {stop.reason}.")
            return self._read_reply(reply) if reply else self._loss(self.ending)
        except frames.FrameError as error:
            self.kill(f"it sent {error}")
            return self._loss(f"it sent {error}")
        except BaseException:
            self._interrupt("")  # Such as Ctrl-C. The code must not run on unwatched.
            raise
        finally:
            stop.forget(self._nudge)

    def _prepare(self) -> tuple[CellPlan, Message]:
        path = IMPORT_PATH if self._launcher.isolated else _host_path(self._imports)
        tools = {
            name: list(tool.input_schema.get("properties", ()))
            for name, tool in self._broker.tools.items()
        }
        setup = {"path": path, "tools": tools, "safe": _SAFE, "authorized": self._imports}
        return self._executor.code_plan(self._imports), setup

    def _on_message(self, message: Message) -> None:
        # An honest worker speaks only in a step, and waits for each answer unless interrupted.
        if not self._in_step or self._inbox.qsize() > 4:
            raise frames.FrameError("a message out of turn")
        self._in_step = message.get("op") != "done"
        self._inbox.put(message)

    def _on_end(self) -> None:
        self._nudge()

    def _nudge(self) -> None:
        self._inbox.put(None)

    def _serve(self, stop: Stop) -> Message | None:
        """Answer the cell until its step is done. Return None if it ends or `stop` fires first."""
        while not stop.reason:
            message = self._inbox.get()
            if message is None:
                if self.ending:
                    break
            elif message.get("op") == "done":
                return message
            else:
                answer = self._answer(message, stop)
                if not stop.reason:
                    self.send(frames.MESSAGE, answer)
        return None

    def _answer(self, question: Message, stop: Stop) -> bytes:
        operation = question.get("op")
        if operation == "search":
            query, limit = _field(question, "query", str), _field(question, "limit", int)
            return frames.dump({"value": self._search(query, limit)})
        name = _field(question, "name", str)
        if operation == "help" and name in self._broker.tools:
            from toolpen_runtime.session.signatures import describe

            return frames.dump({"value": describe(self._broker.tools[name].spec, self._imports)})
        if operation != "call":
            raise frames.FrameError("a message of an unknown kind")
        try:
            return self._call(name, _field(question, "arguments", dict), stop)
        except (ToolArgumentError, ToolError) as error:
            in_arguments = isinstance(error, ToolArgumentError)
            return frames.dump({"error": str(error), "in_arguments": in_arguments})

    def _call(self, name: str, data: Message, stop: Stop) -> bytes:
        try:
            arguments = decode(data, unpack=False)
        except BoundaryError as error:
            problem = f"`{name[:80]}` was not called: it was given {error}."
            raise ToolArgumentError(problem) from None
        if name in self._broker.tools:
            self._calls.append(sys.intern(name))
        result = self._broker.call(name, arguments, stop)
        try:
            return frames.dump({"value": encode(result)})
        except BoundaryError as error:
            raise ToolError(f"`{name}` ran, but its result cannot be sent: {error}.") from None
        except frames.FrameError as error:
            problem = f"`{name}` ran, but its result is too large: it makes {error}."
            raise ToolError(problem) from None

    def _search(self, query: str, limit: int) -> str:
        from toolpen_runtime.session.signatures import describe
        from toolpen_runtime.session.tool_search import rank

        found = rank(query, (tool.spec for tool in self._broker.tools.values()))
        shown = found[: max(1, min(limit, MAX_SEARCH_RESULTS))]
        signatures = [describe(spec, self._imports) for spec in shown]
        return "\n\n".join(signatures) or "No tool matches. Try other words."

    def _interrupt(self, what_happened: str) -> StepResult:
        """Ask the code to stop, which keeps its variables. Kill the cell if it will not."""
        reply = None
        try:
            deadline = time.monotonic() + GRACE
            while reply is None and not self.ending and time.monotonic() < deadline:
                self.send(frames.INTERRUPT)
                reply = self._wait_for_done(min(deadline - time.monotonic(), _INTERRUPT_EVERY))
        finally:
            if reply is None or reply.get("settled", True) is not True:
                self.kill("it could not be interrupted")
        if reply is None or self.ending:
            problem = f"{what_happened} Its process had to be killed."
            return self._result(error=problem, variables_lost=True)
        trace = str(reply.get("trace", ""))[:MAX_TEXT]
        return self._result(error=f"{what_happened} Variables were kept.{trace}")

    def _wait_for_done(self, seconds: float) -> Message | None:
        with suppress(Empty):
            while True:
                message = self._inbox.get(timeout=max(0, seconds))
                if message and message.get("op") == "done":
                    return message
        return None

    def _read_reply(self, reply: Message) -> StepResult:
        if reply.get("interrupted"):
            return self._result(error="The code sent itself an interrupt.")
        if "error" in reply:
            return self._result(error=_field(reply, "error", str)[:MAX_TEXT])
        try:
            output = unpacked(decode(reply.get("output"), unpack=False))
            return self._result(output=output, is_final=reply.get("final") is True)
        except BoundaryError as error:
            return self._result(error=f"The result was refused: it holds {error}.")

    def _loss(self, reason: str | None) -> StepResult:
        return self._result(
            error=f"The code's process ended during this step: {reason}.", variables_lost=True
        )

    def _result(self, **fields: Any) -> StepResult:
        return StepResult(stdout=self.take_output(), calls=tuple(self._calls), **fields)


def _field(message: Message, name: str, kind: type) -> Any:
    value = message.get(name)
    if type(value) is not kind:
        raise frames.FrameError(f"a message without its `{name}`")
    return value


def _host_path(imports: tuple[str, ...]) -> list[str]:
    """Return the import path of a `local` cell, which has no image with the authorized modules."""
    if all(name.partition(".")[0] in sys.stdlib_module_names for name in imports):
        return []
    return [os.path.abspath(folder) for folder in sys.path]
