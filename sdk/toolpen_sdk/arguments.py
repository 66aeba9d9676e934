"""The one verdict on a call's arguments, shared by `invoke`, the broker and the cells."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from toolpen_sdk.errors import ToolArgumentError
from toolpen_sdk.json_schema import Schema
from toolpen_sdk.spec import ToolSpec
from toolpen_sdk.text import shorten
from toolpen_sdk.validation import Problem, validate


def check_arguments(spec: ToolSpec, arguments: object, patterns: bool = True) -> dict[str, Any]:
    """Give the arguments, repaired, or raise ToolArgumentError.

    Pass `patterns=False` for a schema that is not trusted, since a regular expression can run for ever.
    """
    checked, problems = validate(spec.input_schema, arguments, patterns=patterns)
    if problems:
        raise argument_error(spec, problems)
    if not isinstance(checked, dict):
        raise argument_error(spec, [Problem((), "must be an object of arguments by name")])
    return checked


def check_value(schema: Schema, value: object, patterns: bool = True) -> Any:
    """Give any other value, repaired, or raise ToolArgumentError."""
    checked, problems = validate(schema, value, patterns=patterns)
    if problems:
        raise ToolArgumentError(list_problems(problems))
    return checked


def argument_error(spec: ToolSpec, problems: Iterable[Problem]) -> ToolArgumentError:
    required = spec.input_schema.get("required", ())
    names = [
        name if name in required else f"{name} (optional)"
        for name in spec.input_schema.get("properties", ())
    ]
    return ToolArgumentError(
        f"`{spec.name}` was not run. Correct its arguments and call it again:\n{list_problems(problems)}\n"
        + (
            f"Its parameters are: {shorten(', '.join(names), 1000)}."
            if names
            else "It has no parameters."
        )
    )


def list_problems(problems: Iterable[Problem]) -> str:
    return "\n".join(f"- {problem}" for problem in problems)
