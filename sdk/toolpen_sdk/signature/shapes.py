"""From annotations to JSON Schema, and between JSON and Python values, by pydantic."""

from __future__ import annotations

import functools
import json
import os
import warnings
from collections.abc import Iterator, Mapping
from typing import Any, Literal

import pydantic
import pydantic_core

from toolpen_sdk.schema.json_schema import Schema
from toolpen_sdk.schema.validation import MAX_PROBLEMS, ConversionError, Path, Problem
from toolpen_sdk.schema.wording import literal
from toolpen_sdk.signature.annotations import adapt
from toolpen_sdk.signature.generator import SchemaGenerator, has_only_paths, tidy
from toolpen_sdk.signature.media import image_to_base64, is_image
from toolpen_sdk.tables import is_missing, summary, table_type
from toolpen_sdk.text import shorten

Mode = Literal["validation", "serialization"]

_PLAIN = frozenset({str, int, float, bool, type(None)})
# The parts of a core schema that write a value as it is.
_PLAIN_NODES = frozenset(
    {"any", "none", "str", "int", "float", "bool", "list", "dict", "nullable", "union", "literal"}
)
_LIBRARIES = ("pydantic", "pydantic_core", "toolpen_sdk")
# In an image, a pack's own dependencies may hold pydantic back as far as 2.7.
_PYDANTIC = tuple(map(int, pydantic.VERSION.split(".")[:2]))
_BY_NAME: dict[str, Any] = {"by_name": True} if _PYDANTIC >= (2, 11) else {}


class UnsupportedTypeError(TypeError):
    """An annotation has no JSON form."""


class SkippedTypeError(UnsupportedTypeError):
    """An annotation says that it is to be left out of schemas."""


class Shape:
    """An annotation's schema, and the ways between JSON and a value of that type."""

    def __init__(
        self, annotation: Any, mode: Mode = "validation", namespace: Mapping[str, Any] | None = None
    ) -> None:
        try:
            # A `Field` with a default is no mistake on a parameter, though pydantic says so.
            with warnings.catch_warnings(action="ignore"):
                self.adapter: pydantic.TypeAdapter[Any] = _adapter(annotation, namespace or {})
                generated = self.adapter.json_schema(mode=mode, schema_generator=_Generator)
        except pydantic_core.PydanticOmit:
            raise SkippedTypeError("it is marked `SkipJsonSchema`") from None
        except (
            pydantic.PydanticUserError,
            pydantic_core.SchemaError,
            NameError,
            TypeError,
        ) as error:
            first_line = str(error).strip().split("\n")[0]
            raise UnsupportedTypeError(first_line.split(". Set `")[0]) from error
        self.schema: Schema = tidy(generated)
        nodes = list(_nodes(self.adapter.core_schema))
        validators = {node["type"] for node in nodes if _is_authors_validator(node)}
        self.has_validators = bool(validators)
        # Only a validator that runs first can accept what the schema does not.
        self.mends_input = bool(validators - {"function-after"})
        self._by_name = _BY_NAME if any(map(has_only_paths, nodes)) else {}
        if _PYDANTIC < (2, 11) and any(map(has_only_paths, nodes)):
            raise UnsupportedTypeError("a field with an `AliasPath` needs pydantic 2.11")
        self._writes_json = any(map(_is_authors_json_serializer, nodes))
        self._is_plain = all(node["type"] in _PLAIN_NODES for node in nodes)
        self._is_lazy = any(node["type"] == "generator" for node in nodes)

    def convert(self, value: object, path: Path = ()) -> Any:
        """Turn a value that fits the schema into the annotated type, or raise ConversionError."""
        try:
            return self.adapter.validate_python(value, strict=False, **self._by_name)
        except pydantic.ValidationError as error:
            details = error.errors(include_url=False)[:MAX_PROBLEMS]
            raise ConversionError([_problem(detail, value, path) for detail in details]) from None

    def mismatch(self, value: object) -> str | None:
        """Say why a value is not already of this type, if so."""
        try:
            self._as_declared(value)
        except pydantic.ValidationError as error:
            return shorten(str(_problem(error.errors()[0], value, ())), 500)
        return None

    def dump(self, value: object) -> Any:
        """Return a value as this type writes it, with Python's own types kept where they can be."""
        if self._is_plain:
            return value
        written = self._dump(value)
        return _with_lists(written) if self._is_lazy else written

    def _dump(self, value: object) -> Any:
        options: dict[str, Any] = {"by_alias": True}
        if self._writes_json:
            options["mode"] = "json"
            if _PYDANTIC >= (2, 11):
                options["fallback"] = _fallback
        try:
            return self.adapter.dump_python(value, warnings="error", **options)
        except pydantic_core.PydanticSerializationError:
            # pydantic would write a value of another class, such as a `Page` for a `Page[User]`,
            # by that class's own fields.
            if self.mismatch(value) is None:
                value = self._as_declared(value)
        return self.adapter.dump_python(value, warnings=False, **options)

    def _as_declared(self, value: object) -> Any:
        return self.adapter.validate_python(value, strict=True, **_BY_NAME)


class _Generator(SchemaGenerator):
    def encode_default(self, dft: Any) -> Any:
        try:
            return default_to_json(dft)
        except (TypeError, ValueError) as error:  # On this error, pydantic leaves the default out.
            raise pydantic_core.PydanticSerializationError(str(error)) from None


