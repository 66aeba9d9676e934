from __future__ import annotations

import ast
from collections.abc import Iterator

from toolpen_lint.files.findings import Finding, Severity
from toolpen_lint.project.scopes import Class
from toolpen_lint.rules.rule import Bad, Good, Rule
from toolpen_lint.tools.definition import ToolDefinition
from toolpen_lint.tools.texts import docstring_of


class MissingDocstring(Rule):
    """A tool has neither a docstring nor a `description`.

    A model chooses a tool by its description. It is an error where the framework refuses the tool; elsewhere the model
    is given only the name.
    """

    code = "TP201"
    severity = Severity.ERROR
    examples = (
        Bad('@tool\ndef tide() -> str:\n    return "06:12"', line=2),
        Good(
            '@tool\ndef tide() -> str:\n    """Give the time of the next high tide."""\n    return "06:12"'
        ),
    )

    def check(self, tool: ToolDefinition) -> Iterator[Finding]:
        documentation, definition = tool.documentation, tool.definition
        if documentation.is_description_hidden:
            return
        texts = [documentation.stated, documentation.docstring]
        if tool.framework == "toolpen" and isinstance(definition, Class):
            texts.append(docstring_of(definition))
        if tool.framework == "langchain" and documentation.schema_class and not tool.is_class:
            texts.append(docstring_of(documentation.schema_class))
        if any(text and text.text.strip() for text in texts):
            return
        severity, first = self.severity_for(tool), definition.node.body[0]
        if not tool.is_class:
            is_formatted = isinstance(first, ast.Expr) and isinstance(
                first.value, ast.JoinedStr | ast.Call | ast.BinOp
            )
            is_formatted = is_formatted and self.module.place(first).excerpt.lstrip().startswith(
                ('f"', "f'", '"""')
            )
            advice = (
                "a formatted string is not a docstring"
                if is_formatted
                else "say what it does, and when to use it"
            )
            yield self.finding(
                tool.place, f"`{tool.name}` has no docstring", help=advice, severity=severity
            )
        elif documentation.stated or (
            tool.lacks("description") and "forward" in tool.dialect.run_methods
        ):
            advice = "set it to what the tool does, and when to use it"
            yield self.finding(
                tool.place, f"`{tool.name}` has no `description`", help=advice, severity=severity
            )
