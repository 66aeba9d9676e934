from __future__ import annotations

import ast
import sys
from collections.abc import Iterator
from typing import Any

from toolpen_lint.files.findings import Finding, Fix, Severity
from toolpen_lint.fixes.edits import CodeEdit
from toolpen_lint.rules.rule import Bad, Good, Rule
from toolpen_lint.tools.definition import ToolDefinition
from toolpen_lint.tools.parameters import Parameter


class ImplicitOptional(Rule):
    """A parameter defaults to `None`, but its type excludes `None`.

    The schema then shows a default of null that it does not allow. A model that sends that very default has its call
    refused by most frameworks.
    """

    code = "TP106"
    severity = Severity.WARNING
    fix_safety = "Adds `| None` to the annotation of a function's parameter. It is safe."
    examples = (
        Bad(
            "@tool\ndef greet(title: str = None) -> str: ...",
            line=2,
            fixed="@tool\ndef greet(title: str | None = None) -> str: ...",
        ),
        Good("@tool\ndef greet(title: str | None = None) -> str: ..."),
    )

    def check(self, tool: ToolDefinition) -> Iterator[Finding]:
        for parameter in tool.documentation.schema_parameters:
            is_none = (
                isinstance(parameter.default, ast.Constant) and parameter.default.value is None
            )
            if is_none and _excludes_none(parameter):
                yield self.finding(
                    parameter.place,
                    f"`{parameter.name}` defaults to None, which its type excludes",
                    help="add `| None` to the type",
                    fix=_fix(tool, parameter),
                )


def _excludes_none(parameter: Parameter) -> bool:
    # A library's type may be an alias that holds None, unless it is the standard library's.
    for member in parameter.type.members:
        package = member.name.partition(".")[0]
        is_open = member.kind == "external" and (
            package not in sys.stdlib_module_names or package in ("builtins", "typing")
        )
        if is_open or member.kind in ("any", "unknown"):
            return False
    return not parameter.type.allows_none


def _fix(tool: ToolDefinition, parameter: Parameter) -> Fix | None:
    if (
        not isinstance(parameter.node, ast.arg)
        or tool.function is None
        or tool.function.module is not tool.module
    ):
        return None
    original = ast.dump(parameter.annotation) if parameter.annotation else ""

    def change(function: Any) -> Any:
        import libcst

        every = (
            *function.params.posonly_params,
            *function.params.params,
            *function.params.kwonly_params,
        )
        annotation = next(each.annotation for each in every if each.name.value == parameter.name)
        if (
            ast.dump(
                ast.parse(
                    f"({libcst.Module([]).code_for_node(annotation.annotation)})", mode="eval"
                ).body
            )
            != original
        ):
            return function  # Another tool made from this function has been here first.
        return function.with_deep_changes(annotation, annotation=_or_none(annotation.annotation))

    return Fix("add `| None`", True, (CodeEdit(tool.function, change),))


def _or_none(node: Any) -> Any:
    import libcst

    if isinstance(node, libcst.SimpleString):
        return node.with_changes(value=f"{node.value[: -len(node.quote)]} | None{node.quote}")
    head = node.value if isinstance(node, libcst.Subscript) else None
    if getattr(getattr(head, "attr", head), "value", None) == "Annotated":
        # Inside, so that a `Field` still speaks for the whole parameter.
        first = node.slice[0].slice
        return node.with_deep_changes(first, value=_or_none(first.value))
    return libcst.BinaryOperation(node, libcst.BitOr(), libcst.Name("None"))
