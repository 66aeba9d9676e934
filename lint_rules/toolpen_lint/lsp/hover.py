"""What hovering over a tool shows: its grants, and the schema that a model will see."""

from __future__ import annotations

import json
import re

from toolpen_lint.analysis.footprint import footprint_of
from toolpen_lint.analysis.granted import granted
from toolpen_lint.analysis.masking import masked
from toolpen_lint.project.scopes import Definition, Module
from toolpen_lint.tools.definition import ToolDefinition
from toolpen_lint.tools.finder import tools_in
from toolpen_lint.tools.preview import preview
from toolpen_sdk.access.grants import GRANT_NAMES, Grants
from toolpen_sdk.text import printable


def tool_at(module: Module, line: int, column: int) -> ToolDefinition | None:
    """Return the tool that is named at a position, or whose decorators or `def` are on its line."""
    words = re.finditer(r"\w+", "".join(module.lines[line - 1 : line]))
    word = next((each[0] for each in words if each.start() < column <= each.end()), "")
    *_, (_, scope) = module.nodes_on([line])
    named = scope.lookup(word)
    if isinstance(named, Definition):
        for tool in tools_in(named.module):
            if tool.definition is named and not tool.dispatch:
                return tool
    for tool in tools_in(module):
        is_in_head = tool.lines.start <= line <= tool.definition.node.lineno and not tool.dispatch
        if is_in_head or line == tool.place.line:
            return tool
    return None


def describe(tool: ToolDefinition) -> str:
    """Return the hover's text, as Markdown. The project's own words stay inside code blocks."""
    declared = granted(tool, *GRANT_NAMES)
    needed = footprint_of(tool).grants
    parts = [f"**Tool** ({tool.dialect.title})"]
    if declared is None:
        parts += ["Grants that it would need in a pack:", _grants(needed)]
    else:
        parts += ["Grants:", _grants(declared)]
        if _stated(needed.beyond(declared)):
            parts += ["Its code also needs:", _grants(needed.beyond(declared))]
    parts += [
        "What the model sees:",
        _block(json.dumps(preview(tool), indent=2, ensure_ascii=False), "json"),
    ]
    return masked("\n\n".join(parts), tool.module)


def _stated(grants: Grants) -> dict[str, object]:
    return {name: value for name, value in grants.to_json().items() if value}


def _grants(grants: Grants) -> str:
    lines = [f"{name}={json.dumps(value)}" for name, value in _stated(grants).items()]
    return _block("\n".join(lines), "python") if lines else "none"


def _block(code: str, language: str) -> str:
    # JSON has no line that starts with a backtick, so nothing in it can close the block.
    return f"```{language}\n{printable(code)}\n```"
