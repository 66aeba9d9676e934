from __future__ import annotations

import re

import libcst as cst

from toolpen_lint.files.findings import Severity
from toolpen_lint.rules.rule import Bad, Good, Rule


class VariadicParameter(Rule):
    """A tool takes `*args` or `**kwargs`.

    A model fills in named arguments from a schema, and a variadic parameter has no place in one. It
    is an error where the framework refuses the tool or every call would fail. Left alone are tools
    with a declared schema, LangChain's and CrewAI's classes, whose `_run` takes them by convention,
    a function whose `__signature__` is replaced, and pydantic-ai, which can describe them.
    """

    code = "TP103"
    severity = Severity.ERROR
    examples = (
        Bad("@tool\ndef label(**tags: str) -> str: ...", line=2),
        Good("@tool\ndef label(tags: dict[str, str]) -> str: ..."),
    )

    def visit_Param(self, node: cst.Param) -> None:
        tool = self.tool
        if tool.framework == "pydantic-ai" or (tool.is_class and tool.framework != "toolpen"):
            return
        if node.star and self.schema_parameter(node) and not self._has_other_signature():
            container = "list" if node.star == "*" else "dict"
            self.report(
                node,
                f"`{node.star}{node.name.value}` cannot be described to a model",
                help=f"name each parameter, or take a {container}",
                severity=self.severity_for(tool),
            )

    def _has_other_signature(self) -> bool:
        function = self.header.definition
        assignment = rf"\b{function.node.name}\.__signature__ *=(?!=)"
        return re.search(assignment, function.module.text) is not None
