"""The keywords of JSON Schema that judge a value by itself, with no schema inside them."""

from __future__ import annotations

import datetime
import enum
import json
import math
import operator
import os
from collections.abc import Iterator, Mapping
from dataclasses import is_dataclass
from decimal import Decimal
from typing import Any
from uuid import UUID

from toolpen_sdk.schema.json_schema import Schema
from toolpen_sdk.schema.wording import literal

PLAIN_KINDS = {str: "string", int: "integer", float: "number", bool: "boolean", type(None): "null"}

_BOUNDS = {
    "minimum": (operator.ge, "at least"),
    "maximum": (operator.le, "at most"),
    "exclusiveMinimum": (operator.gt, "more than"),
    "exclusiveMaximum": (operator.lt, "less than"),
}
_SIZES = {
    "string": ("minLength", "maxLength", "characters"),
    "array": ("minItems", "maxItems", "items"),
    "object": ("minProperties", "maxProperties", "keys"),
}
_FORMATTED_TYPES = {
    "date-time": datetime.datetime,
    "date": datetime.date,
    "time": datetime.time,
    "duration": datetime.timedelta,
    "uuid": UUID,
    "path": os.PathLike,
    "binary": bytes,
    "zoneinfo": datetime.tzinfo,
}
_MAX_INTEGER_DIGITS = 400


def kind_of(value: object, schema: Schema) -> str | None:
    """Return the JSON type that a Python value stands for under this schema."""
    cls = type(value)
    if cls in PLAIN_KINDS:
        return PLAIN_KINDS[cls]
    if isinstance(value, Mapping) or is_dataclass(cls) or hasattr(cls, "model_dump"):
        return "object"
    if isinstance(value, list | tuple | set | frozenset):
        return "array"
    if isinstance(value, Decimal):
        return None if value.is_nan() else "number"
    if isinstance(value, _FORMATTED_TYPES.get(schema.get("format", ""), ())):
        return "string"
    if "contentMediaType" in schema and (hasattr(value, "__bytes__") or hasattr(value, "getbands")):
        return "string"
    return next((kind for plain, kind in PLAIN_KINDS.items() if isinstance(value, plain)), None)


def is_whole(number: object) -> bool:
    if isinstance(number, Decimal):
        is_small = number.is_finite() and number.adjusted() < _MAX_INTEGER_DIGITS
        return is_small and number == number.to_integral_value()
    return isinstance(number, float) and number.is_integer()


def canonical(value: Any) -> str:
    """Return text that is equal for values that JSON holds equal: 1 and 1.0, but not 1 and true."""
    if isinstance(value, enum.Enum):
        return canonical(value.value)
    if value is None or isinstance(value, str | bool):
        return json.dumps(value)
    if isinstance(value, int) or is_whole(value):
        return hex(int(value))
    if isinstance(value, Decimal) and value.is_finite():
        return repr(float(value)) if Decimal(repr(float(value))) == value else str(value)
    if isinstance(value, list | tuple):
        return f"[{','.join(map(canonical, value))}]"
    if isinstance(value, Mapping):
        pairs = sorted(f"{canonical(key)}:{canonical(item)}" for key, item in value.items())
        return f"{{{','.join(pairs)}}}"
    return repr(value)


def number_faults(schema: Schema, number: Any) -> Iterator[str]:
    for key, (holds, words) in _BOUNDS.items():
        if key in schema:
            bound = Decimal(str(schema[key])) if isinstance(number, Decimal) else schema[key]
            if not holds(number, bound):
                yield f"must be {words} {schema[key]}, not {literal(number)}"
    step = schema.get("multipleOf")
    if step and not _is_multiple(number, step):
        yield f"must be a multiple of {step}"


def _is_multiple(number: Any, step: float) -> bool:
    """Divide the numbers as they were written, and allow for the rounding of a float's sums."""
    from fractions import Fraction

    try:
        written = number if isinstance(number, int) else repr(float(number))
        quotient = Fraction(written) / Fraction(repr(step))
    except ValueError:  # Infinity or NaN.
        return False
    if quotient.denominator == 1:
        return True
    may_be_rounded = isinstance(number, float) and abs(quotient) < 1e9
    return may_be_rounded and math.isclose(quotient, round(quotient), rel_tol=1e-14)


def size_faults(schema: Schema, kind: str, size: int) -> Iterator[str]:
    least, most, unit = _SIZES[kind]
    if size < schema.get(least, 0):
        yield f"must have at least {schema[least]} {unit}, not {size}"
    elif size > schema.get(most, size):
        yield f"must have at most {schema[most]} {unit}, not {size}"
