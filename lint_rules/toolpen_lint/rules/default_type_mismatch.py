from __future__ import annotations

import ast
from collections.abc import Iterator

from toolpen_lint.files.findings import Finding, Severity
from toolpen_lint.project.constants import UNKNOWN, constant
from toolpen_lint.rules.rule import Bad, Good, Rule
from toolpen_lint.tools.annotations import Type, kind_of
from toolpen_lint.tools.definition import ToolDefinition


class DefaultTypeMismatch(Rule):
    """A parameter's default does not fit its type.

    The model is shown both, and they contradict each other. A default is not validated either, so the tool gets a
    value that its code does not expect.
    """

    code = "TP107"
    severity = Severity.WARNING
    examples = (
        Bad('@tool\ndef headlines(limit: int = "10") -> str: ...', line=2),
        Good("@tool\ndef headlines(limit: int = 10) -> str: ..."),
    )

    def check(self, tool: ToolDefinition) -> Iterator[Finding]:
        for parameter in tool.documentation.schema_parameters:
            value = constant(parameter.default, parameter.scope)
            if (
                parameter.default
                and parameter.annotation
                and value not in (None, UNKNOWN)
                and not _fits(value, parameter.type)
            ):
                yield self.finding(
                    parameter.scope.module.place(parameter.default),
                    f"the default of `{parameter.name}` is not of its type, `{ast.unparse(parameter.annotation)}`",
                    help="change the default or the type",
                )


def _fits(value: object, type_: Type) -> bool:
    if type_.plain_kinds() is None or value is UNKNOWN:
        return True
    lists = [member for member in type_.members if member.kind in ("list", "tuple", "set")]
    if (
        isinstance(value, list)
        and len(lists) == 1
        and lists[0].kind == "list"
        and lists[0].arguments
    ):
        return all(_fits(item, lists[0].arguments[0]) for item in value)
    wanted = {"int": ("int", "float"), "list": ("list", "tuple", "set")}.get(
        kind_of(value), (kind_of(value),)
    )
    return any(member.kind in wanted or value in member.values for member in type_.members)
