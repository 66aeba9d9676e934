"""JSON's own types, which most tools keep to, without the 14 MB that pydantic takes to load.

Only a value that is already exactly of its type is handled here. pydantic judges any other.
"""

from __future__ import annotations

import functools
import types
import typing
from typing import TYPE_CHECKING, Annotated, Any, get_args, get_origin

from toolpen_sdk.schema.json_schema import Schema

if TYPE_CHECKING:
    from toolpen_sdk.schema.validation import Path
    from toolpen_sdk.signature.shapes import Mode, Shape

MAX_VALUES = 200
"""pydantic is the quicker over more. This also bounds the depth."""

_SCALARS = {str: "string", int: "integer", float: "number", bool: "boolean", type(None): "null"}
_KINDS = {**_SCALARS, list: "array", dict: "object"}


class NotPlainError(Exception):
    """A type or a value is for pydantic to handle."""


class PlainShape:
    """Stands in for a `Shape`. Raises NotPlainError for a type that needs a real one."""

    has_validators = mends_input = False

    def __init__(self, annotation: Any, mode: Mode) -> None:
        self._annotation, self._mode = annotation, mode
        self.schema = _schema(annotation)

    @functools.cached_property
    def full(self) -> Shape:
        from toolpen_sdk.signature.shapes import Shape

        return Shape(self._annotation, self._mode)

    def convert(self, value: object, path: Path = ()) -> Any:
        try:
            return exact_copy(value, self.schema)
        except NotPlainError:
            return self.full.convert(value, path)

    def fits(self, value: object) -> bool:
        try:
            exact_copy(value, self.schema)
        except NotPlainError:
            return False
        return True

    def dump(self, value: object) -> Any:
        try:
            return exact_copy(value, self.schema)
        except NotPlainError:
            return self.full.dump(value)


def _schema(annotation: Any) -> Schema:
    origin, arguments = get_origin(annotation) or annotation, get_args(annotation)
    if annotation is Any:
        return {}
    if isinstance(annotation, type) and annotation in _SCALARS:
        return {"type": _SCALARS[annotation]}
    if origin is Annotated and all(isinstance(note, str) for note in arguments[1:]):
        return _schema(arguments[0])
    if origin is list and len(arguments) <= 1:
        return {"items": _schema(arguments[0]) if arguments else {}, "type": "array"}
    if origin is dict and (not arguments or (len(arguments) == 2 and arguments[0] is str)):
        values = _schema(arguments[1]) if arguments else {}
        return {"additionalProperties": values or True, "type": "object"}
    is_union = origin in (typing.Union, types.UnionType)
    if is_union and arguments[1:] == (type(None),) and (first := _schema(arguments[0])).get("type"):
        return {"anyOf": [first, {"type": "null"}]}
    raise NotPlainError


def exact_copy(value: Any, schema: Schema, room: list[int] | None = None) -> Any:
    """Return a copy of a small value that is plain JSON data of the schema's type."""
    room = room or [MAX_VALUES]
    room[0] -= 1
    if "anyOf" in schema:
        schema = schema["anyOf"][value is None]
    kind = _KINDS.get(type(value))
    if kind is None or kind != schema.get("type", kind) or room[0] < 0:
        raise NotPlainError
    if kind == "array":
        return [exact_copy(item, schema.get("items", {}), room) for item in value]
    if kind == "object":
        if not all(type(key) is str for key in value):
            raise NotPlainError
        inner = schema.get("additionalProperties")
        inner = inner if isinstance(inner, dict) else {}
        return {key: exact_copy(item, inner, room) for key, item in value.items()}
    return value
