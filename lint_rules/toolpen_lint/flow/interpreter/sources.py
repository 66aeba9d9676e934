"""The sources of taint: the arguments that a model can give a tool."""

from __future__ import annotations

import re
from typing import NamedTuple

from toolpen_lint.flow.domain.containers import list_of, mapping
from toolpen_lint.flow.domain.operations import union
from toolpen_lint.flow.domain.taint import ALL_SINKS, ARGUMENT, Source, Step, Taint
from toolpen_lint.flow.domain.values import (
    NONE,
    UNKNOWN,
    Container,
    Instance,
    Library,
    Text,
    Value,
    literal,
)
from toolpen_lint.flow.interpreter.validators import (
    run_field_validators,
    run_model_validators,
    safe_by_field,
    safe_by_pattern,
)
from toolpen_lint.flow.library.tables import expand
from toolpen_lint.flow.state.attributes import RECORD
from toolpen_lint.flow.state.frame import Arguments, Call, Frame
from toolpen_lint.project.scopes import Class
from toolpen_lint.tools.annotations import Type
from toolpen_lint.tools.declaration import Dispatch
from toolpen_lint.tools.definition import ToolDefinition
from toolpen_lint.tools.frameworks import OTHER
from toolpen_lint.tools.parameters import Parameter, model_fields

_SAFE_KINDS = frozenset({"int", "float", "bool", "enum", "ellipsis"})
_SAFE_TYPES = tuple(
    expand("{datetime,uuid,decimal,fractions}. pydantic.{Positive,NonNegative,StrictInt,UUID}")
)
# smolagents adds two types, whose values are objects and not text.
_SAFE_JSON_TYPES = ("integer", "number", "boolean", "null", "audio", "image")
_KEY_READ = re.compile(r"""(?:arg\w*|params|input\w*)(?:\[|\.get\()\s*["'](\w+)["']""")
_MAX_NESTING = 3
_MAX_KEYS = 30


def model_call(frame: Frame, tool: ToolDefinition) -> Call:
    """Return a call of a tool's function, with all that the model supplies tainted."""
    call = Call(frame, tool.definition.node, {})
    if tool.dispatch is not None:
        if tool.dialect is OTHER:
            call.arguments = _message_arguments(frame, tool.dispatch)
        else:
            call.arguments = _dispatcher_arguments(frame, tool, tool.dispatch)
        return call
    fields = {field.name: field for field in tool.documentation.schema_fields or ()}
    inputs = tool.option("inputs" if tool.is_class else "properties")
    inputs = inputs if isinstance(inputs, dict) else {}
    validating = None if tool.framework == "smolagents" else frame

    def argument(parameter: Parameter, declared: Parameter) -> Value:
        if _safe_by_schema(inputs.get(parameter.name)) == ALL_SINKS:
            return UNKNOWN
        start = Step(parameter.scope.module, parameter.node, "the model supplies", parameter.name)
        model = None if declared is parameter else tool.documentation.schema_class
        return _Argument(start, validating).field(declared, parameter.name, model, ())

    for parameter in tool.parameters:
        if not parameter.is_variadic:
            declared = fields.get(parameter.name, parameter)
            call.arguments[parameter.name] = argument(parameter, declared)
        elif parameter.stars == "**" and (fields or inputs):
            for name in sorted({*fields, *inputs} - {other.name for other in tool.parameters}):
                named = parameter._replace(name=name)
                call.arguments[name] = argument(named, fields.get(name, named))
        elif parameter.stars == "**" or len(tool.parameters) == 1:
            call.unplaced[parameter.stars] = argument(parameter, parameter)
    return call


def _message_arguments(frame: Frame, dispatch: Dispatch) -> Arguments:
    """Return the arguments of a Langroid handler, which gets a model's call as one object."""
    assert dispatch.model is not None
    fields = {}
    for field in model_fields(dispatch.model):
        if field.name not in ("request", "purpose"):
            start = Step(field.scope.module, field.node, "the model supplies", field.name)
            value = _Argument(start, frame).field(field, field.name, dispatch.model, ())
            fields[field.name] = value
    return {dispatch.request: Instance(dispatch.model, fields)}


