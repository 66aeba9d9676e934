from __future__ import annotations

from collections.abc import Iterator

from toolpen_lint.files.findings import Finding, Severity
from toolpen_lint.rules.rule import Bad, Good, Rule
from toolpen_lint.tools.definition import ToolDefinition


class MissingType(Rule):
    """A tool's parameter has no annotation.

    The model's schema is made from the annotations. toolpen and smolagents refuse such a tool, which makes this an
    error. Elsewhere it is a warning: the model is left to guess, or is told that the parameter is a string.
    """

    code = "TP101"
    severity = Severity.ERROR
    examples = (
        Bad("@tool\ndef tide(harbour) -> str: ...", line=2),
        Good("@tool\ndef tide(harbour: str) -> str: ..."),
    )

    def check(self, tool: ToolDefinition) -> Iterator[Finding]:
        function = tool.function
        is_method = (
            function is not None
            and function.owner is not None
            and not function.is_decorated("staticmethod")
        )
        if tool.framework == "smolagents" and is_method and tool.is_decorated:
            advice = "use a function, or a subclass of `Tool`"
            yield self.finding(
                tool.place,
                "smolagents takes a method's `self` for a parameter with no type",
                help=advice,
            )
        for parameter in tool.documentation.schema_parameters:
            if parameter.annotation is None and not parameter.is_variadic:
                yield self.finding(
                    parameter.place,
                    f"`{parameter.name}` has no type",
                    help=f"annotate it, as in `{parameter.name}: str`",
                    severity=self.severity_for(tool),
                )
