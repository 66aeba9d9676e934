"""The fixes for a tool's docstring."""

from __future__ import annotations

import ast
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

from toolpen_lint.files.findings import Fix
from toolpen_lint.fixes.docstring_text import DocstringText
from toolpen_lint.fixes.edits import CodeEdit
from toolpen_lint.tools.losses import losses

if TYPE_CHECKING:
    from toolpen_lint.tools.definition import ToolDefinition


def docstring_fix(
    tool: ToolDefinition, title: str, change: Callable[[DocstringText], None]
) -> Fix | None:
    """Give a fix that changes the docstring, if that is where the entries are and it is one literal of this file."""
    documentation, function = tool.documentation, tool.function
    source = documentation.source
    if (
        function is None
        or source is None
        or source is not documentation.docstring
        or source.module is not tool.module
    ):
        return None
    if not _is_editable(source.node, tool):
        return None

    def edit(node: Any) -> Any:
        statement = node.body.body[0]
        literal = (statement.body[0] if hasattr(statement, "body") else statement).value
        text = DocstringText(literal.raw_value, _margin(tool))
        before = list(text.lines)
        change(text)
        quote = literal.quote[0] * 3 if "\n" in str(text) else literal.quote
        value = f"{literal.value[: len(literal.prefix)]}{quote}{text}{quote}"
        return node if text.lines == before else node.with_deep_changes(literal, value=value)

    return Fix(title, True, (CodeEdit(function, edit),))


def relay_fix(tool: ToolDefinition) -> Fix | None:
    """Give a fix that lays the entries out anew, if the framework would then read all of them."""
    from toolpen_sdk.docstrings import read_docstring

    documentation, names = tool.documentation, [parameter.name for parameter in tool.parameters]
    if documentation.source is None:
        return None
    for is_moved in (False, True):
        relay = partial(DocstringText.relay, below_other_text=is_moved)
        relay(trial := DocstringText(documentation.source.text, _margin(tool)))
        written, reading = read_docstring(str(trial)), documentation.read(str(trial))
        if not written.problems and not (
            reading and (reading.refusal or losses(written, reading, names))
        ):
            return docstring_fix(tool, "lay the entries out as a plain `Args:` block", relay)
    return None


def _margin(tool: ToolDefinition) -> str:
    assert tool.function is not None
    node, lines = tool.function.node, tool.function.module.lines
    line = lines[node.body[0].lineno - 1]
    indent = line[: len(line) - len(line.lstrip())]
    return indent if node.body[0].lineno > node.lineno else f"{indent}    "


def _is_editable(node: ast.AST, tool: ToolDefinition) -> bool:
    """Tell whether a docstring is one literal, whose entries are lines of the source and not made by escapes."""
    from toolpen_lint.project.lexing import comments_and_strings

    place = tool.module.place(node)
    lines = tool.module.lines[place.line - 1 : place.end_line]
    lines[-1] = lines[-1][: place.end_column - 1]
    text = "\n".join(lines)[place.column - 1 :]
    if next(comments_and_strings(text)).end != len(text):
        return False
    if "\\n" not in text:
        return True
    from toolpen_sdk.docstrings import read_docstring

    as_written = read_docstring(text.lstrip("rRuU").strip("\"'")).parameters
    return [entry.name for entry in as_written] == list(tool.documentation.entries)
