"""A typed function as a model sees it: its schemas, and checks of its arguments and result."""

from __future__ import annotations

import copy
import inspect
import math
import sys
import types
import typing
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, TypeGuard, get_args, get_origin

from toolpen_sdk.errors import ToolResultError
from toolpen_sdk.schema.json_schema import Schema
from toolpen_sdk.schema.validation import ConversionError, Problem, validate
from toolpen_sdk.signature.definition import (
    Definition,
    innermost,
    read_signature,
    resolve_annotation,
    takes_names,
)
from toolpen_sdk.signature.docstrings import Docstring, Entry
from toolpen_sdk.signature.plain import NotPlainError, PlainShape
from toolpen_sdk.signature.results import check_annotated_result

if TYPE_CHECKING:
    from pydantic.fields import FieldInfo

    from toolpen_sdk.signature.shapes import Mode, Shape

_EMPTY = inspect.Parameter.empty
_SUPPORTED = (
    "Use JSON types, containers, Literal, Enum, TypedDict, a dataclass or a pydantic model."
)


@dataclass(frozen=True)
class _Parameter:
    declared: inspect.Parameter
    annotation: Any
    shape: Shape | PlainShape | None  # None for a parameter that is hidden from the model.
    field: FieldInfo | None  # A pydantic `Field` that holds the default.

    @property
    def is_required(self) -> bool:
        return self.field is None and not _has_plain_default(self.declared)

    def default(self) -> Any:
        if self.field:
            return self.field.get_default(call_default_factory=True)
        return self.declared.default


def _is_field(value: object) -> TypeGuard[FieldInfo]:
    return isinstance(value, getattr(sys.modules.get("pydantic.fields"), "FieldInfo", ()))


def _full(shape: Shape | PlainShape) -> Shape:
    return shape.full if isinstance(shape, PlainShape) else shape


def _has_plain_default(declared: inspect.Parameter) -> bool:
    return declared.default is not _EMPTY and not _is_field(declared.default)


class ResultType:
    """A return type: its schema, the check of a result, and how that is written for a model."""

    def __init__(self, annotation: Any, shape: Shape | PlainShape) -> None:
        self._annotation, self._shape = annotation, shape
        self.schema = shape.schema

    def check(self, name: str, result: object) -> None:
        if self._annotation is Any or type(result) is self._annotation:
            return
        if isinstance(self._shape, PlainShape) and self._shape.fits(result):
            return
        shape = _full(self._shape)
        # pydantic is much quicker than typeguard, but an author's validator may change the result.
        if not shape.has_validators and shape.mismatch(result) is None:
            return
        check_annotated_result(name, result, self._annotation, shape)

    def dump(self, result: object) -> object:
        try:
            return self._shape.dump(result)
        except ValueError as error:  # From one of the author's serializers.
            raise ToolResultError(
                f"The tool ran, but its result cannot be written: {error}"
            ) from error


