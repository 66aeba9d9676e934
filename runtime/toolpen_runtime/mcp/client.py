"""The tools of MCP servers, for toolpen's agents."""

from __future__ import annotations

import atexit
import base64
import concurrent.futures
import keyword
import re
import warnings
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager
from typing import TYPE_CHECKING, Any

from toolpen_runtime.broker.stops import current_stop
from toolpen_sdk.adapters import foreign_schema
from toolpen_sdk.errors import MissingExtraError, ToolDefinitionError, ToolError, ToolpenError
from toolpen_sdk.json_schema import Schema, schema_problem
from toolpen_sdk.manifest import MAX_TOOLS
from toolpen_sdk.names import portable_name
from toolpen_sdk.schemas import to_json
from toolpen_sdk.spec import HINT_NAMES, Hints, ToolSpec, is_timeout
from toolpen_sdk.tool import SpecTool, Tool

if TYPE_CHECKING:
    from anyio.from_thread import BlockingPortal
    from mcp import Client, types


class MCPClient:
    """Connects to one MCP server, or a list of them. As a context manager it gives their tools.

    A server is a URL, `{"url": ..., "headers": ...}`, `{"command": ..., "args": ..., "env": ...}`, or the SDK's
    `StdioServerParameters`. It runs outside any cell: toolpen checks each call, but cannot confine the server.
    """

    def __init__(
        self, server_parameters: Any, *, timeout: float = 60, structured_output: bool | None = None
    ) -> None:
        try:
            import mcp  # noqa: F401
        except ImportError:
            raise MissingExtraError("MCPClient", "mcp", "mcp") from None
        from anyio.from_thread import start_blocking_portal

        if not is_timeout(timeout):
            raise ToolpenError(f"`timeout` must be a positive number of seconds, not {timeout!r}.")
        self._timeout = timeout
        self._structured = structured_output is not False
        self._tools: dict[str, Tool] = {}
        self._connected = True
        with ExitStack() as stack:
            self._portal: BlockingPortal = stack.enter_context(start_blocking_portal())
            try:
                for server in (
                    server_parameters
                    if isinstance(server_parameters, list | tuple)
                    else [server_parameters]
                ):
                    self._connect(server, stack)
            except Exception:
                stack.close()  # Thrown into the SDK's task groups, the error would come out wrapped in a group.
                raise
            self._stack = stack.pop_all()
        atexit.register(self.disconnect)

    def get_tools(self) -> list[Tool]:
        """Give the tools as they were listed at connection. A server cannot change them later."""
        return list(self._tools.values())

    def disconnect(self) -> None:
        self._connected = False
        atexit.unregister(self.disconnect)
        self._stack.close()

    def __enter__(self) -> list[Tool]:
        return self.get_tools()

    def __exit__(self, *_: object) -> None:
        self.disconnect()

    def _connect(self, server: Any, stack: ExitStack) -> None:
        statuses: list[int] = []
        try:
            client, listed = stack.enter_context(
                self._portal.wrap_async_context_manager(self._open(server, statuses))
            )
        except Exception as error:
            # The SDK's own error leaves the status out.
            advice = (
                " It wants a token: give `headers` with an `Authorization`."
                if {401, 403} & {*statuses}
                else ""
            )
            cause = _cause(error).rstrip(".")
            raise ToolpenError(
                f"Cannot use the MCP server {_label(server)}: {cause}.{advice}"
            ) from None
        for described in listed:
            name = portable_name(described.name)
            if name in self._tools:
                raise ToolDefinitionError(
                    f"Two MCP tools come to the name `{name}`. Connect to each server separately."
                )
            try:
                self._tools[name] = self._wrap(name, client, described)
            except (
                ToolDefinitionError
            ) as error:  # One tool that cannot be checked is no reason to lose the others.
                warnings.warn(
                    f"{error} It is left out of the tools of {_label(server)}.", stacklevel=3
                )

    @asynccontextmanager
    async def _open(
        self, server: Any, statuses: list[int]
    ) -> AsyncIterator[tuple[Client, list[types.Tool]]]:
        from mcp import Client

        async with AsyncExitStack() as stack:
            transport = await _transport(server, stack, self._timeout, statuses)
            # The SDK's own check of results would run the server's patterns here.
            client = Client(
                transport, read_timeout_seconds=self._timeout, validate_tool_results=False
            )
            await stack.enter_async_context(client)
            yield client, await _list_tools(client)

    def _wrap(self, name: str, client: Client, described: types.Tool) -> Tool:
        schema, wire_names = _with_python_names(foreign_schema(name, described.input_schema))
        output = described.output_schema if self._structured and described.output_schema else {}
        output = {} if schema_problem(output) else output
        is_wrapped = list(output.get("properties", ())) == ["result"] and isinstance(
            output["properties"]["result"], dict
        )
        if is_wrapped:
            output = {
                **output["properties"]["result"],
                **{key: output[key] for key in output.keys() & {"$defs"}},
            }
        hints = Hints(
            *(getattr(described.annotations, f"{hint}_hint", None) for hint in HINT_NAMES)
        )

        def call(arguments: dict[str, Any]) -> Any:
            sent = {wire_names.get(key, key): to_json(value) for key, value in arguments.items()}
            result = self._call(client, described.name, sent)
            if result.is_error:
                raise ToolError(f"The tool `{name}` failed: {_unstructured(result.content)}")
            if result.structured_content is None or not self._structured:
                return _unstructured(result.content)
            content = result.structured_content
            return content.get("result") if is_wrapped and isinstance(content, dict) else content

        description = described.description or described.title or name
        return SpecTool(ToolSpec(name, description, schema, output, hints=hints), call)

    def _call(self, client: Client, name: str, arguments: dict[str, Any]) -> types.CallToolResult:
        if not self._connected:
            raise ToolError(
                f"The tool `{name}` cannot be called, as its MCP client has disconnected."
            )
        future: concurrent.futures.Future[types.CallToolResult]
        future = self._portal.start_task_soon(client.call_tool, name, arguments)
        if stop := current_stop.get():
            stop.listen(future.cancel)
        try:
            return future.result()
        except concurrent.futures.CancelledError:
            raise ToolError(
                f"The tool `{name}` {stop.reason if stop else 'was cancelled'}."
            ) from None
        except Exception as error:
            raise ToolError(
                f"The MCP server did not answer the call to `{name}`: {_cause(error)}"
            ) from None
        finally:
            future.cancel()
            if stop:
                stop.forget(future.cancel)


