"""From annotations to JSON Schema, and from JSON to Python values, by pydantic."""

from __future__ import annotations

import json
import os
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

# pydantic leaves its own names on a bound that follows a validator.
_BOUNDS = {"gt": "exclusiveMinimum", "ge": "minimum", "lt": "exclusiveMaximum", "le": "maximum"}


class UnsupportedTypeError(TypeError):
    """An annotation has no JSON form."""


class Shape:
    """An annotation's schema, and the way from JSON to a value of that type."""

    def __init__(
        self, annotation: Any, mode: Mode = "validation", namespace: Mapping[str, Any] | None = None
    ) -> None:
        try:
            with warnings.catch_warnings():
                # A `Field` with a default or an alias is no mistake on a parameter, though pydantic says so.
                warnings.simplefilter("ignore")
                self.adapter: pydantic.TypeAdapter[Any] = _adapter(annotation, namespace or {})
                self.schema: Schema = _tidy(
                    self.adapter.json_schema(mode=mode, schema_generator=_Generator)
                )
        except (
            pydantic.PydanticUserError,
            pydantic_core.SchemaError,
            NameError,
            TypeError,
        ) as error:
            raise UnsupportedTypeError(
                str(error).strip().split("\n")[0].split(". Set `")[0]
            ) from error

    def convert(self, value: object, path: Path = ()) -> Any:
        """Turn a value that fits the schema into the annotated type, or raise ConversionError."""
        try:
            return self.adapter.validate_python(value, strict=False)
        except pydantic.ValidationError as error:
            details = error.errors(include_url=False)[:MAX_PROBLEMS]
            raise ConversionError([_problem(detail, value, path) for detail in details]) from None


def _adapter(annotation: Any, namespace: Mapping[str, Any]) -> pydantic.TypeAdapter[Any]:
    adapted = adapt(annotation, namespace)
    try:
        adapter: pydantic.TypeAdapter[Any] = pydantic.TypeAdapter(adapted)
    except (
        pydantic_core.SchemaError
    ):  # pydantic's own engine has no look-around, which JSON Schema's patterns have.
        adapter = pydantic.TypeAdapter(
            adapted, config=pydantic.ConfigDict(regex_engine="python-re")
        )
    adapter.rebuild(_types_namespace=dict(namespace))
    return adapter


def property_schemas(shapes: Mapping[str, Shape]) -> tuple[dict[str, Schema], dict[str, Schema]]:
    """Give each shape's schema and the `$defs` that they share, in which two types of one name stay apart."""
    if not any("$defs" in shape.schema or shape.schema.get("$ref") for shape in shapes.values()):
        return {name: dict(shape.schema) for name, shape in shapes.items()}, {}
    inputs: list[tuple[str, Mode, Any]] = [
        (name, "validation", shape.adapter) for name, shape in shapes.items()
    ]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        schemas, shared = pydantic.TypeAdapter.json_schemas(inputs, schema_generator=_Generator)
    return {name: _tidy(schemas[name, "validation"]) for name in shapes}, _tidy(shared).get(
        "$defs", {}
    )


def to_json(value: object) -> Any:
    """Give a tool's result as plain JSON data. Bytes become URL-safe base64, and an image plain base64."""
    return pydantic_core.to_jsonable_python(value, bytes_mode="base64", fallback=_fallback)


def default_to_json(value: object) -> Any:
    """Give a default as a model would send it, and the same in every process, or raise TypeError or ValueError."""
    if isinstance(value, set | frozenset):
        return sorted(map(default_to_json, value), key=json.dumps)
    if isinstance(value, list | tuple):
        return list(map(default_to_json, value))
    if isinstance(value, dict):
        value = {key: default_to_json(item) for key, item in value.items()}
    return json.loads(
        json.dumps(pydantic_core.to_jsonable_python(value, fallback=_fallback), allow_nan=False)
    )


def _fallback(value: Any) -> Any:
    if isinstance(value, os.PathLike):
        return os.fspath(value)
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
    """Says what conversion really takes. It closes records, whose unknown keys pydantic would drop in silence."""

    def dataclass_schema(self, schema: core_schema.DataclassSchema) -> JsonSchemaValue:
        return self._closed(super().dataclass_schema(schema))

    def typed_dict_schema(self, schema: core_schema.TypedDictSchema) -> JsonSchemaValue:
        return self._closed(super().typed_dict_schema(schema))

    def _closed(self, schema: JsonSchemaValue) -> JsonSchemaValue:
        if self.mode == "validation" and "properties" in schema:
            schema.setdefault("additionalProperties", False)
        return schema

    def dict_schema(self, schema: core_schema.DictSchema) -> JsonSchemaValue:
        result = super().dict_schema(schema)
        # `patternProperties` would leave every other key free, whatever its value.
        for pattern, values in result.pop("patternProperties", {}).items():
            result["additionalProperties"] = values
            result["propertyNames"] = {**result.get("propertyNames", {}), "pattern": pattern}
        choices = self.resolve_ref_schema(result.get("propertyNames", {})).get("enum", ())
        if not all(isinstance(choice, str) for choice in choices):  # A JSON key is always text.
            result["propertyNames"] = {"enum": list(map(str, choices))}
        return result

    def encode_default(self, dft: Any) -> Any:
        try:
            return default_to_json(dft)
        except (TypeError, ValueError) as error:  # On this error, pydantic leaves the default out.
            raise pydantic_core.PydanticSerializationError(str(error)) from None

    def bytes_schema(self, schema: core_schema.BytesSchema) -> JsonSchemaValue:
        return (
            super().bytes_schema(schema)
            if self.mode == "validation"
            else {"type": "string", "format": "base64url"}
        )


def _tidy(schema: Schema) -> Schema:
    """Drop the titles, which repeat the names at a cost in tokens, and OpenAPI's `discriminator`."""

    def tidied(part: Schema) -> Schema:
        kept = {key: value for key, value in part.items() if key not in ("title", "discriminator")}
        return {
            _BOUNDS.get(key, key) if type(value) in (int, float) else key: value
            for key, value in kept.items()
        }

    tidy: Schema = rewrite(schema, tidied)
    return tidy
