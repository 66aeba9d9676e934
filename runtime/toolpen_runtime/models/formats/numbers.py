"""JSON numbers with more digits than a float holds, kept whole for parameters that are Decimals."""

from __future__ import annotations

from typing import Any

MAX_DEPTH = 32


class _LongNumber(float):
    text: str


def read_float(text: str) -> float:
    """A `parse_float` for the json module. It remembers the digits that it had to round off."""
    number = float(text)
    if len(text) < 16 or len(text.lower().partition("e")[2]) > 5:
        return number
    from decimal import Decimal

    if Decimal(text) == Decimal(repr(number)):
        return number
    long = _LongNumber(number)
    long.text = text
    return long


def with_exact_numbers(root: dict[str, Any], arguments: object) -> Any:
    """Return arguments with each such number as text where the schema takes text or a number."""
    from toolpen_sdk.schema.json_schema import resolve, types_of

    def choices(schemas: list[Any]) -> list[dict[str, Any]]:
        found: list[dict[str, Any]] = []
        for schema in schemas:
            if isinstance(schema, dict) and not any(schema is seen for seen in found):
                found.append(schema)
                schemas += [each for key in ("anyOf", "oneOf") for each in schema.get(key, ())]
                if "$ref" in schema:
                    schemas.append(resolve(root, schema["$ref"]))
        return found

    def exact(value: object, schemas: list[Any], depth: int) -> object:
        if depth > MAX_DEPTH or not isinstance(value, _LongNumber | dict | list):
            return value
        options = choices(list(schemas))
        if isinstance(value, _LongNumber):
            takes_text = any("string" in types_of(option) for option in options)
            return value.text if takes_text else float(value)
        if isinstance(value, list):
            items = [option.get("items") for option in options]
            items += [each for option in options for each in option.get("prefixItems", ())]
            return [exact(item, items, depth + 1) for item in value]
        return {name: exact(item, fields(options, name), depth + 1) for name, item in value.items()}

    def fields(options: list[dict[str, Any]], name: str) -> list[Any]:
        return [
            option.get("properties", {}).get(name, option.get("additionalProperties"))
            for option in options
        ]

    return exact(arguments, [root], 0)
