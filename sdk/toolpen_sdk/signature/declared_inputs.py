"""Tools written the smolagents way, whose `inputs` and `output_type` stand in for annotations."""

from __future__ import annotations

import inspect
import json
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from toolpen_sdk.schema.json_schema import (
    TYPES,
    Schema,
    resolve,
    rewrite,
    schema_problem,
    types_of,
    walk,
)
from toolpen_sdk.schema.patterns import matches
from toolpen_sdk.schema.validation import ConversionError, Problem
from toolpen_sdk.signature.definition import (
    Definition,
    innermost,
    read_signature,
    resolve_annotation,
)
from toolpen_sdk.signature.media import IMAGE_SCHEMA, open_image
from toolpen_sdk.signature.results import check_annotated_result, check_declared_result

if TYPE_CHECKING:
    from toolpen_sdk.signature.typed import ResultType

_SPECIAL_TYPES: dict[str, Schema] = {"any": {}, "audio": {}, "image": IMAGE_SCHEMA}
_KNOWN_TYPES = (*TYPES, *_SPECIAL_TYPES)


class DeclaredSignature:
    """Reads `inputs` and `output_type`, and holds them against `forward`."""

    checks_patterns = True
    self_validated: tuple[str, ...] = ()

    def __init__(self, tool: Any, definition: Definition, *, checks_result: bool = True) -> None:
        self.annotations: dict[str, Any] = {}
        self._definition = definition
        self._checks_result = checks_result
        inputs = tool.inputs
        if not isinstance(inputs, Mapping):
            raise definition.error(
                "`inputs` must be a dict from each parameter's name to its type and description."
            )
        signature = read_signature(tool.forward, definition)
        # smolagents gives the `forward` of a function tool a `self` that it does not take.
        parameters = {name: one for name, one in signature.parameters.items() if name != "self"}
        self._check_names(inputs, parameters)
        order = [name for name in {**parameters, **inputs} if name in inputs]
        properties = {
            name: self._property(name, inputs[name], parameters.get(name)) for name in order
        }
        optional = {name for name, one in parameters.items() if one.default is not one.empty}
        nullable = {name for name in order if inputs[name].get("nullable")}
        self._none_when_omitted = dict.fromkeys((nullable - optional) & parameters.keys())
        # smolagents has every parameter with a default marked nullable, even `limit: int = 5`.
        self._default_when_null = {
            name for name in nullable & optional if _refuses_none(parameters[name])
        }
        self._images = [name for name in order if inputs[name]["type"] == "image"]
        self.input_schema: Schema = {
            "type": "object",
            "properties": properties,
            "additionalProperties": False,
        }
        required = [name for name in order if name not in optional | nullable]
        if required:
            self.input_schema["required"] = required
        self.output_schema = self._output_schema(tool)
        self._returns = _return_annotation(tool.forward, signature, definition)
        self._result = _result_type(self._returns, definition) if checks_result else None
        self._check_schemas()

    def bind(self, arguments: Mapping[str, Any]) -> tuple[list[Any], dict[str, Any]]:
        given = {
            name: one
            for name, one in arguments.items()
            if one is not None or name not in self._default_when_null
        }
        named = {**self._none_when_omitted, **given}
        for name in self._images:
            try:
                if named.get(name) is not None:
                    named[name] = open_image(named[name])
            except ValueError as error:
                raise ConversionError([Problem((name,), f"is not valid: {error}")]) from None
        return [], named

    def check_result(self, name: str, result: object) -> None:
        if not self._checks_result:
            return
        if self._returns is not None:
            check_annotated_result(name, result, self._returns)
        else:
            check_declared_result(name, result, self.output_schema)

    def dump(self, result: object) -> object:
        return result if self._result is None else self._result.dump(result)

    def _check_names(
        self, inputs: Mapping[str, Any], parameters: Mapping[str, inspect.Parameter]
    ) -> None:
        named = {
            name: one
            for name, one in parameters.items()
            if one.kind not in (one.VAR_POSITIONAL, one.VAR_KEYWORD)
        }
        takes_any = any(one.kind is one.VAR_KEYWORD for one in parameters.values())
        for name in inputs:
            is_name = isinstance(name, str) and name.isidentifier()
            if not is_name or not (takes_any or name in named):
                raise self._definition.error(
                    f"`inputs` has `{name}`, but `forward` takes ({', '.join(named)}). "
                    "Give them the same names."
                )
        for name, parameter in named.items():
            if name not in inputs and (self._checks_result or parameter.default is parameter.empty):
                raise self._definition.error(
                    f"parameter `{name}` of `forward` is not in `inputs`. Describe it there."
                )

    def _property(self, name: str, declared: object, parameter: inspect.Parameter | None) -> Schema:
        if not isinstance(declared, Mapping) or not declared.keys() >= {"type", "description"}:
            raise self._definition.error(
                f'parameter `{name}` needs a "type" and a "description" in `inputs`.'
            )
        if parameter and parameter.default is None:
            declared = {"nullable": True, **declared}
        schema = self._schema(declared, f"parameter `{name}`")
        default = parameter.default if parameter else None
        if isinstance(default, str | int | float) and _is_json(default):
            schema.setdefault("default", default)
        return schema

    def _output_schema(self, tool: Any) -> Schema:
        if getattr(tool, "output_schema", None):
            return self._schema(tool.output_schema, "`output_schema`")
        kind = getattr(tool, "output_type", None)
        if kind is None:
            raise self._definition.error(
                'it has `inputs` but no `output_type`. Add one, such as "string".'
            )
        # To smolagents, "object" is any Python object, and "null" is no return type.
        vague = kind == "object" or (kind == "null" and not self._checks_result)
        return {} if vague else self._schema({"type": kind}, "`output_type`")

    def _schema(self, declared: Any, subject: str) -> Schema:
        def standard(part: Schema) -> Schema:
            nullable = part.pop("nullable", False)
            # This is often written, though `forward` decides it.
            if isinstance(part.get("required"), bool):
                del part["required"]
            written = part.get("type", [])
            kinds = written if isinstance(written, list) else [written]
            for kind in kinds:
                if kind not in _KNOWN_TYPES:
                    raise self._definition.error(
                        f"{subject} has the type {kind!r}. Use {', '.join(_KNOWN_TYPES)}."
                    )
            special = [kind for kind in kinds if kind in _SPECIAL_TYPES]
            if special:
                del part["type"]
                part |= _SPECIAL_TYPES[special[0]] if len(kinds) == 1 else {}
            if nullable and "type" in part:
                part["type"] = list(dict.fromkeys([*types_of(part), "null"]))
            if nullable and isinstance(part.get("enum"), list) and None not in part["enum"]:
                part["enum"] = [*part["enum"], None]
            return part

        if not isinstance(declared, Mapping) or not _is_json(dict(declared)):
            raise self._definition.error(
                f'{subject} must be described by plain JSON, as in {{"type": "string"}}.'
            )
        schema: Schema = rewrite(json.loads(json.dumps(dict(declared))), standard)
        return schema

    def _check_schemas(self) -> None:
        schemas = {"`inputs`": self.input_schema, "`output_schema`": self.output_schema}
        for subject, schema in schemas.items():
            problem = schema_problem(schema)
            if problem:
                raise self._definition.error(
                    f"{subject} {problem}. Write it as JSON Schema 2020-12."
                )
        for part in walk(self.input_schema):
            if "pattern" in part and matches(part["pattern"], "", is_trusted=True) is None:
                raise self._definition.error(
                    f"`inputs` has the pattern {part['pattern']!r}, which is no regular expression."
                )


