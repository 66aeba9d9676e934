"""The official MCP SDK, which shows a docstring whole, and FastMCP, which takes it apart."""

from __future__ import annotations

import ast
import re

from toolpen_lint.project.scopes import last_name
from toolpen_lint.tools.frameworks.dialect import Declared, Dialect, is_typed_as
from toolpen_lint.tools.frameworks.griffe import ANY_HEADING, read_as_griffe
from toolpen_lint.tools.parameters import Parameter

_KNOWN_SECTION = re.compile(
    r"(?:attention|caution|danger|error|examples?|hint|important|notes?|raises?|references"
    r"|returns?|see also|tip|todo|warnings?|yields?):(?: .*)?",
    re.IGNORECASE,
)
_DEPENDENCIES = ("Depends", "Current", "Progress", "TokenClaim", "Shared", "Resolve")


def _is_injected(tool: Declared, parameter: Parameter, index: int) -> bool:
    marks = (parameter.written_default, *(item.node for item in parameter.type.metadata))
    excluded = tool.option("exclude_args")
    if is_typed_as(parameter, "Context"):
        return True
    calls = (mark for mark in marks if isinstance(mark, ast.Call))
    is_dependency = any(last_name(call).startswith(_DEPENDENCIES) for call in calls)
    return is_dependency or (isinstance(excluded, list) and parameter.name in excluded)


SDK = Dialect(
    name="mcp",
    title="the MCP SDK",
    packages=("mcp",),
    makers=("Tool.from_function", "ToolBinding"),
    hosts=("MCPServer", "FastMCP", "Apps"),
    host_methods=("tool", "add_tool"),
    is_injected=_is_injected,
)

FASTMCP = SDK._replace(
    name="fastmcp",
    title="FastMCP",
    packages=("fastmcp",),
    makers=("tool", "mcp_tool", "Tool.from_function", "FunctionTool.from_function"),
    list_takers=("FastMCP",),
    read=lambda tool, docstring: read_as_griffe(docstring, ANY_HEADING, _KNOWN_SECTION),
    reads_annotated_text=True,
    refuses=lambda tool: ("variadic-parameter",),
)
