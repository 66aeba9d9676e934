"""Tables and arrays as the types of parameters and results."""

from __future__ import annotations

import importlib
from typing import Any

from toolpen_sdk.schema.json_schema import PYTHON_TYPE, Schema
from toolpen_sdk.tables import ARRAY, FRAME, table_class


def sent_schema(kind: str) -> Schema:
    """Return the schema of what a model sends for a parameter of this kind."""
    items = {"type": "object"} if kind == FRAME else {}
    return {"type": "array", "items": items, PYTHON_TYPE: kind}


def shown_schema(kind: str) -> Schema:
    """Return the schema of what `tables.summary` gives."""
    key = "records" if kind == FRAME else "values"
    properties = {
        "shape": {"type": "array", "items": {"type": "integer"}},
        "note": {"type": "string"},
        key: {"type": "array", "items": {"type": "object"} if kind == FRAME else {}},
    }
    required = ["shape", key]
    return {"type": "object", "properties": properties, "required": required, PYTHON_TYPE: kind}


def from_sent(kind: str, dtype: Any, value: Any) -> Any:
    """Return a table for a model's records or values, or raise ValueError."""
    if hasattr(type(value), "packed_type"):
        value = value.unpack()
    module, _, attribute = kind.partition(".")
    library = importlib.import_module(module)
    if kind != ARRAY:
        return value if table_class(type(value)) == kind else getattr(library, attribute)(value)
    array = library.asanyarray(value)
    if dtype is None or library.issubdtype(array.dtype, dtype):
        return array
    try:
        converted = array.astype(dtype, casting="same_kind" if array.size else "unsafe")
    except TypeError:
        raise ValueError(f"it must hold {dtype.__name__} values, not {array.dtype}") from None
    if converted.dtype.kind in "iu" and not library.array_equal(converted, array):
        raise ValueError(f"its values do not all fit in {dtype.__name__}")
    return converted
