"""The tools of MCP servers, for toolpen's agents."""

from __future__ import annotations

import atexit
import concurrent.futures
import warnings
from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from toolpen_runtime.broker.stops import current_stop
from toolpen_runtime.mcp.entries import Entry, read_entries
from toolpen_runtime.models.formats.tool_schemas import with_branch_properties
from toolpen_sdk.errors import (
    MissingExtraError,
    ToolDefinitionError,
    ToolError,
    ToolpenError,
    suggestion,
)
from toolpen_sdk.frameworks.calls import AdaptedCalls
from toolpen_sdk.frameworks.foreign_schemas import foreign_schema
from toolpen_sdk.frameworks.mcp.wire import MCPAdapter, Message
from toolpen_sdk.manifest import MAX_TOOLS
from toolpen_sdk.names import portable_name
from toolpen_sdk.schema.json_schema import Schema
from toolpen_sdk.spec import HINT_NAMES, is_timeout
from toolpen_sdk.tool import SpecTool, Tool

if TYPE_CHECKING:
    from anyio.from_thread import BlockingPortal
    from mcp import Client

POWERS_KEY = "toolpen/hints"
"""Where, in a tool's `_meta`, `toolpen serve` states the hints that MCP has no field for."""
_POWERS: tuple[str, ...] = ("private", "sends")


class MCPClient:
    """Connects to MCP servers. As a context manager it gives their tools.

    A server is trusted code outside any sandbox: toolpen checks each call, but cannot confine it.

    Args:
        server_parameters: A URL; an entry of a client's configuration, such as
            `{"command": ..., "args": ..., "env": ...}` or `{"type": "http", "url": ...}`; the
            SDK's `StdioServerParameters`; a list of those; or a whole `{"mcpServers": ...}`.
        timeout: The seconds that a call may take.
        structured_output: With False, take a result's text and never its structured content.
        hints: What the flow rule should know of a tool, as in `{"fetch": {"sends": True}}`.
    """

    def __init__(
        self,
        server_parameters: Any,
        *,
        timeout: float = 60,
        structured_output: bool | None = None,
        hints: Mapping[str, Mapping[str, bool]] | None = None,
    ) -> None:
        try:
            from mcp import Client  # noqa: F401  # Version 1 of the SDK has none.
        except ImportError:
            raise MissingExtraError("MCPClient", "mcp", '"mcp>=2.4"') from None
        from anyio.from_thread import start_blocking_portal

        if not is_timeout(timeout):
            raise ToolpenError(f"`timeout` must be a positive number of seconds, not {timeout!r}.")
        entries = read_entries(server_parameters)
        self._timeout = timeout
        self._is_structured = structured_output is not False
        self._hints = _read_hints(hints or {})
        self._tools: dict[str, Tool] = {}
        with ExitStack() as stack:
            self._portal: BlockingPortal = stack.enter_context(start_blocking_portal())
            try:
                for entry in entries:
                    self._connect(entry, stack)
                for name in self._hints.keys() - self._tools.keys():
                    hint = suggestion(name, list(self._tools))
                    raise ToolpenError(f"`hints` names `{name}`, which no server offers.{hint}")
            except Exception:
                stack.close()  # Thrown into the SDK's task groups, it would come out in a group.
                raise
            self._stack = stack.pop_all()
        atexit.register(self.disconnect)

    def get_tools(self) -> list[Tool]:
        """Return the tools as they were listed at connection. A server cannot change them later."""
        return list(self._tools.values())

    def disconnect(self) -> None:
        """Close the connections, and stop the servers that this client started."""
        atexit.unregister(self.disconnect)
        self._stack.close()

    def __enter__(self) -> list[Tool]:
        return self.get_tools()

    def __exit__(self, *_: object) -> None:
        self.disconnect()

    def _connect(self, entry: Entry, stack: ExitStack) -> None:
        statuses: set[int] = set()
        try:
            opened = self._portal.wrap_async_context_manager(_open(entry, self._timeout, statuses))
            client, listing = stack.enter_context(opened)
        except Exception as error:
            message = f"Cannot use the MCP server {entry.label}: {_cause(error).rstrip('.')}."
            if statuses & {401, 403}:  # The SDK's own error leaves the status out.
                message += " It wants a token: give `headers` with an `Authorization`."
            raise ToolpenError(message) from None
        connection = _Connection(self._portal, client, self._is_structured)
        stack.callback(setattr, connection, "is_open", False)
        for listed in listing:
            name = portable_name(listed["name"])
            if not entry.offers(listed["name"]):
                continue
            if name in self._tools:
                raise ToolDefinitionError(
                    f"Two MCP tools come to the name `{name}`. Connect to each server separately."
                )
            try:
                self._tools[name] = self._wrap(name, listed, connection)
            except ToolDefinitionError as error:  # That is no reason to lose the others.
                warnings.warn(
                    f"{error} It is left out of the tools of {entry.label}.", stacklevel=3
                )

    def _wrap(self, name: str, listed: Message, connection: _Connection) -> Tool:
        if not self._is_structured:
            listed = {**listed, "outputSchema": None}
        calls = AdaptedCalls(_Adapter(listed, connection))
        stated = (listed.get("_meta") or {}).get(POWERS_KEY)
        powers = {hint: True for hint in _POWERS if isinstance(stated, list) and hint in stated}
        hints = replace(calls.spec.hints, **(powers | self._hints.get(name, {})))
        spec = replace(calls.spec, name=name, hints=hints, parallel=True)
        return SpecTool(spec, lambda arguments: calls.run(calls.check(spec, arguments)))


