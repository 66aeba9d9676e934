"""A tool's schema as each provider takes it. docs/tools.md lists the limits."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Mapping
from typing import Any

from toolpen_sdk.errors import ToolDefinitionError, suggestion
from toolpen_sdk.schema.json_schema import (
    Schema,
    alternatives,
    children,
    part_as_root,
    resolve,
    rewrite,
    types_of,
    walk,
    without_python_types,
)
from toolpen_sdk.schema.validation import validate
from toolpen_sdk.spec import ToolSpec

_STRUCTURE = frozenset(
    {"type", "description", "properties", "required", "additionalProperties", "items"}
    | {"anyOf", "enum", "const", "$ref", "$defs", "definitions"}
)
_FORMATS = ("date-time", "time", "date", "duration", "email", "hostname", "ipv4", "ipv6", "uuid")
_OPENAI_BOUNDS = frozenset(
    {"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"}
    | {"multipleOf", "minItems", "maxItems"}
)
_MCP_HINTS = {
    "read_only": "readOnlyHint",
    "destructive": "destructiveHint",
    "idempotent": "idempotentHint",
    "open_world": "openWorldHint",
}
_UNPORTABLE_PATTERN = re.compile(r"\(\?<?[=!]|\\[1-9bB]")


def export(spec: ToolSpec, provider: str, strict: bool = False) -> dict[str, Any]:
    """Return the provider's own form of a tool."""
    if provider not in _FORMS:
        raise ToolDefinitionError(
            f"`{provider}` is not one of {', '.join(_FORMS)}.{suggestion(provider, list(_FORMS))}"
        )
    if not strict:
        return _FORMS[provider](spec, without_python_types(spec.input_schema), {})
    if provider not in _STRICT:
        raise ToolDefinitionError(f"{provider} has no strict mode. Leave out `strict`.")
    found = problems(spec, provider)
    if found:
        raise ToolDefinitionError(
            f"`{spec.name}` cannot be strict for {provider}: {found[0]}. Leave out `strict`."
        )
    strict_schema = _STRICT[provider](without_python_types(spec.input_schema))
    return _FORMS[provider](spec, strict_schema, {"strict": True})


def can_be_strict(spec: ToolSpec, provider: str) -> bool:
    return provider in _STRICT and not problems(spec, provider)


def problems(spec: ToolSpec, provider: str) -> list[str]:
    """List what the provider's strict mode cannot express."""
    if provider not in _STRICT:
        return []
    root = spec.input_schema
    parts = list(walk(root))
    found = [_open_ended(part, is_root=part is root) for part in parts]
    depth = _depth(root, root, {})
    properties = sum(len(part.get("properties", ())) for part in parts)
    optional = properties - sum(len(part.get("required", ())) for part in parts)
    choices = sum(len(part.get("enum", ())) for part in parts)
    unions = sum("anyOf" in part or len(types_of(part)) > 1 for part in parts)
    limits = {
        "openai": [
            (properties > 5000, "it has more than 5,000 properties"),
            (choices > 1000, "it has more than 1,000 enum values"),
            (10 < depth < float("inf"), "it is nested more than 10 levels deep"),
        ],
        "anthropic": [
            (depth == float("inf"), "it is recursive"),
            (optional > 24, "it has more than 24 optional parameters"),
            (unions > 16, "it has more than 16 unions"),
        ],
    }
    found += [problem for is_exceeded, problem in limits[provider] if is_exceeded]
    return list(dict.fromkeys(filter(None, found)))


def drop_strict_nulls(spec: ToolSpec, arguments: Any) -> Any:
    """Leave out each null that stands for "not given", as it does in OpenAI's strict mode."""
    root = spec.input_schema

    def dropped(schema: Any, value: Any, depth: int) -> Any:
        if not isinstance(value, dict | list) or depth > 64:
            return value
        options = alternatives(schema, root)
        if isinstance(value, list):
            items = next((option["items"] for option in options if "items" in option), None)
            return [dropped(items, item, depth + 1) for item in value]
        fitting = [one for one in options if value.keys() <= one.get("properties", {}).keys()]
        if not value or not fitting:
            return value
        # Strict mode sends every field, so the record that was meant has none to spare.
        record = min(fitting, key=lambda option: len(option["properties"]))
        fields, required = record["properties"], record.get("required", ())
        return {
            name: dropped(fields[name], item, depth + 1)
            for name, item in value.items()
            if item is not None or name in required or _takes_null(fields[name], root)
        }

    return dropped(root, arguments, 0)


def _takes_null(schema: Any, root: Schema) -> bool:
    return not validate(part_as_root(schema, root), None, patterns=False, repair=False)[1]


def _open_ended(schema: Schema, *, is_root: bool) -> str | None:
    kinds = types_of(schema)
    extra = schema.get("additionalProperties", "properties" not in schema and not is_root)
    if "object" in kinds and (extra is not False or "patternProperties" in schema):
        return "it takes a dict with free keys"
    if "prefixItems" in schema:
        return "it takes a tuple with a type for each place"
    is_typed = schema.keys() & {"type", "anyOf", "oneOf", "$ref", "enum", "const"}
    if not is_typed or ("array" in kinds and "items" not in schema):
        return "it takes a value of any type"
    is_union_of_records = "anyOf" in schema and (is_root or "properties" in schema)
    if is_union_of_records or schema.keys() & {"allOf", "not", "if"}:
        return "it combines schemas in a way that strict mode lacks"
    if any(isinstance(choice, dict | list) for choice in schema.get("enum", ())):
        return "it has an enum of lists or objects"
    return None


