"""From annotations to JSON Schema, and from JSON to Python values, by pydantic."""

from __future__ import annotations

import warnings
from collections.abc import Mapping
from typing import Any, Literal

import pydantic
import pydantic_core
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema

from toolpen_sdk.annotations import adapt
from toolpen_sdk.json_schema import Schema, rewrite
from toolpen_sdk.media import image_to_base64, is_image
from toolpen_sdk.validation import MAX_PROBLEMS, ConversionError, Path, Problem
from toolpen_sdk.wording import literal

Mode = Literal["validation", "serialization"]


class UnsupportedTypeError(TypeError):
    """An annotation has no JSON form."""


class Shape:
    """An annotation's schema, and the way from JSON to a value of that type."""

    def __init__(self, annotation: Any, mode: Mode = "validation", namespace: Mapping[str, Any] | None = None) -> None:
        try:
            with warnings.catch_warnings():
                # A `Field` with a default or an alias is no mistake on a parameter, though pydantic says so.
                warnings.simplefilter("ignore")
                self.adapter: pydantic.TypeAdapter[Any] = pydantic.TypeAdapter(adapt(annotation, namespace or {}))
                self.adapter.rebuild(_types_namespace=dict(namespace or {}))
                self.schema: Schema = _tidy(self.adapter.json_schema(mode=mode, schema_generator=_Generator))
        except (pydantic.PydanticUserError, pydantic_core.SchemaError, NameError, TypeError) as error:
            raise UnsupportedTypeError(str(error).strip().split("\n")[0].split(". Set `")[0]) from error

    def convert(self, value: object, path: Path = ()) -> Any:
        """Turn a value that fits the schema into the annotated type, or raise ConversionError."""
        try:
            return self.adapter.validate_python(value, strict=False)
        except pydantic.ValidationError as error:
            details = error.errors(include_url=False)[:MAX_PROBLEMS]
            raise ConversionError([_problem(detail, value, path) for detail in details]) from None


def property_schemas(shapes: Mapping[str, Shape]) -> tuple[dict[str, Schema], dict[str, Schema]]:
    """Give each shape's schema and the `$defs` that they share, in which two types of one name stay apart."""
    if not any("$defs" in shape.schema or shape.schema.get("$ref") for shape in shapes.values()):
        return {name: dict(shape.schema) for name, shape in shapes.items()}, {}
    inputs: list[tuple[str, Mode, Any]] = [(name, "validation", shape.adapter) for name, shape in shapes.items()]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        schemas, shared = pydantic.TypeAdapter.json_schemas(inputs, schema_generator=_Generator)
    return {name: _tidy(schemas[name, "validation"]) for name in shapes}, _tidy(shared).get("$defs", {})


def to_json(value: object) -> Any:
    """Give a tool's result as plain JSON data. Bytes become URL-safe base64, and an image plain base64."""
    return pydantic_core.to_jsonable_python(value, bytes_mode="base64", inf_nan_mode="strings", fallback=_fallback)


def _fallback(value: Any) -> Any:
    if is_image(value):
        return image_to_base64(value)
    if isinstance(value, Mapping):
        return dict(value)
    raise TypeError(f"a value of type {type(value).__name__} has no JSON form")


def _problem(detail: pydantic_core.ErrorDetails, value: Any, path: Path) -> Problem:
    # pydantic's way to the fault also names union members and validators, which the caller never sent.
    for part in detail["loc"]:
        in_list = isinstance(value, list | tuple) and isinstance(part, int) and part < len(value)
        if in_list or (isinstance(value, Mapping) and part in value):
            path, value = (*path, part), value[part]
    return Problem(path, f"is not valid: {detail['msg']} (got {literal(detail['input'])})")


class _Generator(GenerateJsonSchema):
    """Closes dataclasses and TypedDicts, whose unknown keys pydantic would drop in silence."""

    def dataclass_schema(self, schema: core_schema.DataclassSchema) -> JsonSchemaValue:
        return self._closed(super().dataclass_schema(schema))

    def typed_dict_schema(self, schema: core_schema.TypedDictSchema) -> JsonSchemaValue:
        return self._closed(super().typed_dict_schema(schema))

    def _closed(self, schema: JsonSchemaValue) -> JsonSchemaValue:
        if self.mode == "validation" and "properties" in schema:
            schema.setdefault("additionalProperties", False)
        return schema

    def bytes_schema(self, schema: core_schema.BytesSchema) -> JsonSchemaValue:
        return super().bytes_schema(schema) if self.mode == "validation" else {"type": "string", "format": "base64url"}


def _tidy(schema: Schema) -> Schema:
    """Drop the titles, which repeat the names at a cost in tokens, and OpenAPI's `discriminator`."""
    tidy: Schema = rewrite(schema, lambda part: {k: v for k, v in part.items() if k not in ("title", "discriminator")})
    return tidy
