from __future__ import annotations

import ast

import libcst as cst

from toolpen_lint.files.findings import Severity
from toolpen_lint.project.constants import UNKNOWN, constant
from toolpen_lint.rules.rule import Bad, Good, Rule
from toolpen_lint.tools.annotations import Type, kind_of

_ACCEPTING_KINDS = {"int": ("int", "float"), "list": ("list", "tuple", "set")}


class DefaultTypeMismatch(Rule):
    """A parameter's default does not fit its type.

    The model is shown both, and they contradict each other. A default is not validated either, so
    the tool gets a value that its code does not expect.
    """

    code = "TP107"
    severity = Severity.WARNING
    examples = (
        Bad('@tool\ndef headlines(limit: int = "10") -> str: ...', line=2),
        Good("@tool\ndef headlines(limit: int = 10) -> str: ..."),
    )

    def visit_Param(self, node: cst.Param | cst.AnnAssign) -> None:
        parameter = self.schema_parameter(node)
        if not parameter or not parameter.default or not parameter.annotation:
            return
        value = constant(parameter.default, parameter.scope)
        if value is not None and not _fits(value, parameter.type):
            annotated = ast.unparse(parameter.annotation)
            self.report(
                parameter.scope.module.place(parameter.default),
                f"the default of `{parameter.name}` is not of its type, `{annotated}`",
                help="change the default or the type",
            )

    visit_AnnAssign = visit_Param


def _fits(value: object, type_: Type) -> bool:
    if type_.plain_kinds() is None or value is UNKNOWN:
        return True
    lists = [member for member in type_.members if member.kind in ("list", "tuple", "set")]
    has_item_type = len(lists) == 1 and lists[0].kind == "list" and lists[0].arguments
    if isinstance(value, list) and has_item_type:
        return all(_fits(item, lists[0].arguments[0]) for item in value)
    kinds = _ACCEPTING_KINDS.get(kind_of(value), (kind_of(value),))
    return any(member.kind in kinds or value in member.values for member in type_.members)