def _depth(schema: Any, root: Schema, known: dict[int, float]) -> float:
    """Count levels of objects. A recursive schema has infinitely many."""
    if not isinstance(schema, dict):
        return 0
    if id(schema) not in known:
        known[id(schema)] = float("inf")
        own = {key: value for key, value in schema.items() if key not in ("$defs", "definitions")}
        parts = [*children(own), resolve(root, schema.get("$ref", ""))]
        deepest = max(_depth(part, root, known) for part in parts)
        known[id(schema)] = deepest + ("properties" in schema)
    return known[id(schema)]


def _narrowed(schema: Schema, keeps: Callable[[str, Any], bool]) -> Schema:
    """Close objects, and move each keyword that the provider refuses into the description."""
    if "oneOf" in schema:
        schema["anyOf"] = schema.pop("oneOf")
    if "object" in types_of(schema):
        schema.update(properties=schema.get("properties", {}), additionalProperties=False)
    refused = {
        key: schema.pop(key)
        for key in list(schema)
        if key not in _STRUCTURE and not keeps(key, schema[key])
    }
    if _UNPORTABLE_PATTERN.search(refused.get("pattern", "")) and "description" not in schema:
        del refused["pattern"]  # Such as a Decimal's, which tells a model nothing.
    if refused:
        texts = (
            f"{key}: {json.dumps(value, ensure_ascii=False)}" for key, value in refused.items()
        )
        notes = ", ".join(texts)
        schema["description"] = f"{schema.get('description', '')} ({notes})".strip()
    if "$ref" in schema and len(schema) > 1:
        schema["anyOf"] = [{"$ref": schema.pop("$ref")}]  # Nothing may stand beside a `$ref`.
    return schema


def _openai_strict(root: Schema) -> Schema:
    def keeps(key: str, value: Any) -> bool:
        plain_pattern = key == "pattern" and not _UNPORTABLE_PATTERN.search(value)
        return key in _OPENAI_BOUNDS or plain_pattern or (key == "format" and value in _FORMATS)

    def strict(schema: Schema) -> Schema:
        schema = _narrowed(schema, keeps)
        for name, part in schema.get("properties", {}).items():
            if name not in schema.get("required", ()) and not _takes_null(part, root):
                described = {key: part.pop(key) for key in part.keys() & {"description"}}
                options = part["anyOf"] if part.keys() == {"anyOf"} else [part]
                schema["properties"][name] = {"anyOf": [*options, {"type": "null"}], **described}
        if "properties" in schema:
            schema["required"] = list(schema["properties"])
        return schema

    result: Schema = rewrite(root, strict)
    return result


def _anthropic_strict(root: Schema) -> Schema:
    def keeps(key: str, value: Any) -> bool:
        plain_pattern = key == "pattern" and not _UNPORTABLE_PATTERN.search(value)
        return (
            plain_pattern
            or (key == "minItems" and value <= 1)
            or (key == "format" and value in (*_FORMATS, "uri"))
        )

    result: Schema = rewrite(root, lambda schema: _narrowed(schema, keeps))
    return result


def _openai(spec: ToolSpec, schema: Schema, mode: Mapping[str, bool]) -> dict[str, Any]:
    function = {
        "name": spec.name,
        "description": spec.description,
        "parameters": rewrite(schema, _with_items),
        **mode,
    }
    return {"type": "function", "function": function}


def _with_items(schema: Schema) -> Schema:
    """Some servers refuse an array with no `items`, though it means the same as an empty one."""
    return {"items": {}, **schema} if "array" in types_of(schema) else schema


def _anthropic(spec: ToolSpec, schema: Schema, mode: Mapping[str, bool]) -> dict[str, Any]:
    return {"name": spec.name, "description": spec.description, "input_schema": schema, **mode}


def _gemini(spec: ToolSpec, schema: Schema, mode: Mapping[str, bool]) -> dict[str, Any]:
    # `parameters` takes only a subset of OpenAPI; this field takes JSON Schema whole.
    return {
        "name": spec.name,
        "description": spec.description,
        "parametersJsonSchema": rewrite(schema, _with_items),
    }


def _mcp(spec: ToolSpec, schema: Schema, mode: Mapping[str, bool]) -> dict[str, Any]:
    exported: dict[str, Any] = {
        "name": spec.name,
        "description": spec.description,
        "inputSchema": schema,
    }
    if spec.output_schema:
        exported["outputSchema"] = _mcp_output(without_python_types(spec.output_schema))
    stated = {key: getattr(spec.hints, name) for name, key in _MCP_HINTS.items()}
    hints = {key: value for key, value in stated.items() if value is not None}
    if hints:
        exported["annotations"] = hints
    return exported


def mcp_wraps_result(spec: ToolSpec) -> bool:
    """Tell whether a result goes under `result`, as one that is no object does in MCP's SDK."""
    return spec.output_schema.get("type") != "object"


def _mcp_output(schema: Schema) -> Schema:
    if schema.get("type") == "object":
        return schema
    shared: Schema = {key: schema.pop(key) for key in ("$defs", "definitions") if key in schema}
    return {"type": "object", "properties": {"result": schema}, "required": ["result"], **shared}


_FORMS = {"openai": _openai, "anthropic": _anthropic, "gemini": _gemini, "mcp": _mcp}
_STRICT = {"openai": _openai_strict, "anthropic": _anthropic_strict}