async def _transport(
    server: Any, stack: AsyncExitStack, timeout: float, statuses: list[int]
) -> Any:
    import httpx2
    from mcp import StdioServerParameters
    from mcp.client.streamable_http import streamable_http_client

    if isinstance(server, StdioServerParameters):
        return server
    given: dict[str, Any] = dict(server) if isinstance(server, Mapping) else {"url": server}
    known = StdioServerParameters.model_fields.keys() if "command" in given else {"url", "headers"}
    if unknown := given.keys() - {*known, "transport"}:
        raise ValueError(f"`{min(map(str, unknown))}` is not one of {', '.join(sorted(known))}")
    if "command" in given:
        return StdioServerParameters(**given)
    if not str(given.get("url")).startswith(("http://", "https://")):
        raise ValueError(
            'give a URL that begins with http:// or https://, or {"command": ..., "args": [...]}'
        )
    if given.get("transport", "streamable-http") != "streamable-http":
        raise ValueError("the only HTTP transport is `streamable-http`")

    async def note(response: httpx2.Response) -> None:
        if response.is_error and response.status_code not in statuses:
            statuses.append(response.status_code)

    # A stream of events may be silent for long. The client itself limits the wait for each answer.
    limits = httpx2.Timeout(timeout, read=None)
    http = httpx2.AsyncClient(
        headers=given.get("headers"), timeout=limits, event_hooks={"response": [note]}
    )
    return streamable_http_client(given["url"], http_client=await stack.enter_async_context(http))


async def _list_tools(client: Client) -> list[types.Tool]:
    tools: list[types.Tool] = []
    cursor = None
    for _ in range(MAX_TOOLS):
        page = await client.list_tools(cursor=cursor)
        tools += page.tools
        if len(tools) > MAX_TOOLS:
            break
        if not (cursor := page.next_cursor):
            return tools
    raise ValueError(f"it lists more than the limit of {MAX_TOOLS:,} tools")


def _with_python_names(schema: Schema) -> tuple[Schema, dict[str, str]]:
    """Respell parameters such as `from` or `page-size`, which the model's code could not pass by name."""
    spelled: dict[str, str] = {}
    for name in schema["properties"]:
        spelling = (
            name if name.isidentifier() else re.sub(r"\W|^(?=\d)|^$", "_", name, flags=re.ASCII)
        )
        while keyword.iskeyword(spelling) or (
            spelling != name and spelling in (*schema["properties"], *spelled.values())
        ):
            spelling += "_"
        spelled[name] = spelling
    properties = {spelled[name]: part for name, part in schema["properties"].items()}
    required = [spelled.get(name, name) for name in schema.get("required", ())]
    return {**schema, "properties": properties, "required": required}, {
        new: old for old, new in spelled.items()
    }


def _unstructured(blocks: Sequence[Any]) -> Any:
    """Give text as text, and an image or a sound as its bytes."""
    values = []
    for block in blocks:
        part = getattr(block, "resource", block)
        encoded = getattr(part, "data", None) or getattr(part, "blob", None)
        values.append(
            base64.b64decode(encoded)
            if encoded
            else getattr(part, "text", str(getattr(part, "uri", "")))
        )
    if all(isinstance(value, str) for value in values):
        return "\n".join(map(str, values))
    return values[0] if len(values) == 1 else values


def _label(server: Any) -> str:
    """Name a server without its arguments, headers, password or query, any of which may be a secret."""
    fields = {"url": server} if isinstance(server, str) else getattr(server, "__dict__", {})
    fields = dict(server) if isinstance(server, Mapping) else fields
    name = str(fields.get("command") or fields.get("url") or "that was given")
    return re.sub(r"(?<=//)[^/]*@|\?.*| -.*", "", name)


def _cause(error: BaseException) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return str(error) or type(error).__name__
