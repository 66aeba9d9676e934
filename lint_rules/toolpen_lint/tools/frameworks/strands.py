"""Strands, which reads entries with docstring-parser, and cuts them from the description."""

from __future__ import annotations

import ast
import re

from toolpen_lint.tools.annotations import Type
from toolpen_lint.tools.frameworks.dialect import Declared, Dialect, Reading, is_typed_as
from toolpen_lint.tools.frameworks.pydantic_types import TypeProblem, pydantic_problem
from toolpen_lint.tools.parameters import Parameter, is_field

_RESUMES = (
    r"(?:returns?|yields?|raises?|except|exceptions|examples?|notes?|see ?also|references|ref):"
)
_CUT = re.compile(
    rf"^ *(?:args|arguments|parameters|params?):.*?(?=^ *{_RESUMES}|\Z)", re.I | re.M | re.S
)


def _is_injected(tool: Declared, parameter: Parameter, index: int) -> bool:
    context = tool.option("context")
    named = "tool_context" if context is True else context
    return parameter.name in ("agent", named) or is_typed_as(parameter, "ToolContext")


def _read(tool: Declared, docstring: str) -> Reading:
    from docstring_parser import parse

    try:
        entries = parse(docstring).params
    except Exception as error:  # Whatever the library raises, Strands lets through.
        return Reading({}, "", f"docstring-parser fails on it ({error})")
    return Reading(
        {entry.arg_name: entry.description or "" for entry in entries}, _CUT.sub("", docstring)
    )


def _type_problem(tool: Declared, type_: Type) -> TypeProblem | None:
    has_field = any(isinstance(node, ast.Call) and is_field(node) for node, _ in type_.metadata)
    if has_field and type_.kind != "union":
        return TypeProblem(
            "Strands refuses a `Field` inside `Annotated`",
            "describe it with a plain string instead",
        )
    return pydantic_problem(type_)


DIALECT = Dialect(
    name="strands",
    title="Strands",
    packages=("strands",),
    makers=("tool",),
    option_names={"inputSchema": "args_schema"},
    is_injected=_is_injected,
    read=_read,
    reads_annotated_text=True,
    infers_optional=True,
    type_problem=_type_problem,
)
