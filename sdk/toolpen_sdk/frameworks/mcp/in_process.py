"""A server object of the MCP SDK, version 1 or 2, or of FastMCP.

Calls go through the framework's own in-memory client, so that the server's lifespan, middleware
and `Context` work as they do over stdio.
"""

from __future__ import annotations

import functools
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from typing import TYPE_CHECKING, Any

from toolpen_sdk.frameworks.adapter import import_framework
from toolpen_sdk.frameworks.mcp.wire import MCPAdapter, Message
from toolpen_sdk.running import finished

if TYPE_CHECKING:
    import asyncio

Connect = Callable[[Any], AbstractAsyncContextManager[Any]]


@functools.cache
def sdk_tools(server: Any) -> list[MCPAdapter]:
    """Return the tools of an `MCPServer`, which version 1 calls `FastMCP`."""
    connection = _connection_to(server, _connect_sdk)
    # The SDK has no public way to a tool's function, which tells the file that defines it.
    manager = getattr(server, "_tool_manager", None)
    functions = {tool.name: tool.fn for tool in manager.list_tools()} if manager else {}
    listed = finished(server.list_tools())
    return [MCPAdapter(_json(tool), connection, functions.get(tool.name)) for tool in listed]


@functools.cache
def fastmcp_tools(server: Any) -> list[MCPAdapter]:
    connection = _connection_to(server, _connect_fastmcp)
    if hasattr(server, "get_tools"):  # Version 2.
        tools = finished(server.get_tools())
    else:
        tools = {tool.name: tool for tool in finished(server.list_tools())}
    return [
        MCPAdapter(_json(tool.to_mcp_tool(name=name)), connection, getattr(tool, "fn", None))
        for name, tool in tools.items()
        if getattr(tool, "enabled", True)
    ]


@functools.cache
def low_level_tools(server: Any) -> list[MCPAdapter]:
    connection = _connection_to(server, _connect_sdk)
    offers_tools = server.create_initialization_options().capabilities.tools is not None
    listed = finished(_list_tools(server)) if offers_tools else []
    return [MCPAdapter(_json(tool), connection) for tool in listed]


def forget_listings() -> None:
    """Have the servers asked for their tools again, as an import may have added some."""
    for list_tools in (sdk_tools, fastmcp_tools, low_level_tools):
        list_tools.cache_clear()


@functools.cache
def _connection_to(server: Any, connect: Connect) -> _Connection:
    return _Connection(server, connect)


async def _list_tools(server: Any) -> list[Any]:
    types = import_framework("mcp.types", "mcp")
    async with _connect_sdk(server) as session:
        page = await session.list_tools()
        tools = list(page.tools)
        while cursor := _json(page).get("nextCursor"):
            page = await session.list_tools(params=types.PaginatedRequestParams(cursor=cursor))
            tools += page.tools
    return tools


@asynccontextmanager
async def _connect_sdk(server: Any) -> AsyncIterator[Any]:
    sdk = import_framework("mcp", "mcp")
    if hasattr(sdk, "Client"):
        async with sdk.Client(server, mode="legacy") as client:
            yield client.session
    else:
        memory = import_framework("mcp.shared.memory", "mcp")
        low_level = getattr(server, "_mcp_server", server)  # Early releases take only this.
        async with memory.create_connected_server_and_client_session(low_level) as session:
            yield session


@asynccontextmanager
async def _connect_fastmcp(server: Any) -> AsyncIterator[Any]:
    async with import_framework("fastmcp", "fastmcp").Client(server) as client:
        yield client.session


def _json(model: Any) -> Message:
    return dict(model.model_dump(mode="json", by_alias=True, exclude_none=True))


class _Connection:
    """A session that opens at the first call, and is held by a task until it is closed."""

    def __init__(self, server: Any, connect: Connect) -> None:
        self._server, self._connect = server, connect
        self._holder: asyncio.Task[None] | None = None
        self._running_calls = 0

    async def call(self, name: str, arguments: Message) -> Message:
        import asyncio

        try:
            return await self._request(name, arguments)
        except asyncio.CancelledError:
            # Not every version tells the server, and none waits for the tool's thread. Only the
            # session's end does both.
            while self._running_calls:
                await asyncio.sleep(0.01)
            await self.close()
            raise

    async def _request(self, name: str, arguments: Message) -> Message:
        import asyncio

        if self._holder is None or self._holder.done():
            self._opened: asyncio.Future[Any] = asyncio.get_running_loop().create_future()
            self._closing = asyncio.Event()
            self._holder = asyncio.create_task(self._hold(self._opened, self._closing))
        self._running_calls += 1
        try:
            session = await asyncio.shield(self._opened)
            return _json(await session.call_tool(name, arguments))
        finally:
            self._running_calls -= 1

    async def close(self) -> None:
        holder, self._holder = self._holder, None
        if holder is not None and not holder.done():
            self._closing.set()
            await holder

    async def _hold(self, opened: asyncio.Future[Any], closing: asyncio.Event) -> None:
        try:
            async with self._connect(self._server) as session:
                opened.set_result(session)
                await closing.wait()
        except Exception as error:
            if opened.done():
                raise
            opened.set_exception(error)
        finally:
            opened.cancel()
