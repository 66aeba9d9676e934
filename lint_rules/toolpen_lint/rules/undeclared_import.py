from collections.abc import Iterator

from toolpen_lint.analysis.needs import needed_imports
from toolpen_lint.files.findings import Finding, Severity
from toolpen_lint.rules._grant_fixes import UndeclaredRule
from toolpen_lint.rules.rule import Bad, Good
from toolpen_lint.tools.definition import ToolDefinition
from toolpen_sdk.access.grants import Grants


class UndeclaredImport(UndeclaredRule):
    """A tool reaches a module that its `imports` grant does not list.

    The grant tells a reviewer what the tool can do, so it covers all that the tool's helpers use,
    in any module of the project. The standard library's pure-computation modules, toolpen, pydantic
    and the project's own code need none. The rule judges toolpen's tools, and any tool in a pack.
    """

    code = "TP301"
    severity = Severity.ERROR
    grants = ("imports",)
    fix_safety = "Adds the module to `imports`. Safe."
    examples = (
        Bad(
            """
            import yaml
            from toolpen import tool

            @tool
            def settings(text: str) -> list[str]:
                return list(yaml.safe_load(text))
            """,
            line=6,
            fixed="""
            import yaml
            from toolpen import tool

            @tool(imports=["yaml"])
            def settings(text: str) -> list[str]:
                return list(yaml.safe_load(text))
            """,
        ),
        Good(
            """
            import json
            from toolpen import tool

            @tool
            def settings(text: str) -> list[str]:
                return list(json.loads(text))
            """
        ),
    )

    def missing(self, tool: ToolDefinition, grants: Grants) -> Iterator[Finding]:
        for name, effect in needed_imports(tool).items():
            if name not in grants.imports:
                yield self.lack(
                    tool, effect, f"uses `{name}`, which is not in its `imports`", imports=[name]
                )