class TypedSignature:
    """Reads a function once, at definition, and refuses what a model could not be told."""

    # pydantic runs the patterns when it converts, in linear time and in its own dialect.
    checks_patterns = False

    def __init__(
        self,
        function: Callable[..., Any],
        docstring: Docstring,
        definition: Definition,
        *,
        is_method: bool = False,
    ) -> None:
        self._definition = definition
        written = innermost(function)
        if inspect.isgeneratorfunction(written) or inspect.isasyncgenfunction(written):
            raise definition.error(
                "it is a generator, and a call has one result. Return a list instead."
            )
        self._written = written
        signature = read_signature(function, definition)
        declared = list(signature.parameters.values())[is_method:]
        self._parameters = {one.name: self._read_parameter(one) for one in declared}
        self._takes_names = takes_names(function, self._parameters)
        self.annotations = {name: one.annotation for name, one in self._parameters.items()}
        shown = {name: one for name, one in self._parameters.items() if one.shape is not None}
        self.self_validated = tuple(
            name for name, one in shown.items() if one.shape and one.shape.mends_input
        )
        self.input_schema = self._input_schema(shown, docstring.parameters)
        if signature.return_annotation is _EMPTY and declared:
            raise definition.error("it has no return type. Add one, such as `-> str`.")
        returns = Any if signature.return_annotation is _EMPTY else signature.return_annotation
        returns = self._resolve(returns, "its return type")
        self._result = ResultType(returns, self._shape(returns, "its return type", "serialization"))
        self.output_schema = self._result.schema

    def bind(self, arguments: Mapping[str, Any]) -> tuple[list[Any], dict[str, Any]]:
        """Convert checked arguments to the annotated types, or raise ConversionError."""
        positional, named = [], {}
        problems: list[Problem] = []
        for name, parameter in self._parameters.items():
            kind = parameter.declared.kind
            by_name = kind is kind.KEYWORD_ONLY or self._takes_names
            by_position = kind is kind.POSITIONAL_ONLY or not by_name
            if name not in arguments and not by_position and parameter.field is None:
                continue
            try:
                if name in arguments and parameter.shape is not None:
                    value = parameter.shape.convert(arguments[name], (name,))
                else:
                    value = parameter.default()
            except ConversionError as error:
                problems += error.problems
                continue
            if by_position:
                positional.append(value)
            else:
                named[name] = value
        if problems:
            raise ConversionError(problems)
        return positional, named

    def check_result(self, name: str, result: object) -> None:
        self._result.check(name, result)

    def dump(self, result: object) -> object:
        return self._result.dump(result)

    def _read_parameter(self, declared: inspect.Parameter) -> _Parameter:
        subject = f"parameter `{declared.name}`"
        if declared.kind in (declared.VAR_POSITIONAL, declared.VAR_KEYWORD):
            raise self._definition.error(
                f"{subject} is variadic, which no schema can say. Take a list or a dict."
            )
        if declared.annotation is _EMPTY:
            raise self._definition.error(
                f"{subject} has no type. Annotate it, as in `{declared.name}: str`."
            )
        annotation = _without_alias(self._resolve(declared.annotation, f"the type of {subject}"))
        if _is_field(declared.default):
            annotation = Annotated[annotation, declared.default]
        fields = [item for item in _metadata(annotation) if _is_field(item)]
        defaults = [field for field in fields if not field.is_required()]
        field = defaults[-1] if defaults and not _has_plain_default(declared) else None
        parameter = _Parameter(declared, annotation, None, field)
        if not parameter.is_required and _is_skipped(annotation):
            return parameter
        if (field.default if field else declared.default) is None:
            annotation = _optional(annotation)
        shape = self._shape(annotation, f"the type of {subject}", "validation")
        return _Parameter(declared, annotation, shape, field)

    def _resolve(self, annotation: Any, subject: str) -> Any:
        generics = {one.__name__: one for one in getattr(self._written, "__type_params__", ())}
        names = {**self._definition.namespace, **generics}
        try:
            return resolve_annotation(annotation, getattr(self._written, "__globals__", {}), names)
        except Exception as error:  # A string annotation is code, and may raise anything.
            raise self._definition.error(
                f"{subject} cannot be resolved ({error}). Define or import it above the tool, "
                "outside TYPE_CHECKING."
            ) from None

    def _shape(self, annotation: Any, subject: str, mode: Mode) -> Shape | PlainShape:
        with suppress(NotPlainError):
            return PlainShape(annotation, mode)
        from toolpen_sdk.signature.shapes import Shape, SkippedTypeError, UnsupportedTypeError

        try:
            return Shape(annotation, mode, self._definition.namespace)
        except SkippedTypeError as error:
            raise self._definition.error(
                f"{subject} cannot be shown to a model, as {error}. Only a parameter that has a "
                "default can be hidden."
            ) from None
        except UnsupportedTypeError as error:
            raise self._definition.error(
                f"{subject} has no JSON form ({error}). {_SUPPORTED}"
            ) from None

    def _input_schema(self, shown: Mapping[str, _Parameter], entries: Sequence[Entry]) -> Schema:
        shapes = {name: one.shape for name, one in shown.items() if one.shape}
        properties = {name: copy.deepcopy(shape.schema) for name, shape in shapes.items()}
        shared: dict[str, Schema] = {}
        if not all(isinstance(shape, PlainShape) for shape in shapes.values()):
            from toolpen_sdk.signature.shapes import property_schemas

            properties, shared = property_schemas({name: _full(shapes[name]) for name in shapes})
        schema: Schema = {"type": "object", "properties": properties, "additionalProperties": False}
        required = [name for name, parameter in shown.items() if parameter.is_required]
        if required:
            schema["required"] = required
        if shared:
            schema["$defs"] = shared
        for name, parameter in shown.items():
            own, part = [entry for entry in entries if entry.name == name], properties[name]
            part["description"] = self._description(parameter, part, own)
            choices = next((entry.choices for entry in own if entry.choices), None)
            if choices:
                properties[name] = part = _with_choices(part, choices)
            if not parameter.is_required and parameter.field is None:
                part.update(_stated_default(parameter.declared.default, {**part, "$defs": shared}))
        return schema

    def _description(self, parameter: _Parameter, schema: Schema, entries: Sequence[Entry]) -> str:
        """Join what the docstring, a `Field`, a `Doc` and a plain string in `Annotated` say."""
        notes = (getattr(item, "documentation", item) for item in _metadata(parameter.annotation))
        options = [
            option for option in (schema, *schema.get("anyOf", ())) if "description" in option
        ]
        texts = [
            *(_entry_text(entry, parameter) for entry in entries),
            *(option.pop("description") for option in options),
        ]
        texts += [note for note in notes if isinstance(note, str)]
        description = "\n".join(dict.fromkeys(text.strip() for text in texts if text.strip()))
        if description:
            return description
        name = parameter.declared.name
        raise self._definition.error(
            f"parameter `{name}` is not described. Add `{name}: what it is` under `Args:` in "
            "the docstring."
        )


