"""The fixes for a tool's docstring."""

from __future__ import annotations

import ast
from collections.abc import Callable
from functools import partial

import libcst as cst

from toolpen_lint.files.findings import Fix
from toolpen_lint.fixes.docstring_text import DocstringText
from toolpen_lint.fixes.edits import CodeEdit
from toolpen_lint.project.lexing import comments_and_strings
from toolpen_lint.tools.definition import ToolDefinition
from toolpen_lint.tools.losses import losses
from toolpen_sdk.signature.docstrings import read_docstring


def docstring_fix(
    tool: ToolDefinition, title: str, change: Callable[[DocstringText], None], *, safe: bool = True
) -> Fix | None:
    """Return a fix that replaces the docstring's node, if that holds the entries."""
    source, function = tool.documentation.source, tool.function
    if function is None or source is None or source is not tool.documentation.docstring:
        return None
    if source.module is not tool.module or not _is_editable(source.node, tool):
        return None

    def replace(node: cst.FunctionDef) -> cst.FunctionDef:
        first = node.body.body[0]
        statement = first.body[0] if isinstance(first, cst.SimpleStatementLine) else first
        literal = cst.ensure_type(cst.ensure_type(statement, cst.Expr).value, cst.SimpleString)
        text = DocstringText(literal.raw_value, _margin(tool))
        before = list(text.lines)
        change(text)
        if text.lines == before:
            return node
        quote = literal.quote[0] * 3 if "\n" in str(text) else literal.quote
        prefix = literal.value[: len(literal.prefix)]
        return node.with_deep_changes(literal, value=f"{prefix}{quote}{text}{quote}")

    return Fix(title, safe, (CodeEdit(function, replace),))


def rename_fix(tool: ToolDefinition, old: str, new: str) -> Fix | None:
    """Return a fix that renames an entry. It is safe only for two spellings of one name.

    Even `min_size` and `max_size` look alike, and the words of one are wrong for the other.
    """
    is_respelled = old.lower().replace("_", "") == new.lower().replace("_", "")
    title = f"rename the entry `{old}` to `{new}`"
    return docstring_fix(tool, title, lambda text: text.rename({old: new}), safe=is_respelled)


def relay_fix(tool: ToolDefinition) -> Fix | None:
    """Return a fix that lays the entries out anew, if the framework would then read them all."""
    documentation, names = tool.documentation, [parameter.name for parameter in tool.parameters]
    if documentation.source is None:
        return None
    for is_moved in (False, True):
        relay = partial(DocstringText.relay, below_other_text=is_moved)
        trial = DocstringText(documentation.source.text, _margin(tool))
        relay(trial)
        written, reading = read_docstring(str(trial)), documentation.read(str(trial))
        is_misread = reading and (reading.refusal or losses(written, reading, names))
        if not written.problems and not is_misread:
            return docstring_fix(tool, "lay the entries out as a plain `Args:` block", relay)
    return None


def _margin(tool: ToolDefinition) -> str:
    assert tool.function is not None
    node, lines = tool.function.node, tool.function.module.lines
    line = lines[node.body[0].lineno - 1]
    indent = line[: len(line) - len(line.lstrip())]
    return indent if node.body[0].lineno > node.lineno else f"{indent}    "


def _is_editable(node: ast.AST, tool: ToolDefinition) -> bool:
    """Tell whether a docstring is one literal, whose entries start at real line breaks."""
    place = tool.module.place(node)
    lines = tool.module.lines[place.line - 1 : place.end_line]
    lines[-1] = lines[-1][: place.end_column - 1]
    text = "\n".join(lines)[place.column - 1 :]
    if next(comments_and_strings(text)).end != len(text):
        return False
    if "\\n" not in text:
        return True
    as_written = read_docstring(text.lstrip("rRuU").strip("\"'")).parameters
    return [entry.name for entry in as_written] == list(tool.documentation.entries)