class _Adapter(MCPAdapter):
    def input_schema(self) -> Schema:
        return with_branch_properties(foreign_schema(self.name, super().input_schema()))


class _Connection:
    def __init__(self, portal: BlockingPortal, client: Client, is_structured: bool) -> None:
        self._portal, self._client, self._is_structured = portal, client, is_structured
        self.is_open = True

    def call(self, name: str, arguments: Message) -> Message:
        result = _as_json(self._send(name, arguments))
        if not self._is_structured:
            result.pop("structuredContent", None)
        blocks = result.get("content", [])
        if "structuredContent" not in result and all(block["type"] == "text" for block in blocks):
            result["content"] = [{"type": "text", "text": "\n".join(b["text"] for b in blocks)}]
        return result

    def close(self) -> None:
        """The connection belongs to the MCPClient, and outlives any agent."""

    def _send(self, name: str, arguments: Message) -> Any:
        if not self.is_open:
            raise ToolError(f"`{name}` cannot be called, as its MCP client has disconnected.")
        future: concurrent.futures.Future[Any]
        future = self._portal.start_task_soon(self._client.call_tool, name, arguments)
        stop = current_stop.get()
        if stop:
            stop.listen(future.cancel)
        try:
            return future.result()
        except concurrent.futures.CancelledError:
            reason = stop.reason if stop else "was cancelled"
            raise ToolError(f"The tool `{name}` {reason}.") from None
        except Exception as error:
            message = f"The MCP server did not answer the call to `{name}`: {_cause(error)}"
            raise ToolError(message) from None
        finally:
            future.cancel()
            if stop:
                stop.forget(future.cancel)


@asynccontextmanager
async def _open(
    entry: Entry, timeout: float, statuses: set[int]
) -> AsyncIterator[tuple[Client, list[Message]]]:
    from mcp import Client

    async with AsyncExitStack() as stack:
        transport = await _transport(entry, stack, timeout, statuses)
        # The SDK's own check of results would run the server's patterns here.
        client = Client(transport, read_timeout_seconds=timeout, validate_tool_results=False)
        await stack.enter_async_context(client)
        yield client, await _list_tools(client)


async def _transport(
    entry: Entry, stack: AsyncExitStack, timeout: float, statuses: set[int]
) -> Any:
    import httpx2
    from mcp import StdioServerParameters
    from mcp.client.sse import sse_client
    from mcp.client.streamable_http import streamable_http_client

    if entry.transport == "stdio":
        return StdioServerParameters(**entry.settings)

    async def note(response: httpx2.Response) -> None:
        statuses.add(response.status_code)

    # A stream of events may be silent for long. The client itself limits the wait for an answer.
    http = httpx2.AsyncClient(
        headers=entry.settings.get("headers"),
        timeout=httpx2.Timeout(timeout, read=None),
        event_hooks={"response": [note]},
    )
    url = entry.settings["url"]
    if entry.transport == "sse":
        return sse_client(url, httpx_client_factory=lambda *_, **__: http)
    return streamable_http_client(url, http_client=await stack.enter_async_context(http))


async def _list_tools(client: Client) -> list[Message]:
    """Follow the cursors. The empty string is one too, though some servers mean the end by it."""
    from mcp.shared.exceptions import MCPError

    tools: dict[str, Message] = {}
    cursor = None
    for _ in range(MAX_TOOLS):
        try:
            page = await client.list_tools(cursor=cursor)
        except MCPError:
            if cursor == "":
                return list(tools.values())
            raise
        new = {tool.name: _as_json(tool) for tool in page.tools if tool.name not in tools}
        tools |= new
        if len(tools) > MAX_TOOLS:
            break
        is_going_round = not new and (page.tools or page.next_cursor == cursor)
        if page.next_cursor is None or is_going_round:
            return list(tools.values())
        cursor = page.next_cursor
    raise ValueError(f"it lists more than the limit of {MAX_TOOLS:,} tools or pages")


def _read_hints(given: Mapping[str, Mapping[str, bool]]) -> dict[str, dict[str, bool]]:
    for name, hints in given.items():
        for hint, value in hints.items():
            if hint not in HINT_NAMES or not isinstance(value, bool):
                raise ToolpenError(
                    f"The `hints` of `{name}` take True or False for {', '.join(HINT_NAMES)}, "
                    f"not {hint}={value!r}."
                )
    return {portable_name(name): dict(hints) for name, hints in given.items()}


def _as_json(model: Any) -> Message:
    return dict(model.model_dump(by_alias=True, exclude_none=True))


def _cause(error: BaseException) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return str(error) or type(error).__name__
