from collections.abc import Iterator

from toolpen_lint.analysis.granted import is_bound
from toolpen_lint.analysis.places import locate, position
from toolpen_lint.analysis.reach import reach_of
from toolpen_lint.files.findings import Finding, Severity
from toolpen_lint.flow.domain.effects import Kind
from toolpen_lint.flow.domain.values import texts_of
from toolpen_lint.rules.rule import Bad, Good, Rule
from toolpen_lint.tools.definition import ToolDefinition


class DynamicImport(Rule):
    """A tool imports a module whose name is only known when it runs.

    Neither the linter nor a reviewer can tell what the tool depends on, and an image may lack it. A
    name that can be worked out, or that is one of a few, counts as a plain import. The rule judges
    toolpen's tools, and any tool in a pack.
    """

    code = "TP307"
    severity = Severity.WARNING
    examples = (
        Bad(
            """
            import importlib
            from toolpen import tool

            @tool
            def convert(text: str, kind: str) -> str:
                return importlib.import_module(f"converters.{kind}").convert(text)
            """,
            line=6,
        ),
        Good(
            """
            import importlib
            from typing import Literal
            from toolpen import tool

            @tool
            def parse(text: str, kind: Literal["json", "tomllib"]) -> dict:
                return importlib.import_module(kind).loads(text)
            """
        ),
    )

    def check(self, tool: ToolDefinition) -> Iterator[Finding]:
        if not is_bound(tool):
            return
        for effect in reach_of(tool).of(Kind.DYNAMIC_IMPORT):
            if any(text.constant is None for text in texts_of(effect.value)):
                place, way = locate(effect, self.module, "imported here")
                message = f"`{effect.name}` imports a module whose name cannot be worked out"
                yield self.finding(
                    place,
                    message,
                    help="import each module by name, and pick from a dict",
                    related=way,
                    flaw=position(effect.at),
                )
