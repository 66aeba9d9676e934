from __future__ import annotations

import libcst as cst

from toolpen_lint.files.findings import Severity
from toolpen_lint.rules.rule import Bad, Good, Rule


class MissingReturnType(Rule):
    """A tool does not say what it returns.

    toolpen and smolagents tell the model the type of the result. They refuse a tool with parameters
    that has none, and a class with `inputs` but no `output_type`. The other frameworks need no
    return type, so their tools are not checked.
    """

    code = "TP102"
    severity = Severity.ERROR
    examples = (
        Bad("@tool\ndef tide(harbour: str): ...", line=2),
        Good("@tool\ndef tide(harbour: str) -> str: ..."),
    )

    def visit_FunctionDef(self, node: cst.FunctionDef) -> None:
        tool = self.tool
        if not tool.dialect.uses_return_type or tool.option("output_schema"):
            return
        if not tool.documentation.is_from_signature:
            if tool.lacks("output_type"):
                message = f"`{tool.name}` has no `output_type`"
                self.report(tool.place, message, help='add one, such as "string"')
        elif node.returns is None:
            self.report(
                node,
                f"`{tool.name}` has no return type",
                help="annotate it, as in `-> str`",
                severity=self.severity_for(tool) if tool.parameters else Severity.WARNING,
            )
