"""Serving MCP on stdin and stdout. What has been read is answered before the server ends."""

from __future__ import annotations

import json
import sys
import threading
from collections import defaultdict, deque
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from queue import SimpleQueue
from typing import Any, cast

import anyio
from anyio.abc import ObjectReceiveStream, ObjectSendStream
from mcp import types
from mcp.server.stdio import stdio_server
from mcp.shared.message import SessionMessage

from toolpen_runtime.mcp.elicitation import Context
from toolpen_runtime.mcp.server import PackServer, Source


def serve_stdio(server: PackServer) -> None:
    """Greet the client while the cells start, since it may wait only seconds for that."""
    # A read of stdin cannot be cancelled. With that on another thread, a signal can end this one.
    outcomes: SimpleQueue[BaseException | None] = SimpleQueue()

    def do(job: Callable[[], None]) -> None:
        try:
            job()
            outcomes.put(None)
        except BaseException as error:
            outcomes.put(error)

    jobs = (server.warm, lambda: anyio.run(_Relay().serve, server))
    for job in jobs:
        threading.Thread(target=do, args=(job,), name="toolpen-mcp", daemon=True).start()
    for _ in jobs:
        error = outcomes.get()
        if error is not None:
            raise error


class _Relay:
    """Stands between the SDK's transport and its server, which drops all calls at end of input."""

    def __init__(self) -> None:
        self._texts: defaultdict[object, deque[str]] = defaultdict(deque)
        self._unanswered: list[object] = []
        self._questions: list[types.RequestId] = []

    async def serve(self, server: PackServer) -> None:
        self._changed = anyio.Event()
        sdk_server = server.for_transport(self._source)
        to_server, requests = anyio.create_memory_object_stream[SessionMessage | Exception]()
        replies, from_server = anyio.create_memory_object_stream[SessionMessage]()
        try:
            async with (
                stdio_server(stdin=cast(Any, self._lines())) as (reading, writing),
                anyio.create_task_group() as tasks,
            ):
                tasks.start_soon(self._relay_input, reading, to_server)
                tasks.start_soon(self._relay_output, from_server, writing)
                await sdk_server.run(requests, replies, sdk_server.create_initialization_options())
        except* BrokenPipeError:
            pass  # The client has gone without waiting for its answer.

    def _source(self, context: Context) -> Source:
        texts = self._texts.pop(context.request_id, None)
        return Source("stdio", texts[0] if texts else "")

    async def _lines(self) -> AsyncIterator[str]:
        with open(
            sys.stdin.fileno(), encoding="utf-8-sig", errors="replace", closefd=False
        ) as file:
            async for line in anyio.wrap_file(file):
                with suppress(ValueError, KeyError, TypeError, RecursionError):
                    request = json.loads(line)
                    if request["method"] == "tools/call":
                        self._texts[request["id"]].append(line)
                yield line

    async def _relay_input(self, reading: Any, to_server: ObjectSendStream[Any]) -> None:
        async with reading, to_server:
            async for item in reading:
                match getattr(item, "message", None):
                    case types.JSONRPCRequest(id=number, method=method):
                        if method != "subscriptions/listen":  # It is never answered.
                            self._unanswered.append(number)
                    case types.JSONRPCNotification(
                        method="notifications/cancelled", params={"requestId": number}
                    ):
                        self._settle(number)
                    case types.JSONRPCResponse(id=number) | types.JSONRPCError(id=number):
                        self._questions = [each for each in self._questions if each != number]
                await to_server.send(item)
            while self._unanswered:
                if self._questions:
                    await to_server.send(_no_answer(self._questions.pop()))
                else:
                    await self._changed.wait()
                    self._changed = anyio.Event()

    async def _relay_output(self, from_server: ObjectReceiveStream[Any], writing: Any) -> None:
        async with from_server, writing:
            async for item in from_server:
                if isinstance(item.message, types.JSONRPCRequest):
                    self._questions.append(item.message.id)
                await writing.send(item)
                if isinstance(item.message, types.JSONRPCResponse | types.JSONRPCError):
                    self._settle(item.message.id)
                self._changed.set()

    def _settle(self, number: object) -> None:
        if number in self._unanswered:
            self._unanswered.remove(number)
            self._texts.pop(number, None)


def _no_answer(number: types.RequestId) -> SessionMessage:
    error = types.ErrorData(code=types.CONNECTION_CLOSED, message="The client's input has ended.")
    return SessionMessage(types.JSONRPCError(jsonrpc="2.0", id=number, error=error))
