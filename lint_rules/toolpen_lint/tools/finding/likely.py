"""Tools of frameworks that the linter has no dialect for, the project's own among them."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from toolpen_lint.project.constants import constant
from toolpen_lint.project.scopes import (
    Class,
    Expression,
    External,
    Function,
    Module,
    last_name,
)
from toolpen_lint.tools.definition import ToolDefinition
from toolpen_lint.tools.frameworks import OTHER
from toolpen_lint.tools.hosts import Registrar

TOOL_TABLE = r"TOOL\w*(?:: [^=\n]*)? = \{"
_DECORATOR = re.compile(r"(?:\w+_)?tool|(?:ai|kernel)_function|register_for_llm")
_FRAMEWORKS = frozenset(
    """
    agent_framework agno anthropic autogen claude_agent_sdk haystack livekit phi praisonaiagents
    semantic_kernel
    """.split()  # noqa: SIM905
)
# The words of MCP and of the providers' APIs for a call of a tool.
_HANDLES_CALLS = r"tool(?:s/call|_calls|_use)\b"


def decorated_tool(function: Function) -> ToolDefinition | None:
    """Return the tool that a function is, if its decorator is named like one that makes tools."""
    scope = function.parent
    for node in function.node.decorator_list:
        if not _DECORATOR.fullmatch(last_name(node)):
            continue
        decorator = scope.resolve(getattr(node, "func", node))
        if isinstance(decorator, External):
            is_likely = decorator.qualified.partition(".")[0] in _FRAMEWORKS
        else:
            is_likely = bool(function.module.view.find(_HANDLES_CALLS))
        if is_likely:
            registrar = Registrar(OTHER)
            if isinstance(node, ast.Call):
                registrar = registrar.given(node, scope, node.args)
            at = Expression(node, scope)
            return ToolDefinition(
                OTHER, function, function, registrar.options, at, is_indirect=True
            )
    return None


def lazily_imported_tools(module: Module) -> Iterator[ToolDefinition]:
    """Yield the functions in a table such as `TOOLS = {"read": (".files", "FileTools")}`."""
    for name, (first, *_) in module.bindings.items():
        if "TOOL" not in name or not isinstance(first.value, ast.Dict):
            continue
        for key, value in zip(first.value.keys, first.value.values, strict=True):
            function = _imported(module, constant(key, module), constant(value, module))
            if function is not None:
                yield ToolDefinition(OTHER, function, function, {}, is_indirect=True)


def _imported(module: Module, name: object, entry: object) -> Function | None:
    words = entry if isinstance(entry, list | tuple) else str(entry).split(":")
    path, member = [*words, None, None][:2]
    if not isinstance(name, str) or not isinstance(path, str):
        return None
    home = module.import_module(path.lstrip("."), len(path) - len(path.lstrip(".")))
    found = home and home.member(member if isinstance(member, str) else name)
    if isinstance(found, Class):
        found = found.member(name)
    return found if isinstance(found, Function) else None