def _with_lists(value: Any) -> Any:
    """Run out the iterators that pydantic writes for an `Iterable`."""
    if isinstance(value, Iterator | list):
        return list(map(_with_lists, value))
    if isinstance(value, dict):
        return {key: _with_lists(item) for key, item in value.items()}
    return tuple(map(_with_lists, value)) if isinstance(value, tuple) else value


def _adapter(annotation: Any, namespace: Mapping[str, Any]) -> pydantic.TypeAdapter[Any]:
    adapted = adapt(annotation, namespace)
    try:
        adapter: pydantic.TypeAdapter[Any] = pydantic.TypeAdapter(adapted)
    except pydantic_core.SchemaError:
        # pydantic's own engine has no look-around, which JSON Schema's patterns have.
        config = pydantic.ConfigDict(regex_engine="python-re")
        adapter = pydantic.TypeAdapter(adapted, config=config)
    if _PYDANTIC >= (2, 10):
        adapter.rebuild(_types_namespace=dict(namespace))
    return adapter


def _nodes(core_schema: Any) -> Iterator[dict[str, Any]]:
    """Yield each part of one of pydantic's core schemas."""
    pending = [core_schema]
    while pending:
        node = pending.pop()
        if isinstance(node, list | tuple):
            pending += node
        elif isinstance(node, dict) and isinstance(node.get("type"), str):
            yield node
            pending += [part for key, part in node.items() if key not in ("metadata", "default")]
        elif isinstance(node, dict):
            pending += node.values()


def _is_authors(function: Any) -> bool:
    function = getattr(function, "func", function)
    return str(getattr(function, "__module__", "")).partition(".")[0] not in _LIBRARIES


def _is_authors_validator(node: dict[str, Any]) -> bool:
    if isinstance(node.get("function"), dict):
        return _is_authors(node["function"]["function"])
    return bool(node.get("custom_init") or node.get("missing"))


def _is_authors_json_serializer(node: dict[str, Any]) -> bool:
    is_for_json = str(node.get("when_used")).startswith("json")
    return is_for_json and "function" in node and _is_authors(node["function"])


def property_schemas(shapes: Mapping[str, Shape]) -> tuple[dict[str, Schema], dict[str, Schema]]:
    """Return each shape's schema, and their shared `$defs`, in which namesakes stay apart."""
    if not any(shape.schema.keys() & {"$defs", "$ref"} for shape in shapes.values()):
        return {name: dict(shape.schema) for name, shape in shapes.items()}, {}
    inputs: list[tuple[str, Mode, Any]] = [
        (name, "validation", shape.adapter) for name, shape in shapes.items()
    ]
    with warnings.catch_warnings(action="ignore"):
        schemas, shared = pydantic.TypeAdapter.json_schemas(inputs, schema_generator=_Generator)
    whole = tidy({"properties": {name: schemas[name, "validation"] for name in shapes}, **shared})
    return whole["properties"], whole.get("$defs", {})


def to_json(value: object) -> Any:
    """Return a value as plain JSON data. Bytes become URL-safe base64, and an image plain base64.

    NaN and the infinities stay floats.
    """
    return pydantic_core.to_jsonable_python(
        _prepared(value), bytes_mode="base64", fallback=_fallback
    )


def _prepared(value: Any, depth: int = 0) -> Any:
    """Replace what pydantic would write wrongly, such as a NaN inside a model."""
    if type(value) in _PLAIN or depth > 100:
        return value
    if type(value) is dict:
        return {key: _prepared(item, depth + 1) for key, item in value.items()}
    if type(value) in (list, tuple):
        return [_prepared(item, depth + 1) for item in value]
    if isinstance(value, pydantic.BaseModel) and not _writes_json(type(value)):
        return _prepared(value.model_dump(by_alias=True, warnings=False), depth + 1)
    if isinstance(value, bytes) and is_image(value):
        return image_to_base64(value)
    if is_missing(value):
        return None
    return value


@functools.lru_cache(maxsize=256)
def _writes_json(model: type[pydantic.BaseModel]) -> bool:
    return any(map(_is_authors_json_serializer, _nodes(model.__pydantic_core_schema__)))


def default_to_json(value: object) -> Any:
    """Return a default as a model would send it, and the same in every process.

    Raises TypeError or ValueError if it has no such form.
    """
    if isinstance(value, set | frozenset):
        return sorted(map(default_to_json, value), key=json.dumps)
    if isinstance(value, list | tuple):
        return list(map(default_to_json, value))
    if isinstance(value, dict):
        value = {key: default_to_json(item) for key, item in value.items()}
    data = pydantic_core.to_jsonable_python(value, fallback=_fallback)
    return json.loads(json.dumps(data, allow_nan=False))


def _fallback(value: Any) -> Any:
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if is_image(value):
        return image_to_base64(value)
    if isinstance(value, Mapping):
        return dict(value)
    if table_type(value):
        return summary(value)
    if type(value).__module__ == "numpy":
        return summary(value.reshape(1))["values"][0]
    raise TypeError(f"a value of type {type(value).__name__} has no JSON form")


def _problem(detail: pydantic_core.ErrorDetails, value: Any, path: Path) -> Problem:
    # pydantic's way to the fault also names union members and validators, which nobody sent.
    for part in detail["loc"]:
        in_list = isinstance(value, list | tuple) and isinstance(part, int) and part < len(value)
        if in_list or (isinstance(value, Mapping) and part in value):
            path, value = (*path, part), value[part]
    if detail["type"] == "missing":
        return Problem((*path, *detail["loc"][-1:]), "is missing")
    return Problem(path, f"is not valid: {detail['msg']} (got {literal(detail['input'])})")
