"""Any value as text or as JSON data, for a model, a terminal or a trace."""

from __future__ import annotations

import json
from contextlib import suppress
from typing import Any

from toolpen_sdk.errors import ToolpenError


def as_data(value: object) -> Any:
    """Return a value as JSON data, or its repr if it has no such form."""
    with suppress(TypeError, ValueError, RecursionError):  # Most values need no pydantic.
        return json.loads(json.dumps(value, allow_nan=False))
    from toolpen_sdk.signature.shapes import to_json

    try:
        return json.loads(json.dumps(to_json(value), allow_nan=False))
    except (ToolpenError, TypeError, ValueError, RecursionError):
        return as_repr(value)


def as_text(value: object) -> str:
    """Return a text as it is, and anything else as JSON."""
    data = as_data(value)
    return data if isinstance(data, str) else json.dumps(data, ensure_ascii=False)


def as_repr(value: object) -> str:
    """Return a text as it is, and anything else as its repr."""
    try:
        return value if isinstance(value, str) else repr(value)
    except (ValueError, RecursionError):  # An integer of thousands of digits, or endless nesting.
        return f"<{type(value).__name__}, too large to show>"
