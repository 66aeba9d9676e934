"""Describing a subclass of `Tool` from its attributes and its `forward`."""

from __future__ import annotations

import inspect
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Protocol

from toolpen_sdk.schema.json_schema import Schema
from toolpen_sdk.signature.declared_inputs import DeclaredSignature
from toolpen_sdk.signature.definition import OPTION_NAMES, Definition, innermost, read_signature
from toolpen_sdk.signature.docstrings import Docstring, read_docstring
from toolpen_sdk.spec import ToolSpec


class Signature(Protocol):
    """How a tool's code is described, called and checked."""

    checks_patterns: bool
    annotations: dict[str, Any]
    input_schema: Schema
    output_schema: Schema
    self_validated: tuple[str, ...]

    def bind(self, arguments: Mapping[str, Any]) -> tuple[list[Any], dict[str, Any]]: ...

    def check_result(self, name: str, result: object) -> None: ...

    def dump(self, result: object) -> object: ...


def is_complete(cls: Any, base: Any) -> bool:
    """Tell whether a class can be described with no instance, as no constructor could add to it."""
    is_stated = all(isinstance(getattr(cls, name, None), str) for name in ("name", "description"))
    members = (getattr(cls, name, None) for name in dir(cls))
    is_abstract = any(getattr(member, "__isabstractmethod__", False) for member in members)
    has_forward = inspect.isfunction(getattr(cls, "forward", None))
    return is_stated and has_forward and cls.__init__ is base.__init__ and not is_abstract


def describe(tool: Any, place: Definition, base: type) -> tuple[ToolSpec, Signature]:
    """Return the spec and signature of an instance. `base` is `Tool`, which holds the defaults."""
    if not hasattr(tool, "name"):
        raise place.error('it has no name. Add a class attribute, as in `name = "look_up"`.')
    definition = replace(place, name=tool.name)
    definition.check_name()
    if not callable(getattr(tool, "forward", None)):
        raise definition.error("it has no `forward` method. Write the tool's work there.")
    parameters = read_signature(tool.forward, definition).parameters
    docstring = read_docstring(_forward_docstring(tool), parameters)
    signature: Signature
    if hasattr(tool, "inputs"):
        signature = DeclaredSignature(tool, definition)
        description = getattr(tool, "description", None) or docstring.description
    else:
        from toolpen_sdk.signature.typed import TypedSignature

        signature = TypedSignature(tool.forward, docstring, definition)
        description = _joined_description(tool, docstring, signature)
    if not isinstance(description, str) or not description.strip():
        raise definition.error(
            "it has no description. Add a `description` that tells the model what it does."
        )
    options = {name: _class_option(type(tool), name, base) for name in OPTION_NAMES}
    return make_spec(definition, description, signature, options), signature


def make_spec(
    definition: Definition, description: str, signature: Signature, options: Mapping[str, Any]
) -> ToolSpec:
    return ToolSpec(
        definition.name,
        description,
        signature.input_schema,
        signature.output_schema,
        self_validated=signature.self_validated,
        **definition.read_options(options),
    )


def _joined_description(tool: Any, docstring: Docstring, signature: Signature) -> Any:
    """Return `description`, followed by whatever more the docstring of `forward` says."""
    stated = getattr(tool, "description", None) or ""
    if not stated and not docstring.summary:
        stated = inspect.cleandoc(type(tool).__doc__ or "")
    if not isinstance(stated, str):
        return stated
    notes = docstring.without(signature.annotations)
    if docstring.summary.rstrip(".").casefold() in stated.casefold():
        notes = notes.removeprefix(docstring.summary).strip()
    return f"{stated}\n\n{notes}".strip() if notes else stated


def _forward_docstring(tool: Any) -> str:
    """Return the docstring of `forward`, or of the nearest one that it overrides."""
    overridden = (vars(base).get("forward") for base in type(tool).__mro__)
    for function in (tool.forward, *overridden):
        if callable(function) and innermost(function).__doc__:
            return str(innermost(function).__doc__)
    return ""


def _class_option(cls: type, name: str, base: type) -> Any:
    """Return a class attribute. The defaults come last, so that they hide no mixin's `approval`."""
    owners = (owner for owner in cls.__mro__ if owner is not base and name in vars(owner))
    return getattr(next(owners, base), name)
