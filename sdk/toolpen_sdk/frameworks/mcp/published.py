"""A published server, run on stdio as a child of the process that runs the pack's tools."""

from __future__ import annotations

import functools
import hashlib
import json
import os
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Iterable
from concurrent.futures import Future
from contextlib import suppress
from itertools import count
from typing import IO, Any

from toolpen_sdk import __version__
from toolpen_sdk.errors import PackError, ToolError
from toolpen_sdk.frameworks.mcp.wire import MCPAdapter, Message
from toolpen_sdk.manifest import MAX_TOOLS
from toolpen_sdk.text import shorten

PROTOCOL_VERSION = "2025-11-25"
MAX_MESSAGE_BYTES = 64 << 20
CLOSE_SECONDS = 1.0

_SEALED_KEYS = ("name", "title", "description", "inputSchema", "outputSchema", "annotations")
_METHOD_NOT_FOUND = {"code": -32601, "message": "Method not found"}
# What a console script does, with this process's import path.
_START = """
import importlib, inspect, json, sys
sys.path[:] = json.loads(sys.argv.pop(1))
from toolpen_sdk.packs.script_imports import use_import_paths
from toolpen_sdk.frameworks.mcp.addresses import show_public_twins
show_public_twins()
use_import_paths(json.loads(sys.argv.pop(1)))
module, _, path = sys.argv.pop(1).partition(":")
sys.argv[0] = module
main = importlib.import_module(module)
for name in path.split("."):
    main = getattr(main, name)
status = main()
sys.exit(__import__("asyncio").run(status) if inspect.iscoroutine(status) else status)
"""


class PublishedServer:
    """Starts a server when it is needed, and refuses it unless its tools match `digest`."""

    def __init__(
        self, target: str, args: Iterable[str], import_paths: Iterable[str], digest: str | None
    ) -> None:
        self.digest = digest
        self._target = target
        self._arguments = [json.dumps(list(import_paths)), target, *args]
        self._process: _Process | None = None
        self._listed: list[Message] = []
        self._lock = threading.Lock()

    def tools(self) -> list[MCPAdapter]:
        self._verified()
        return [MCPAdapter(tool, self) for tool in self._listed]

    def call(self, name: str, arguments: Message) -> Message:
        return self._verified().request("tools/call", {"name": name, "arguments": arguments})

    def close(self) -> None:
        process, self._process = self._process, None
        if process is not None:
            process.close()

    def _verified(self) -> _Process:
        with self._lock:
            if self._process is None or self._process.has_ended:
                self.close()
                self._process = _Process(self._target, self._arguments)
            process = self._process
            try:
                if process.has_new_tools:
                    process.has_new_tools = False
                    self._verify(process.list_tools())
            except BaseException:
                self.close()
                raise
            return process

    def _verify(self, listed: list[Message]) -> None:
        listed = sorted(listed, key=lambda tool: str(tool["name"]))
        sealed = [[tool.get(key) for key in _SEALED_KEYS] for tool in listed]
        digest = hashlib.sha256(json.dumps(sealed, sort_keys=True).encode()).hexdigest()
        if self.digest not in (None, digest):
            names = shorten(", ".join(tool["name"] for tool in listed), 500)
            raise PackError(
                f"The MCP server `{self._target}` was refused: its tools, or their descriptions, "
                f"are not those that were sealed when the pack was built. It now offers: {names}. "
                "If the change is expected, build the pack again and review it."
            )
        self.digest, self._listed = digest, listed


shared_server = functools.cache(PublishedServer)


