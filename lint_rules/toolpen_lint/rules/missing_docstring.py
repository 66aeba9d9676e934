from __future__ import annotations

from functools import partial

import libcst as cst

from toolpen_lint.files.findings import Severity
from toolpen_lint.rules.rule import Bad, Good, Rule
from toolpen_lint.tools.definition import ToolDefinition
from toolpen_lint.tools.texts import docstring_of

_ADVICE = "set it to what the tool does, and when to use it"


class MissingDocstring(Rule):
    """A tool has neither a docstring nor a `description`.

    A model chooses a tool by its description. It is an error where the framework refuses the tool;
    elsewhere the model is given only the name.
    """

    code = "TP201"
    severity = Severity.ERROR
    examples = (
        Bad('@tool\ndef tide() -> str:\n    return "06:12"', line=2),
        Good('@tool\ndef tide() -> str:\n    """Return the time of the next high tide."""'),
    )

    def visit_tool(self, node: cst.FunctionDef | cst.ClassDef) -> None:
        tool = self.tool
        if tool.documentation.is_description_hidden or _is_described(tool):
            return
        report = partial(self.report, tool.place, severity=self.severity_for(tool))
        if tool.dispatch:
            if tool.known_name:
                report(f"`{tool.name}` has no `description`", help=_ADVICE)
        elif isinstance(node, cst.FunctionDef):
            advice = "say what it does, and when to use it"
            if _starts_with_formatted_string(node):
                advice = "a formatted string is not a docstring"
            report(f"`{tool.name}` has no docstring", help=advice)
        elif tool.documentation.stated or (tool.dialect.has_inputs and tool.lacks("description")):
            report(f"`{tool.name}` has no `description`", help=_ADVICE)


def _is_described(tool: ToolDefinition) -> bool:
    documentation = tool.documentation
    texts = [documentation.stated, documentation.docstring]
    if tool.framework == "toolpen" and tool.is_class:
        texts.append(docstring_of(tool.definition))
    if tool.framework == "langchain" and documentation.schema_class and not tool.is_class:
        texts.append(docstring_of(documentation.schema_class))
    return any(text and text.text.strip() for text in texts)


def _starts_with_formatted_string(function: cst.FunctionDef) -> bool:
    match function.body.body[0]:
        case cst.SimpleStatementLine(body=[cst.Expr(value=value), *_]):
            text = cst.Module([]).code_for_node(value)
            return not isinstance(value, cst.SimpleString) and text.startswith(('f"', "f'", '"""'))
    return False
