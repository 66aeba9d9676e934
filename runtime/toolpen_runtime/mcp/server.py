"""A pack's tools as an MCP server. Each call still goes through the broker to the tool's cell."""

from __future__ import annotations

import json
import os
import threading
from collections.abc import Collection
from queue import SimpleQueue
from typing import Any

import anyio
from mcp import types
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server
from mcp.shared.exceptions import MCPError

from toolpen_runtime.broker.calls import Broker
from toolpen_runtime.broker.stops import Stop
from toolpen_runtime.packs.loading import Pack
from toolpen_sdk.errors import ToolpenError, suggestion
from toolpen_sdk.media import image_to_base64, is_image
from toolpen_sdk.providers import export, mcp_wraps_result
from toolpen_sdk.schemas import to_json
from toolpen_sdk.spec import ToolSpec
from toolpen_sdk.validation import validate


def pack_server(
    pack: Pack, *, approved: Collection[str] = (), audit_log: str | os.PathLike[str] | None = None
) -> Server[Any]:
    """Make the server. A tool that needs approval is refused unless the operator named it in `approved`."""
    for tool in pack.tools:
        tool.warm(
            wait=True
        )  # A pack that cannot run should fail now, and not in a client's first call.
    broker = Broker(pack.tools, approve=lambda name, _: name in approved, audit_log=audit_log)
    listing = [types.Tool.model_validate(export(tool.spec, "mcp")) for tool in pack.tools]

    async def list_tools(context: object, params: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=listing)

    async def call_tool(
        context: object, params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        if params.name not in broker.tools:
            hint = suggestion(params.name, list(broker.tools))
            raise MCPError(
                types.INVALID_PARAMS, f"There is no tool named `{params.name[:80]}`.{hint}"
            )
        stop = Stop()
        try:
            return await anyio.to_thread.run_sync(
                _call, broker, params, stop, abandon_on_cancel=True
            )
        except anyio.get_cancelled_exc_class():
            stop.fire("was cancelled")
            raise

    manifest = pack.manifest
    return Server(
        manifest.name,
        version=manifest.version,
        description=manifest.description or None,
        on_list_tools=list_tools,
        on_call_tool=call_tool,
    )


def serve_stdio(server: Server[Any]) -> None:
    async def serve() -> None:
        try:
            async with stdio_server() as (reading, writing):
                await server.run(reading, writing, server.create_initialization_options())
        except* BrokenPipeError:
            pass  # The client has gone without waiting for its answer.

    # The SDK's read of stdin cannot be cancelled. With that on another thread, a signal can still end this one.
    ended: SimpleQueue[BaseException | None] = SimpleQueue()

    def run() -> None:
        try:
            ended.put(anyio.run(serve))
        except BaseException as error:
            ended.put(error)

    threading.Thread(target=run, name="toolpen-mcp", daemon=True).start()
    if (error := ended.get()) is not None:
        raise error


def _call(broker: Broker, params: types.CallToolRequestParams, stop: Stop) -> types.CallToolResult:
    try:
        value = broker.call(params.name, params.arguments or {}, stop)
    except ToolpenError as error:
        return _failure(str(error))
    return _result(broker.tools[params.name].spec, value)


def _result(spec: ToolSpec, value: object) -> types.CallToolResult:
    try:
        data = to_json(value)
        text = data if isinstance(data, str) else json.dumps(data, ensure_ascii=False)
        text.encode()  # A lone surrogate, as in the name of an oddly encoded file, would end the whole transport.
    except (TypeError, ValueError) as error:
        return _failure(f"`{spec.name}` ran, but its result has no JSON form: {error}")
    content: types.ContentBlock
    if is_image(value):
        content = types.ImageContent(
            data=image_to_base64(value), mime_type=getattr(value, "mime_type", "image/png")
        )
    else:
        content = types.TextContent(text=text)
    if not spec.output_schema:
        return types.CallToolResult(content=[content])
    # A client must refuse a result that breaks the output schema, and another framework's tool may well do that.
    if problems := validate(spec.output_schema, data, patterns=False, repair=False)[1]:
        return _failure(
            f"`{spec.name}` ran, but its result does not fit its output schema: {problems[0]}."
        )
    return types.CallToolResult(
        content=[content], structured_content={"result": data} if mcp_wraps_result(spec) else data
    )


def _failure(message: str) -> types.CallToolResult:
    text = message.encode(errors="backslashreplace").decode()
    return types.CallToolResult(content=[types.TextContent(text=text)], is_error=True)
