"""The arguments that a model could give a tool, as tainted values."""

from __future__ import annotations

from typing import NamedTuple

from toolpen_lint.flow.domain.containers import list_of, mapping
from toolpen_lint.flow.domain.operations import union
from toolpen_lint.flow.domain.sanitizers import safe_if_matching
from toolpen_lint.flow.domain.taint import ALL_SINKS, ARGUMENT, Source, Step, Taint
from toolpen_lint.flow.domain.values import NONE, UNKNOWN, Instance, Text, Value, literal
from toolpen_lint.flow.interpreter.validators import validated
from toolpen_lint.flow.library.tables import expand
from toolpen_lint.flow.state.frame import Call, Frame
from toolpen_lint.project.constants import constant
from toolpen_lint.project.scopes import Class
from toolpen_lint.tools.annotations import Type
from toolpen_lint.tools.definition import ToolDefinition
from toolpen_lint.tools.parameters import Parameter, model_fields

_SAFE_KINDS = frozenset({"int", "float", "bool", "enum", "ellipsis"})
_SAFE_TYPES = tuple(
    expand("{datetime,uuid,decimal,fractions}. pydantic.{Positive,NonNegative,StrictInt,UUID}")
)
_SAFE_INPUTS = frozenset({"integer", "number", "boolean", "null"})


def model_call(frame: Frame, tool: ToolDefinition) -> Call:
    call = Call(frame, tool.definition.node, {})
    fields = {field.name: field for field in tool.documentation.schema_fields or ()}
    inputs = tool.option("inputs") if tool.is_class else None
    validating = None if tool.framework == "smolagents" else frame

    def argument(parameter: Parameter, declared: Parameter) -> Value:
        start = Step(parameter.scope.module, parameter.node, "the model supplies", parameter.name)
        model = None if declared is parameter else tool.documentation.schema_class
        return _Argument(start, validating).field(declared, parameter.name, model, ())

    for parameter in tool.parameters:
        if not parameter.is_variadic:
            described = inputs.get(parameter.name) if isinstance(inputs, dict) else None
            if not _is_safe_input(described):
                call.arguments[parameter.name] = argument(
                    parameter, fields.get(parameter.name, parameter)
                )
            else:
                call.arguments[parameter.name] = UNKNOWN
        elif parameter.stars == "**" and fields:
            for name in sorted(fields.keys() - {other.name for other in tool.parameters}):
                call.arguments[name] = argument(parameter._replace(name=name), fields[name])
        elif parameter.stars == "**" or len(tool.parameters) == 1:
            call.unplaced[parameter.stars] = argument(parameter, parameter)
    return call


def _is_safe_input(described: object) -> bool:
    """Return whether an entry of a class's `inputs` admits no free text."""
    if not isinstance(described, dict):
        return False
    kinds = described.get("type")
    listed = kinds if isinstance(kinds, list) else [kinds]
    return "enum" in described or all(
        isinstance(kind, str) and kind in _SAFE_INPUTS for kind in listed
    )


def _safe_by_pattern(parameter: Parameter) -> int:
    """Return what a `Field(pattern=...)` rules out. A schema's pattern holds only as far as it is anchored."""
    option = parameter.field_option("pattern")
    pattern = option and constant(*option)
    is_anchored = isinstance(pattern, str) and pattern.startswith("^") and pattern.endswith("$")
    return safe_if_matching(str(pattern)) if is_anchored else 0


class _Argument(NamedTuple):
    """One argument: where it comes in, and the frame that its validators run in, if the framework runs any."""

    start: Step
    frame: Frame | None

    def field(
        self, field: Parameter, name: str, model: Class | None, within: tuple[Class, ...]
    ) -> Value:
        value = self._of_type(field.type, name, _safe_by_pattern(field), within)
        return validated(self.frame, value, field, model) if self.frame else value

    def _of_type(self, annotation: Type, name: str, safe: int, within: tuple[Class, ...]) -> Value:
        kind, inner = annotation.kind, annotation.arguments
        if kind == "union":
            return union(
                [
                    self._of_type(member, name, safe, within)
                    for member in inner
                    if member.kind != "none"
                ]
            )
        if kind == "literal":
            return union(
                [
                    literal(value) if isinstance(value, str) else UNKNOWN
                    for value in annotation.values
                ]
            )
        if kind in _SAFE_KINDS or annotation.name.startswith(_SAFE_TYPES) or safe == ALL_SINKS:
            return UNKNOWN
        if kind in ("list", "set", "tuple") and inner:
            items = union([self._of_type(member, name, safe, within) for member in inner])
            if type(items) is not Text or not items.tainted:
                return list_of(items)
        model = annotation.definition
        if kind == "model" and model is not None and model not in within and len(within) < 3:
            fields = {
                f.name: self.field(f, f"{name}.{f.name}", model, (*within, model))
                for f in model_fields(model)
            }
            is_dictionary = any(base.qualified.endswith("TypedDict") for base in model.lineage)
            return mapping(dict(fields.items())) if is_dictionary else Instance(model, fields)
        return (
            NONE
            if kind == "none"
            else Text((Taint(Source(ARGUMENT, name), safe, trace=(self.start,)),))
        )