def _entry_text(entry: Entry, parameter: _Parameter) -> str:
    """Return an entry's text, with whatever its brackets say that the schema does not."""
    remarks = [entry.remark] if entry.remark else []
    is_news = entry.default and entry.default not in f"`None` {entry.description}"
    if is_news and parameter.declared.default is None:
        remarks.append(f"default: {entry.default}")
    if not entry.description:
        return ", ".join(remarks)
    return f"{entry.description} ({', '.join(remarks)})" if remarks else entry.description


def _metadata(annotation: Any) -> tuple[Any, ...]:
    """Return what `Annotated` says of a parameter, also under `| None`."""
    if get_origin(annotation) is Annotated:
        return get_args(annotation)[1:]
    options = get_args(annotation) if type(None) in get_args(annotation) else ()
    return tuple(item for option in options for item in getattr(option, "__metadata__", ()))


def _is_skipped(annotation: Any) -> bool:
    marks = getattr(annotation, "__metadata__", ())
    return any(type(mark).__name__ == "SkipJsonSchema" for mark in marks)


def _without_alias(annotation: Any) -> Any:
    """Replace a `type X = Annotated[...]` by its value, which may describe the parameter."""
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        return Annotated[_without_alias(arguments[0]), *arguments[1:]]
    if origin in (typing.Union, types.UnionType) and type(None) in arguments:
        return typing.Union[*map(_without_alias, arguments)]
    if origin is None and type(annotation).__name__ == "TypeAliasType":
        value = _without_alias(annotation.__value__)
        return value if _metadata(value) else annotation
    return annotation


def _optional(annotation: Any) -> Any:
    """Let a parameter whose default is None take null, as its author plainly meant."""
    if get_origin(annotation) is Annotated:
        inner, *metadata = get_args(annotation)
        return Annotated[_optional(inner), *metadata]
    return annotation if annotation is Any else typing.Optional[annotation]  # noqa: UP045


def _with_choices(schema: Schema, choices: tuple[object, ...]) -> Schema:
    """Narrow a parameter, or a list's items, to the documented choices. Null stays allowed."""
    if "anyOf" in schema:
        return {**schema, "anyOf": [_with_choices(option, choices) for option in schema["anyOf"]]}
    if schema.get("type") == "array":
        return {**schema, "items": _with_choices(schema.get("items", {}), choices)}
    if schema.get("type") == "null":
        return schema
    if schema.get("type") in ("integer", "number"):
        choices = tuple(
            validate({"type": schema["type"]}, choice, patterns=False)[0] for choice in choices
        )
    return {**schema, "enum": list(choices)}


def _default_as_json(default: object) -> Any:
    is_finite = type(default) is float and math.isfinite(default)
    if default is None or type(default) in (str, int, bool) or is_finite:
        return default
    from toolpen_sdk.signature.shapes import default_to_json

    return default_to_json(default)


def _stated_default(default: object, schema: Schema) -> Schema:
    """State a default only if the model could send it, unlike a sentinel or infinity."""
    try:
        value = _default_as_json(default)
    except (TypeError, ValueError):
        return {}
    return {} if validate(schema, value, patterns=False, repair=False)[1] else {"default": value}
