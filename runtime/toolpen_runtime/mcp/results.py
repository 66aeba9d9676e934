"""A tool and its results in MCP's terms. A result fits the listed schema, or is an error."""

from __future__ import annotations

import base64
import json
import re
from typing import Any

from mcp import types

from toolpen_runtime.mcp.client import POWERS_KEY
from toolpen_sdk.access.powers import powers_of
from toolpen_sdk.providers import export, mcp_wraps_result
from toolpen_sdk.schema.json_schema import Schema, rewrite
from toolpen_sdk.schema.validation import validate
from toolpen_sdk.signature.media import image_to_base64, is_image, media_type
from toolpen_sdk.signature.shapes import to_json
from toolpen_sdk.spec import ToolSpec

MAX_IMAGE_DEPTH = 3


def describe(spec: ToolSpec, name: str) -> types.Tool:
    """Return a tool as it is listed, under `name`."""
    listed = {**export(spec, "mcp"), "name": name}
    if "outputSchema" in listed:
        listed["outputSchema"] = rewrite(listed["outputSchema"], _without_text_rules)
    powers = powers_of(spec.grants, spec.hints)
    if powers.outside:
        listed["annotations"] = {**listed.get("annotations", {}), "openWorldHint": True}
    if stated := [hint for hint in ("private", "sends") if getattr(powers, hint)]:
        listed["_meta"] = {POWERS_KEY: stated}
    return types.Tool.model_validate(listed)


def _without_text_rules(schema: Schema) -> Schema:
    """Clients enforce these by other rules than Python's: a naive datetime is no `date-time`."""
    schema.pop("pattern", None)
    if "format" in schema:
        note = f"(format: {schema.pop('format')})"
        schema["description"] = f"{schema.get('description', '')} {note}".lstrip()
    return schema


def success(spec: ToolSpec, value: object, *, is_relayed: bool = False) -> types.CallToolResult:
    """Return a tool's result. `is_relayed` says that it came as an MCP server's content blocks."""
    try:
        if spec.output_schema:
            return _structured(spec, value)
        if value is None and is_relayed:
            return types.CallToolResult(content=[])
        if isinstance(value, list) and (is_relayed or any(map(is_image, value))):
            return types.CallToolResult(content=[_block(part) for part in value])
        return types.CallToolResult(content=[_block(value)])
    except (TypeError, ValueError) as error:
        return failure(f"`{spec.name}` ran, but its result has no JSON form: {error}")


def failure(message: str) -> types.CallToolResult:
    text = message.encode(errors="backslashreplace").decode()
    return types.CallToolResult(content=[types.TextContent(text=text)], is_error=True)


def _structured(spec: ToolSpec, value: object) -> types.CallToolResult:
    value, beside = _split(spec.output_schema, value)
    data = to_json(value)
    try:
        json.dumps(data, allow_nan=False)
    except ValueError:
        shown = json.dumps(data, ensure_ascii=False)
        raise ValueError(f"JSON has no NaN or infinity. The result was {shown:.2000}") from None
    # A client must refuse a result that breaks the schema, as another framework's tool's may.
    if problems := _problems(spec.output_schema, data):
        return failure(
            f"`{spec.name}` ran, but its result does not fit its output schema: {problems[0]}."
        )
    images: list[object] = []
    shown_value = value if is_image(value) else _without_images(value, images)
    return types.CallToolResult(
        content=[_block(part) for part in (shown_value, *images, *beside)],
        structured_content={"result": data} if mcp_wraps_result(spec) else data,
    )


def _split(schema: Schema, value: object) -> tuple[object, list[object]]:
    """Undo how a server's text and images were put beside its structured content, in its cell."""
    if isinstance(value, dict) and schema.get("properties"):
        for key in value.keys() - schema["properties"].keys():
            if re.fullmatch("content_*", str(key)) and _problems(schema, to_json(value)):
                rest = {name: item for name, item in value.items() if name != key}
                return rest, value[key] if isinstance(value[key], list) else [value[key]]
    if isinstance(value, list) and len(value) > 1 and schema.get("type") != "array":
        is_split = _problems(schema, to_json(value)) and not _problems(schema, to_json(value[0]))
        if is_split:
            return value[0], value[1:]
    return value, []


def _problems(schema: Schema, data: object) -> list[Any]:
    return list(validate(schema, data, patterns=False, repair=False)[1])


def _without_images(value: object, images: list[object], depth: int = 0) -> object:
    """Move the images out of a value, so that the model sees them and not their base64."""
    if is_image(value):
        images.append(value)
        return f"(image {len(images)})"
    if isinstance(value, dict) and depth < MAX_IMAGE_DEPTH:
        return {key: _without_images(item, images, depth + 1) for key, item in value.items()}
    if isinstance(value, list) and depth < MAX_IMAGE_DEPTH:
        return [_without_images(item, images, depth + 1) for item in value]
    return value


def _block(value: object) -> types.ContentBlock:
    if is_image(value):
        return types.ImageContent(data=image_to_base64(value), mime_type=media_type(value))
    data = base64.b64encode(value).decode() if isinstance(value, bytes) else to_json(value)
    text = data if isinstance(data, str) else json.dumps(data, ensure_ascii=False)
    text.encode()  # A lone surrogate, as in a file's name, would end the whole transport.
    return types.TextContent(text=text)
