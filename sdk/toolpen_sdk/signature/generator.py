"""pydantic's JSON Schemas, changed to say what conversion really takes."""

from __future__ import annotations

from typing import Any

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema

from toolpen_sdk.schema.json_schema import PYTHON_TYPE, Schema, rewrite, walk

# pydantic leaves its own names on a bound that follows a validator.
_BOUNDS = {"gt": "exclusiveMinimum", "ge": "minimum", "lt": "exclusiveMaximum", "le": "maximum"}
_HIDES_FIELDS = "x-hides-fields"


class SchemaGenerator(GenerateJsonSchema):
    """Closes each record in which pydantic would drop a key in silence, or take a hidden one."""

    def dataclass_schema(self, schema: core_schema.DataclassSchema) -> JsonSchemaValue:
        return self._closed(super().dataclass_schema(schema))

    def typed_dict_schema(self, schema: core_schema.TypedDictSchema) -> JsonSchemaValue:
        return self._closed(super().typed_dict_schema(schema))

    def _closed(self, schema: JsonSchemaValue) -> JsonSchemaValue:
        if self.mode == "validation" and "properties" in schema:
            schema.setdefault("additionalProperties", False)
        return schema

    def model_schema(self, schema: core_schema.ModelSchema) -> JsonSchemaValue:
        result = super().model_schema(schema)
        model: Any = schema["cls"]
        if self.mode != "validation" or "properties" not in result or schema.get("root_model"):
            return result
        fields = model.model_fields
        if len(result["properties"]) < len(fields):
            required = sum(field.is_required() for field in fields.values())
            if len(result.get("required", ())) < required:
                shown = result["properties"]
                hidden = [name for name, one in fields.items() if (one.alias or name) not in shown]
                raise TypeError(f"`{model.__name__}` requires a field that it hides: {hidden}")
            result[_HIDES_FIELDS] = True
        # A field that was sent by its Python name, and not by its alias, would keep its default.
        has_aliases = any(isinstance(one.validation_alias, str) for one in fields.values())
        if has_aliases and not model.model_config.get("validate_by_name"):
            self._closed(result)
        return result

    def dict_schema(self, schema: core_schema.DictSchema) -> JsonSchemaValue:
        result = super().dict_schema(schema)
        # `patternProperties` would leave every other key free, whatever its value.
        for pattern, values in result.pop("patternProperties", {}).items():
            result["additionalProperties"] = values
            result["propertyNames"] = {**result.get("propertyNames", {}), "pattern": pattern}
        names = result.get("propertyNames", {})
        if "$ref" in names:
            names = self.get_schema_from_definitions(names["$ref"]) or {}
        choices = names.get("enum", ())
        if not all(isinstance(choice, str) for choice in choices):  # A JSON key is always text.
            result["propertyNames"] = {"enum": list(map(str, choices))}
        return result

    def decimal_schema(self, schema: core_schema.DecimalSchema) -> JsonSchemaValue:
        result = super().decimal_schema(schema)
        return result if self.mode == "validation" else {**result, PYTHON_TYPE: "decimal.Decimal"}

    def bytes_schema(self, schema: core_schema.BytesSchema) -> JsonSchemaValue:
        if self.mode == "validation":
            return super().bytes_schema(schema)
        return {"type": "string", "format": "base64url"}


def has_only_paths(node: dict[str, Any]) -> bool:
    """Tell whether a field's aliases are all paths, so that the schema shows its Python name."""
    alias = node.get("validation_alias")
    if not isinstance(alias, list):
        return False
    return not any(isinstance(choice, list) and len(choice) == 1 for choice in alias)


def tidy(schema: Schema) -> Schema:
    """Drop the titles, which cost tokens and say nothing, and OpenAPI's `discriminator`.

    If any model hides a field, all are closed: an open one in a union would let that field by.
    """
    hides_fields = any(_HIDES_FIELDS in part for part in walk(schema))

    def tidied(part: Schema) -> Schema:
        if part.pop(_HIDES_FIELDS, False):
            part["additionalProperties"] = False
        elif hides_fields and "properties" in part:
            part.setdefault("additionalProperties", False)
        if "oneOf" in part and "discriminator" not in part:
            part["anyOf"] = part.pop("oneOf")  # A function tells these apart, so they may overlap.
        for old, new in _BOUNDS.items():
            if type(part.get(old)) in (int, float):
                part[new] = part.pop(old)
        return {key: value for key, value in part.items() if key not in ("title", "discriminator")}

    result: Schema = rewrite(schema, tidied)
    return result
