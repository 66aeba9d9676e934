"""A tool's name, description and JSON Schema, worked out without running it.

For toolpen's tools this is what the SDK writes. Other frameworks add keys such as `title`. What
only an import could tell is left out, or shown as "...".
"""

from __future__ import annotations

from typing import Any

from toolpen_lint.project.constants import UNKNOWN, constant
from toolpen_lint.project.scopes import Class, Expression
from toolpen_lint.tools.annotations import Type, kind_of
from toolpen_lint.tools.definition import ToolDefinition
from toolpen_lint.tools.parameters import Parameter, model_fields
from toolpen_lint.tools.texts import docstring_of

Schema = dict[str, Any]
_TYPES = {"str": "string", "int": "integer", "float": "number", "bool": "boolean", "none": "null"}
_FORMATS = {
    "datetime.date": "date",
    "datetime.datetime": "date-time",
    "datetime.time": "time",
    "datetime.timedelta": "duration",
    "pathlib.Path": "path",
    "uuid.UUID": "uuid",
}
_BOUNDS = {
    "gt": "exclusiveMinimum",
    "ge": "minimum",
    "lt": "exclusiveMaximum",
    "le": "maximum",
    "multiple_of": "multipleOf",
    "pattern": "pattern",
}


def preview(tool: ToolDefinition) -> Schema:
    shown = {
        "name": tool.dialect.shown_name(tool.name),
        "description": _description(tool),
        "input_schema": _input_schema(tool),
    }
    return {key: _without_unknowns(value) for key, value in shown.items()}


def _description(tool: ToolDefinition) -> object:
    documentation = tool.documentation
    if tool.option("description") is not None:
        return tool.option("description")
    if documentation.reading:
        return documentation.reading.shown.strip()
    if documentation.written and tool.framework == "toolpen":
        return documentation.written.description
    return "\n".join(documentation.written.lines).strip() if documentation.written else ""


def _input_schema(tool: ToolDefinition) -> object:
    documentation, writer = tool.documentation, _Writer()
    if tool.dispatch and not tool.dispatch.model:
        return tool.dispatch.schema or UNKNOWN
    if documentation.inputs is not None:
        properties = {item.name: item.declared for item in documentation.inputs}
        return {"type": "object", "properties": properties}
    if not documentation.is_from_signature and documentation.schema_class is None:
        return UNKNOWN
    descriptions = {text.about: text.text for text in documentation.parameter_texts}
    if tool.framework != "toolpen":  # Only the entries that the framework reads count.
        descriptions = {t.about: t.text for t in documentation.parameter_texts if t.line is None}
        descriptions.update(
            documentation.reading.arguments.items() if documentation.reading else ()
        )
    schema = writer.object(documentation.schema_parameters, descriptions)
    if tool.framework == "toolpen":
        schema["additionalProperties"] = False
    return schema | ({"$defs": writer.definitions} if writer.definitions else {})


class _Writer:
    def __init__(self) -> None:
        self.definitions: dict[str, Schema] = {}

    def object(self, fields: tuple[Parameter, ...], descriptions: dict[str | None, str]) -> Schema:
        named = [field for field in fields if not field.is_variadic]
        properties = {
            field.name: self._field(field, descriptions.get(field.name)) for field in named
        }
        required = [f.name for f in named if not (f.default or f.field_option("default_factory"))]
        schema: Schema = {"type": "object", "properties": properties}
        return schema | ({"required": required} if required else {})

    def _field(self, field: Parameter, description: str | None) -> Schema:
        schema = self._type(field.type)
        unit = "Items" if schema.get("type") == "array" else "Length"
        keywords = _BOUNDS | {"min_length": f"min{unit}", "max_length": f"max{unit}"}
        for option, keyword in (keywords | {"description": "description"}).items():
            given = field.field_option(option)
            if given:
                schema[keyword] = constant(*given)
        if description:
            schema["description"] = description
        if field.default:
            schema["default"] = constant(field.default, field.scope)
        return schema

    def _type(self, type_: Type) -> Schema:
        kind, arguments = type_.kind, [self._type(each) for each in type_.arguments]
        if kind in _TYPES:
            return {"type": _TYPES[kind]}
        if kind == "literal":
            return _choices(list(type_.values))
        if kind == "union":
            return {"anyOf": arguments}
        if kind == "dict":
            return {"type": "object", "additionalProperties": (arguments and arguments[-1]) or True}
        if kind == "tuple" and arguments and type_.arguments[-1].kind != "ellipsis":
            length = len(arguments)
            return {
                "type": "array",
                "prefixItems": arguments,
                "minItems": length,
                "maxItems": length,
            }
        if kind in ("list", "set", "tuple"):
            schema: Schema = {"type": "array", "items": arguments[0] if arguments else {}}
            return schema | ({"uniqueItems": True} if kind == "set" else {})
        if kind in ("enum", "model") and type_.definition:
            return self._reference(type_.definition, is_enum=kind == "enum")
        return {"type": "string", "format": _FORMATS[type_.name]} if type_.name in _FORMATS else {}

    def _reference(self, definition: Class, *, is_enum: bool) -> Schema:
        name = definition.node.name
        if name not in self.definitions:
            schema = self.definitions[name] = {}  # A model may hold itself.
            docstring = docstring_of(definition)
            if docstring:
                schema["description"] = docstring.text.strip()
            if is_enum:
                values = [each[-1].value for each in definition.bindings.values()]
                members = (Expression(value, definition) for value in values if value)
                schema |= _choices([constant(*member) for member in members])
            else:
                schema |= self.object(tuple(model_fields(definition)), {})
        return {"$ref": f"#/$defs/{name}"}


def _choices(values: list[Any]) -> Schema:
    kinds = {_TYPES.get(kind_of(value)) for value in values}
    is_one_kind = len(kinds) == 1 and None not in kinds
    return {"enum": values, "type": kinds.pop()} if is_one_kind else {"enum": values}


def _without_unknowns(value: Any) -> Any:
    if isinstance(value, dict):
        return {str(key): _without_unknowns(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_without_unknowns, value))
    return value if isinstance(value, str | int | float | None) else "..."
