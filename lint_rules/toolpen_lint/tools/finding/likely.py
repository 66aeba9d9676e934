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
    Scope,
    Variable,
    last_name,
)
from toolpen_lint.tools.definition import ToolDefinition
from toolpen_lint.tools.finding.classes import attributes, dialect_of, run_method
from toolpen_lint.tools.finding.tracing import Tracer
from toolpen_lint.tools.frameworks import OTHER
from toolpen_lint.tools.hosts import Registrar, library_name, registrar_of

TOOL_TABLE = r"TOOL\w*(?:: [^=\n]*)? = \{"
_DECORATOR = re.compile(r"(?:\w+_)?tool|(?:ai|kernel)_function|register_for_llm")
_TOOL_BASE = re.compile(r"Tool(?:Base)?$")
_RUN_METHODS = (
    *("execute", "_execute", "run", "_run", "arun", "_arun", "run_async"),
    *("call", "invoke", "__call__"),
)
# The words of MCP and of the providers' APIs for a call of a tool.
HANDLES_CALLS = r"tool(?:s/call|_calls|_use)\b"


def decorated_tool(function: Function) -> ToolDefinition | None:
    """Return the tool that a function is, if its decorator is named like one that makes tools."""
    scope = function.parent
    for node in function.node.decorator_list:
        if not _DECORATOR.fullmatch(last_name(node)):
            continue
        decorator = scope.resolve(getattr(node, "func", node))
        is_likely = library_name(decorator).partition(".")[0] in OTHER.packages
        if not is_likely and not isinstance(decorator, External):
            registrar = registrar_of(node, scope)
            is_likely = registrar.dialect is OTHER if registrar else _is_used_for_tools(node, scope)
        if is_likely:
            options, at = decorator_options(function), Expression(node, scope)
            return ToolDefinition(OTHER, function, function, options, at, is_indirect=True)
    return None


def subclass_tool(kind: Class) -> ToolDefinition | None:
    """Return the tool that a class runs, if it extends the project's own base class for tools."""
    bases = kind.project_lineage[1:]
    if not any(_TOOL_BASE.search(base.node.name) and "description" in base.text for base in bases):
        return None
    method = run_method([kind], _RUN_METHODS)
    if method is None or dialect_of(kind) or not kind.module.view.find(HANDLES_CALLS):
        return None
    if "on_invoke_tool" in kind.text:  # It is found as OpenAI Agents' `FunctionTool`.
        return None
    stated = attributes([kind, *bases]).get("name")
    if stated is None or not isinstance(constant(*stated), str):
        stated = Expression(ast.copy_location(ast.Constant(kind.node.name), kind.node), kind)
    return ToolDefinition(OTHER, method, method, {"name": stated}, is_indirect=True)


def _is_used_for_tools(decorator: ast.expr, scope: Scope) -> bool:
    is_unmistakable = last_name(decorator) == "register_for_llm"
    return is_unmistakable or bool(scope.module.view.find(HANDLES_CALLS))


def decorator_options(definition: Function | Class) -> dict[str, Expression]:
    for node in definition.node.decorator_list:
        if isinstance(node, ast.Call) and _DECORATOR.fullmatch(last_name(node)):
            return dict(Registrar(OTHER).given(node, definition.parent, node.args).options)
    return {}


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
    if home is None:
        return None
    found = home.member(member if isinstance(member, str) else name)
    if isinstance(found, Class):
        found = found.member(name) or home.member(name)
    if isinstance(found, Variable) and found.value:  # As in `read = _files.read`.
        return next(iter(Tracer().functions(Expression(found.value, found.scope))), None)
    return found if isinstance(found, Function) else None