class _Process:
    """One run of a server, and JSON-RPC over its pipes. Any number of threads may use it."""

    def __init__(self, target: str, arguments: list[str]) -> None:
        self.has_ended = False
        self.has_new_tools = True
        self._target = target
        self._ids = count(1)
        self._pending: dict[Any, Future[Message]] = {}
        self._writing = threading.Lock()
        self._stderr: deque[str] = deque(maxlen=30)
        self._child = subprocess.Popen(
            [sys.executable, "-c", _START, json.dumps(sys.path), *arguments],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            # A schema that was made from a set must come out the same in every run.
            env={**os.environ, "PYTHONHASHSEED": "0"},
        )
        self._stderr_reader = _in_thread(self._read_stderr, self._child.stderr)
        _in_thread(self._read_messages, self._child.stdout)
        client = {"name": "toolpen", "version": __version__}
        hello = {"protocolVersion": PROTOCOL_VERSION, "capabilities": {}, "clientInfo": client}
        try:
            self.request("initialize", hello)
        except BaseException:
            self.close()
            raise
        self._send(method="notifications/initialized")

    def list_tools(self) -> list[Message]:
        tools: list[Message] = []
        params: Message = {}
        for _ in range(MAX_TOOLS):
            page = self.request("tools/list", params)
            tools += page.get("tools", ())
            if not page.get("nextCursor"):
                return tools
            params = {"cursor": page["nextCursor"]}
        raise PackError(f"The MCP server `{self._target}` lists its tools without end.")

    def request(self, method: str, params: Message) -> Message:
        number = next(self._ids)
        answer = self._pending[number] = Future()
        try:
            self._send(id=number, method=method, params=params)
            reply = {} if self.has_ended else answer.result()
        finally:
            del self._pending[number]
        if "result" in reply:
            return dict(reply["result"])
        if "error" in reply:
            raise ToolError(f"The MCP server refused `{method}`: {reply['error'].get('message')}")
        self._stderr_reader.join(CLOSE_SECONDS)
        printed = "".join(self._stderr).strip()[-2000:] or "nothing"
        raise ToolError(
            f"The MCP server `{self._target}` ended before it answered `{method}`. "
            f"It printed:\n{printed}"
        )

    def close(self) -> None:
        """End the server as the protocol says: by closing its input, and then by signals."""
        assert self._child.stdin is not None
        for stop in (self._child.stdin.close, self._child.terminate, self._child.kill):
            with suppress(OSError):
                stop()
            with suppress(subprocess.TimeoutExpired):
                self._child.wait(CLOSE_SECONDS)
                return

    def _send(self, **message: object) -> None:
        assert self._child.stdin is not None
        line = json.dumps({"jsonrpc": "2.0", **message}, allow_nan=False).encode() + b"\n"
        with self._writing, suppress(OSError, ValueError):  # The reader reports a server's end.
            self._child.stdin.write(line)
            self._child.stdin.flush()

    def _read_messages(self, stream: IO[bytes]) -> None:
        try:
            for line in iter(lambda: stream.readline(MAX_MESSAGE_BYTES), b""):
                if len(line) == MAX_MESSAGE_BYTES:
                    self._stderr.append(f"a message over the limit of {MAX_MESSAGE_BYTES:,} bytes")
                    return
                with suppress(ValueError):  # Servers print banners, which clients pass over.
                    self._receive(json.loads(line))
        finally:
            stream.close()
            self.has_ended = True
            for answer in list(self._pending.values()):
                if not answer.done():
                    answer.set_result({})

    def _receive(self, message: object) -> None:
        if not isinstance(message, dict):
            return
        method, number = message.get("method"), message.get("id")
        if method == "notifications/tools/list_changed":
            self.has_new_tools = True
        elif method == "ping":
            self._send(id=number, result={})
        elif method is not None and number is not None:
            self._send(id=number, error=_METHOD_NOT_FOUND)
        elif method is None:
            answer = self._pending.get(number)
            if answer is not None and not answer.done():
                answer.set_result(message)

    def _read_stderr(self, stream: IO[bytes]) -> None:
        with stream:
            for line in iter(lambda: stream.readline(10_000), b""):
                self._stderr.append(line.decode(errors="replace"))
                print(self._stderr[-1], end="", file=sys.stderr)


def _in_thread(read: Any, stream: object) -> threading.Thread:
    thread = threading.Thread(target=read, args=(stream,), daemon=True)
    thread.start()
    return thread
