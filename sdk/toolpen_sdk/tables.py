"""pandas frames and series, and NumPy arrays, for a reader of JSON: as records, cut to size.

Neither library is imported. A code cell holds this module and no other of the SDK.
"""

from __future__ import annotations

import json
import math
import sys
from typing import Any

FRAME, SERIES, ARRAY = "pandas.DataFrame", "pandas.Series", "numpy.ndarray"

MAX_SHOWN_VALUES = 10_000
MAX_SHOWN_CHARACTERS = 15_000


def table_class(cls: object) -> str | None:
    """Return FRAME, SERIES or ARRAY for a class of that kind."""
    for name in (FRAME, SERIES, ARRAY):
        module, _, attribute = name.partition(".")
        base = getattr(sys.modules.get(module), attribute, None)
        if base is not None and isinstance(cls, type) and issubclass(cls, base):
            return name
    return None


def table_type(value: object) -> str | None:
    """Return the kind of a table, also of one that is still packed on its way between cells."""
    if hasattr(type(value), "packed_type"):
        return str(value.packed_type)  # type: ignore[attr-defined]
    return table_class(type(value))


def summary(table: Any) -> dict[str, Any]:
    """Return a table's shape, and as many of its first rows as fit, as plain JSON data.

    A missing value is null. An index is shown unless it merely numbers the rows.
    """
    if hasattr(type(table), "packed_type"):
        return dict(table.summary)
    kind, shape = table_class(type(table)), list(table.shape)
    if kind == ARRAY:
        rows, is_narrowed = _array_rows(table)
    else:
        rows, is_narrowed = _pandas_rows(table, kind)
    shown = _fitting(rows)
    result: dict[str, Any] = {"shape": shape}
    total = shape[0] if shape else 1
    if len(shown) < total or is_narrowed:
        part = ", each cut short," if is_narrowed else ""
        result["note"] = f"Only the first {len(shown):,} of {total:,} rows{part} are shown."
    return {**result, "records" if kind == FRAME else "values": shown}


def _array_rows(array: Any) -> tuple[Any, bool]:
    array = array.reshape(1) if array.ndim == 0 else array
    is_narrowed = math.prod(array.shape[1:]) > MAX_SHOWN_VALUES // 10
    if is_narrowed:
        side = max(1, int((MAX_SHOWN_VALUES // 100) ** (1 / (array.ndim - 1))))
        array = array[(slice(None), *[slice(side)] * (array.ndim - 1))]
    array = array[: MAX_SHOWN_VALUES // max(1, math.prod(array.shape[1:]))]
    if array.dtype.kind in "mM":  # `tolist` would give nanoseconds as bare integers.
        array = array.astype(f"{array.dtype.kind}8[us]")
    return array.tolist(), is_narrowed


def _pandas_rows(table: Any, kind: str | None) -> tuple[Any, bool]:
    index = table.index
    has_labels = index.dtype.kind != "i" or any(name is not None for name in index.names)
    if kind == SERIES and not has_labels:
        return table.iloc[:MAX_SHOWN_VALUES], False
    frame = table
    if kind == SERIES:
        frame = table.to_frame("value" if table.name is None else table.name)
    max_columns = MAX_SHOWN_VALUES // 50
    is_narrowed = frame.shape[1] > max_columns
    max_rows = MAX_SHOWN_VALUES // min(max(10, frame.shape[1]), max_columns)
    frame = frame.iloc[:max_rows, :max_columns]
    columns = [(label, frame.iloc[:, place]) for place, label in enumerate(frame.columns)]
    if has_labels:
        names = ["index" if name is None else name for name in index.names]
        columns[:0] = [(name, frame.index.get_level_values(n)) for n, name in enumerate(names)]
    keys: list[str] = []
    for label, _ in columns:
        key = ".".join(map(str, label)) if isinstance(label, tuple) else str(label)
        while key in keys:
            key += "_"
        keys.append(key)
    rows = zip(*(values for _, values in columns), strict=True)
    return (dict(zip(keys, row, strict=True)) for row in rows), is_narrowed


def _fitting(rows: Any) -> list[Any]:
    shown: list[Any] = []
    room = MAX_SHOWN_CHARACTERS
    for row in map(_plain, rows):
        room -= len(json.dumps(row, ensure_ascii=False)) + 2
        if room < 0:
            break
        shown.append(row)
    return shown


def is_missing(value: object) -> bool:
    """Tell whether a value is pandas' `NA` or `NaT`."""
    pandas = sys.modules.get("pandas")
    return pandas is not None and (value is pandas.NA or value is pandas.NaT)


def _plain(value: Any) -> Any:
    if value is None or type(value) in (str, int, bool):
        return value
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    if isinstance(value, float):
        if math.isfinite(value):
            return float(value)
        return None if math.isnan(value) else str(value)
    if is_missing(value):
        return None
    if hasattr(value, "isoformat"):
        return value.isoformat()
    if type(value).__module__ == "numpy" and type(value.tolist()) is not type(value):
        return _plain(value.tolist())
    return str(value)
