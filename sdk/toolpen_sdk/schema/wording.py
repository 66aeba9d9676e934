"""Describing schemas and values in words that a model can act on."""

from __future__ import annotations

import json
from typing import Any

from toolpen_sdk.schema.json_schema import Schema, resolve, types_of
from toolpen_sdk.tables import table_type
from toolpen_sdk.text import shorten

_NOUNS = {
    "string": "a string",
    "integer": "an integer",
    "number": "a number",
    "boolean": "true or false",
    "null": "null",
    "array": "an array",
    "object": "an object",
}
_FORMATS = {
    "date": "a date such as 2031-02-28",
    "date-time": "a date and time such as 2031-02-28T09:30:00Z",
    "time": "a time such as 09:30:00",
    "duration": "a duration such as PT1H30M",
    "uuid": "a UUID",
}
_MAX_CHOICES = 30


def expectation(schema: Any, root: Schema, depth: int = 0) -> str:
    """Say what a schema accepts, such as `an array or null`."""
    if not isinstance(schema, dict) or depth > 3:
        return "a value"
    if "$ref" in schema:
        return expectation(resolve(root, schema["$ref"]), root, depth + 1)
    if "const" in schema:
        return literal(schema["const"])
    choices = schema.get("enum")
    if choices:
        more = f" and {len(choices) - _MAX_CHOICES} more" if len(choices) > _MAX_CHOICES else ""
        return f"one of {', '.join(map(literal, choices[:_MAX_CHOICES]))}{more}"
    options = schema.get("anyOf") or schema.get("oneOf")
    if options:
        expected = [expectation(option, root, depth + 1) for option in options[:8]]
        return " or ".join(dict.fromkeys(expected))
    nouns = {**_NOUNS, "string": _FORMATS.get(schema.get("format", ""), "a string")}
    fields = schema.get("properties")
    if fields:
        nouns["object"] = f"an object with {shorten(', '.join(fields), 200)}"
    return " or ".join(nouns[kind] for kind in types_of(schema)) or "any value"


def literal(value: object) -> str:
    """Show a value briefly, as JSON where it is JSON."""
    if isinstance(value, int) and value.bit_length() > 256:
        return "a huge integer"
    if isinstance(value, str):
        return json.dumps(shorten(value, 60), ensure_ascii=False)
    if value is None or isinstance(value, int | float):
        return json.dumps(value)
    if isinstance(value, list | tuple):
        return "an array"
    if isinstance(value, dict):
        return "an object"
    return f"a value of type {table_type(value) or type(value).__name__}"


def place(path: tuple[object, ...]) -> str:
    """Spell a way into a value, such as `box.sides[2]`."""
    parts = (
        f"[{part}]" if isinstance(part, int) else f".{shorten(str(part), 60)}" for part in path
    )
    return "".join(parts).removeprefix(".")