def _dispatcher_arguments(frame: Frame, tool: ToolDefinition, dispatch: Dispatch) -> Arguments:
    """Return the arguments of a function that gets a tool's name and a dictionary."""
    assert tool.function is not None
    function = tool.function
    parameter = function.bindings.get(dispatch.arguments or dispatch.request, ())
    node = parameter[0].node if parameter else function.node

    def supplied(name: str) -> _Argument:
        return _Argument(Step(function.module, node, "the model supplies", name), None)

    properties = (dispatch.schema or {}).get("properties")
    entries: Arguments = {}
    if dispatch.model is not None:
        for field in model_fields(dispatch.model):
            entries[field.name] = supplied(field.name).field(field, field.name, None, ())
    elif isinstance(properties, dict):
        for name, schema in properties.items():
            entries[name] = supplied(name).text(name, _safe_by_schema(schema))
    else:
        for name in _KEY_READ.findall(function.text)[:_MAX_KEYS]:
            entries[name] = supplied(name).text(name, 0)
    # A model can send keys that the schema does not list.
    others = supplied("arguments").text("arguments", 0)
    arguments = Container(entries, others, NONE)
    name_value = frame.interpreter.selector or UNKNOWN
    if not dispatch.request:
        return {dispatch.name: name_value, dispatch.arguments: arguments}
    if tool.framework == "strands":
        return {dispatch.request: Container({"input": arguments}, UNKNOWN, NONE)}
    fields: Arguments = {"name": name_value, "arguments": arguments}
    fields["params"] = Library(RECORD, Container(dict(fields), None, NONE))
    return {dispatch.request: Library(RECORD, Container(fields, None, NONE))}


def _safe_by_schema(schema: object) -> int:
    """Return the kinds of sink that a JSON schema, or an entry of `inputs`, makes safe."""
    if not isinstance(schema, dict):
        return 0
    kinds = schema.get("type")
    listed = kinds if isinstance(kinds, list) else [kinds]
    if "enum" in schema or all(kind in _SAFE_JSON_TYPES for kind in listed):
        return ALL_SINKS
    if kinds == "array":
        return _safe_by_schema(schema.get("items"))
    return safe_by_pattern(schema.get("pattern"))


class _Argument(NamedTuple):
    """One argument: where it comes in, and the frame for its validators if any are run."""

    start: Step
    frame: Frame | None

    def text(self, name: str, safe: int) -> Value:
        if safe == ALL_SINKS:
            return UNKNOWN
        return Text((Taint(Source(ARGUMENT, name), safe, trace=(self.start,)),))

    def field(
        self, field: Parameter, name: str, model: Class | None, within: tuple[Class, ...]
    ) -> Value:
        value = self._of_type(field.type, name, safe_by_field(field), within)
        return run_field_validators(self.frame, value, field, model) if self.frame else value

    def _of_type(self, annotation: Type, name: str, safe: int, within: tuple[Class, ...]) -> Value:
        kind, inner = annotation.kind, annotation.arguments
        if kind == "union":
            members = [member for member in inner if member.kind != "none"]
            return union([self._of_type(member, name, safe, within) for member in members])
        if kind == "literal":
            return union([literal(v) if isinstance(v, str) else UNKNOWN for v in annotation.values])
        if kind in _SAFE_KINDS or annotation.name.startswith(_SAFE_TYPES):
            return UNKNOWN
        if kind in ("list", "set", "tuple") and inner:
            items = union([self._of_type(member, name, safe, within) for member in inner])
            if type(items) is not Text or not items.tainted:
                return list_of(items)
        model = annotation.definition
        if kind == "model" and model and model not in within and len(within) < _MAX_NESTING:
            fields = {
                field.name: self.field(field, f"{name}.{field.name}", model, (*within, model))
                for field in model_fields(model)
            }
            is_dictionary = any(base.qualified.endswith("TypedDict") for base in model.lineage)
            if is_dictionary:
                return mapping(dict(fields.items()))
            made = Instance(model, fields)
            return run_model_validators(self.frame, made) if self.frame else made
        return NONE if kind == "none" else self.text(name, safe)