def as_inputs(input_schema: Schema) -> dict[str, Schema]:
    """Return a schema's parameters as smolagents' `inputs`."""
    inputs = {}
    for name, declared in input_schema.get("properties", {}).items():
        options = _options(declared, input_schema)
        real = [option for option in options if option.get("type") != "null"]
        part = {**real[0]} if len(real) == 1 else {}
        part["type"] = as_type_name(declared, input_schema)
        part["description"] = declared.get("description", "") if isinstance(declared, dict) else ""
        if name not in input_schema.get("required", ()):
            part["nullable"] = True
        inputs[name] = rewrite(part, lambda inner: _without_reference(inner, input_schema))
    return inputs


def as_type_name(schema: Any, root: Schema) -> str:
    """Return the nearest of smolagents' type names."""
    options = _options(schema, root)
    if any(option.get("contentMediaType", "").startswith("image/") for option in options):
        return "image"
    kinds = {kind for option in options for kind in types_of(option) or ["any"]}
    kinds = kinds - {"null"} or kinds
    return kinds.pop() if len(kinds) == 1 else "any"


def _options(schema: Any, root: Schema) -> list[Schema]:
    if not isinstance(schema, dict):
        return [{}]
    options = schema.get("anyOf") or [schema]
    return [_followed(option, root) if isinstance(option, dict) else {} for option in options]


def _followed(schema: Schema, root: Schema) -> Schema:
    if "$ref" not in schema:
        return schema
    return {
        **(resolve(root, schema["$ref"]) or {}),
        **{key: value for key, value in schema.items() if key != "$ref"},
    }


def _without_reference(schema: Schema, root: Schema) -> Schema:
    """`inputs` has no `$defs`, so a reference is followed once, and any below it is dropped."""
    if "$ref" not in schema:
        return schema
    followed: Schema = rewrite(
        _followed(schema, root), lambda part: {k: v for k, v in part.items() if k != "$ref"}
    )
    return followed


def _return_annotation(
    forward: Callable[..., Any], signature: inspect.Signature, definition: Definition
) -> Any:
    if signature.return_annotation is signature.empty:
        return None
    try:
        module_names = getattr(innermost(forward), "__globals__", {})
        return resolve_annotation(signature.return_annotation, module_names, definition.namespace)
    except Exception:  # `output_type` says enough when the annotation is only for the type checker.
        return None


def _result_type(annotation: Any, definition: Definition) -> ResultType | None:
    """Return how to write the results of a `forward` whose return type says more than JSON's."""
    if annotation in (None, Any, str, int, float, bool, list, dict):
        return None
    from toolpen_sdk.signature.shapes import Shape, UnsupportedTypeError
    from toolpen_sdk.signature.typed import ResultType

    try:
        return ResultType(annotation, Shape(annotation, "serialization", definition.namespace))
    except UnsupportedTypeError:
        return None


def _refuses_none(parameter: inspect.Parameter) -> bool:
    plain = ("str", "int", "float", "bool", "list", "dict")
    annotation = getattr(parameter.annotation, "__name__", parameter.annotation)
    return parameter.default is not None and annotation in plain


def _is_json(value: object) -> bool:
    try:
        json.dumps(value, allow_nan=False)
    except (TypeError, ValueError):
        return False
    return True
