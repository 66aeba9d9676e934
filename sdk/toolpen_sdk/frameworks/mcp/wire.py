"""A server's tools and results, as the protocol writes them in JSON."""

from __future__ import annotations

import base64
import json
import re
from collections.abc import Iterator
from typing import Any, Protocol

from toolpen_sdk.errors import ToolError
from toolpen_sdk.frameworks.adapter import Adapter
from toolpen_sdk.frameworks.foreign_schemas import modernised
from toolpen_sdk.schema.json_schema import Schema, rewrite, schema_problem
from toolpen_sdk.signature.media import EncodedImage
from toolpen_sdk.spec import MCP_HINT_NAMES, Hints

Message = dict[str, Any]


class Connection(Protocol):
    """A way to one server, which all of its tools share. Each method may return an awaitable."""

    def call(self, name: str, arguments: Message) -> Any:
        """Return the `result` of a `tools/call` request."""

    def close(self) -> Any: ...


class MCPAdapter(Adapter):
    has_generated_schema = False

    def __init__(self, listed: Message, connection: Connection, function: Any = None) -> None:
        super().__init__(connection)
        self._listed = listed
        self.name = listed["name"]
        self.description = listed.get("description") or listed.get("title") or ""
        self.function = function
        self.hints = _hints(listed.get("annotations") or {})
        output = _output_schema(listed.get("outputSchema"))
        self._is_wrapped = _wraps_result(output)
        if self._is_wrapped:
            shared = {key: output[key] for key in output.keys() & {"$defs"}}
            output = {**output["properties"]["result"], **shared}
        self.output_schema = {} if schema_problem(output) else output

    def input_schema(self) -> Schema:
        return dict(self._listed.get("inputSchema") or {})

    def call(self, arguments: dict[str, Any]) -> Any:
        from toolpen_sdk.signature.shapes import to_json

        result = self.original.call(self.name, to_json(arguments))
        return self._value(result) if isinstance(result, dict) else self._value_later(result)

    def close(self) -> Any:
        return self.original.close()

    async def _value_later(self, pending: Any) -> Any:
        return self._value(await pending)

    def _value(self, result: Message) -> Any:
        content = [_block_value(block) for block in result.get("content") or ()]
        if result.get("isError"):
            raise ToolError(f"The tool `{self.name}` failed: {' '.join(map(str, content))}")
        structured = result.get("structuredContent")
        if structured is None:
            return content[0] if len(content) == 1 else content or None
        is_wrapped = self._is_wrapped and isinstance(structured, dict)
        value = structured.get("result") if is_wrapped else structured
        restated = set(_restatements(structured, value))
        extra = [one for one in content if not isinstance(one, str) or _normal(one) not in restated]
        if not extra:
            return value
        if not isinstance(value, dict):
            return [value, *extra]
        key = "content"
        while key in value:
            key += "_"
        return {**value, key: extra[0] if len(extra) == 1 else extra}


def _output_schema(declared: object) -> Schema:
    """Return a server's output schema, without what would promise a `datetime` or a `set`."""

    def as_json(part: Schema) -> Schema:
        part = modernised(part)
        part.pop("uniqueItems", None)
        if "format" in part:
            part["description"] = f"{part.get('description', '')} ({part.pop('format')})".strip()
        return part

    try:
        schema: Schema = rewrite(declared, as_json) if isinstance(declared, dict) else {}
    except RecursionError:
        return {}
    return {} if schema_problem(schema) else schema


def _hints(annotations: Message) -> Hints:
    stated = {}
    for name in MCP_HINT_NAMES:
        value = annotations.get(re.sub("_(.)", lambda found: found[1].upper(), f"{name}_hint"))
        stated[name] = value if isinstance(value, bool) else None
    return Hints(**stated)


def _wraps_result(schema: Schema) -> bool:
    """Tell whether the SDK put a result that is no object under the key `result`."""
    properties = schema.get("properties", {})
    return list(properties) == ["result"] and isinstance(properties["result"], dict)


def _block_value(block: Message) -> Any:
    kind, resource = block.get("type"), block.get("resource") or {}
    if kind == "text":
        return block["text"]
    if kind == "image":
        return EncodedImage.of(base64.b64decode(block["data"]), block["mimeType"])
    if kind == "audio" or "blob" in resource:
        return base64.b64decode(block.get("data") or resource["blob"])
    return resource.get("text", block)


def _restatements(structured: Any, value: Any) -> Iterator[str]:
    """Yield the texts by which servers repeat structured content, for clients that lack it."""
    pending = [structured, value]
    while pending:
        part = pending.pop()
        yield json.dumps(part, sort_keys=True)
        if isinstance(part, str):
            yield _normal(part)
        elif isinstance(part, list):
            pending += part


def _normal(text: str) -> str:
    try:
        return json.dumps(json.loads(text), sort_keys=True)
    except ValueError:
        return json.dumps(text)
