from __future__ import annotations

import libcst as cst

from toolpen_lint.files.findings import Severity
from toolpen_lint.rules.rule import Bad, Good, Rule


class MissingType(Rule):
    """A tool's parameter has no annotation.

    The model's schema is made from the annotations. toolpen and smolagents refuse such a tool,
    which makes this an error. Elsewhere it is a warning: the model is left to guess, or is told
    that the parameter is a string.
    """

    code = "TP101"
    severity = Severity.ERROR
    examples = (
        Bad("@tool\ndef tide(harbour) -> str: ...", line=2),
        Good("@tool\ndef tide(harbour: str) -> str: ..."),
    )

    def visit_FunctionDef(self, node: cst.FunctionDef) -> None:
        tool = self.tool
        if tool.framework != "smolagents" or not tool.is_decorated or not tool.function:
            return
        if tool.function.owner and not tool.function.is_decorated("staticmethod"):
            self.report(
                node,
                "smolagents takes a method's `self` for a parameter with no type",
                help="use a function, or a subclass of `Tool`",
            )

    def visit_Param(self, node: cst.Param) -> None:
        if node.annotation is None and not node.star and self.schema_parameter(node):
            name = node.name.value
            self.report(
                node,
                f"`{name}` has no type",
                help=f"annotate it, as in `{name}: str`",
                severity=self.severity_for(self.tool),
            )
