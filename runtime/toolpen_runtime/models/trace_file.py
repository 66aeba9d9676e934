"""The file that holds a trace: JSON Lines, with a header and then a record for each step."""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

from toolpen_runtime.models.messages import Json, TokenUsage, ToolCall
from toolpen_sdk.errors import ToolpenError
from toolpen_sdk.storage import write_atomically

T = TypeVar("T")

FORMAT = 2
"""Format 2 adds plans. A trace that has none is written as format 1."""
CALL_FIELDS = {
    "name": str,
    "arguments": object,
    "id": str,
    "observation": str | None,
    "error": str | None,
}


def write_records(path: str | os.PathLike[str], records: Sequence[Json]) -> None:
    has_plans = any(record["type"] == "plan" for record in records)
    header = {"type": "trace", "format": FORMAT if has_plans else 1}
    write_atomically(path, "".join(f"{json.dumps(record)}\n" for record in [header, *records]))


def read_records(path: str | os.PathLike[str], read: Callable[[Json], T]) -> list[T]:
    """Return what `read` makes of each record. It raises ValueError over one that is wrong."""
    numbered = enumerate(Path(path).read_bytes().splitlines(), start=1)
    lines = [(number, line) for number, line in numbered if line.strip()] or [(1, b"")]
    results = []
    for number, line in lines:
        try:
            record = json.loads(line.decode("utf-8-sig"))
            # A later header is where several traces were joined into one file.
            is_header = isinstance(record, dict) and record.get("type") == "trace"
            if is_header and field(record, "format", int) > FORMAT:
                raise ToolpenError(
                    f"{path} is a trace of format {record['format']}. Upgrade toolpen to read it."
                )
            if not is_header and number == lines[0][0]:
                raise ValueError("the header is missing")
            if not is_header:
                results.append(read(record))
        except (ValueError, OverflowError, RecursionError) as error:
            problem = str(error)
            if isinstance(error, json.JSONDecodeError):
                problem = f"it is cut off, or no JSON ({error.msg})"
            message = f"{path}:{number}: this is not a line of a toolpen trace: {problem}"
            raise ToolpenError(message) from None
    return results


def field(record: object, name: str, kind: Any) -> Any:
    """Return a field of a JSON object. One that may be null may be left out."""
    if not isinstance(record, dict):
        raise ValueError(f"an object with `{name}` is expected")
    value = record.get(name)
    if not isinstance(value, kind):
        problem = "has the wrong type" if name in record else "is missing"
        raise ValueError(f"`{name}` {problem}")
    return value


def read_usage(record: object) -> TokenUsage:
    usage = field(record, "token_usage", dict)
    return TokenUsage(field(usage, "input_tokens", int), field(usage, "output_tokens", int))


def read_calls(record: object) -> list[ToolCall]:
    return [
        ToolCall(**{name: field(call, name, kind) for name, kind in CALL_FIELDS.items()})
        for call in field(record, "tool_calls", list)
    ]
