from __future__ import annotations

import ast
import sys

import libcst as cst

from toolpen_lint.files.findings import Severity
from toolpen_lint.rules.rule import Bad, Good, Rule
from toolpen_lint.tools.parameters import Parameter


class ImplicitOptional(Rule):
    """A parameter defaults to `None`, but its type excludes `None`.

    The schema then shows a default of null that it does not allow. A model that sends that very
    default has its call refused by most frameworks. smolagents and Strands write the same schema
    either way, so their tools are not checked.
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

    def visit_Param(self, node: cst.Param | cst.AnnAssign) -> None:
        parameter = None if self.tool.dialect.infers_optional else self.schema_parameter(node)
        if not parameter or not node.annotation or not _excludes_none(parameter):
            return
        if isinstance(parameter.default, ast.Constant) and parameter.default.value is None:
            widened = node.annotation.with_changes(annotation=_or_none(node.annotation.annotation))
            is_fixable = isinstance(node, cst.Param)
            self.report(
                node,
                f"`{parameter.name}` defaults to None, which its type excludes",
                help="add `| None` to the type",
                replacement=node.with_changes(annotation=widened) if is_fixable else None,
                safe=True,
                once_per_file=self.tool.framework != "toolpen",
            )

    visit_AnnAssign = visit_Param


def _excludes_none(parameter: Parameter) -> bool:
    # A library's type may be an alias that holds None, unless it is the standard library's.
    for member in parameter.type.members:
        package = member.name.partition(".")[0]
        is_standard = package in sys.stdlib_module_names and package not in ("builtins", "typing")
        if member.kind in ("any", "unknown") or (member.kind == "external" and not is_standard):
            return False
    return not parameter.type.allows_none


def _or_none(node: cst.BaseExpression) -> cst.BaseExpression:
    match node:
        case cst.SimpleString(value=text, quote=quote):
            return node.with_changes(value=f"{text.removesuffix(quote)} | None{quote}")
        case cst.Subscript(
            value=cst.Name(value="Annotated") | cst.Attribute(attr=cst.Name(value="Annotated")),
            slice=[cst.SubscriptElement(slice=cst.Index(value=inner) as first), *_],
        ):
            # Inside, so that a `Field` still applies to the whole parameter.
            return node.with_deep_changes(first, value=_or_none(inner))
    return cst.BinaryOperation(node, cst.BitOr(), cst.Name("None"))
