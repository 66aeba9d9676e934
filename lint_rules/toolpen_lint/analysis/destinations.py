"""Which smolagents tools a project sends to a remote executor, or saves for the Hub."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from typing import NamedTuple

from toolpen_lint.analysis.agents import SMOLAGENTS_REMOTE_EXECUTORS, Runner, runners_in
from toolpen_lint.project.constants import UNKNOWN
from toolpen_lint.project.project import View
from toolpen_lint.project.scopes import (
    Class,
    Definition,
    Expression,
    Function,
    Module,
    Scope,
    Variable,
    last_name,
)
from toolpen_lint.tools.definition import ToolDefinition

_MAX_EXPRESSIONS = 500


class Destinations(NamedTuple):
    """Where a tool is sent."""

    remote: bool
    hub: bool


class _Shipments(NamedTuple):
    """Definitions, each by its file and line."""

    remote: set[tuple[str, int]]
    hub: set[tuple[str, int]]


def destinations_of(tool: ToolDefinition) -> Destinations:
    shipments = tool.module.view.shared(_shipments, lasting=True)
    place = tool.module.path, tool.definition.node.lineno
    return Destinations(place in shipments.remote, place in shipments.hub)


def _shipments(view: View) -> _Shipments:
    found = _Shipments(set(), set())
    for path in view.find(r"executor(?:_type)?[\"']?\s*[=:]", importing=["smolagents"]):
        module = view.load(path)
        for runner in runners_in(module):
            has_tools = "tools" in runner.arguments
            if has_tools and not view.is_test(path) and _is_remote(runner, module):
                found.remote.update(_definitions_in(runner.arguments["tools"]))
    for path in {*view.find(r"\.push_to_hub\("), *view.find(r"\.save\(", importing=["smolagents"])}:
        for call, scope in view.load(path).calls("push_to_hub", "save"):
            if isinstance(call.func, ast.Attribute) and not view.is_test(path):
                found.hub.update(_definitions_in(Expression(call.func.value, scope)))
    return found


def _is_remote(runner: Runner, module: Module) -> bool:
    if runner.framework != "smolagents":
        return False
    if runner.executor is not UNKNOWN:
        return runner.executor in SMOLAGENTS_REMOTE_EXECUTORS
    quoted = (f"{quote}{name}{quote}" for name in SMOLAGENTS_REMOTE_EXECUTORS for quote in "'\"")
    return any(name in module.text for name in quoted)


def _definitions_in(start: Expression) -> Iterator[tuple[str, int]]:
    """Yield the functions and classes that a tool, a list of tools or an agent is made of."""
    pending = [start]
    for node, scope in pending:
        symbol = scope.resolve(node)
        if isinstance(symbol, Definition):
            yield symbol.module.path, symbol.node.lineno
        if isinstance(symbol, Variable):
            parts = list(_values_of(symbol))
        elif isinstance(node, ast.Call):
            parts = _parts_of_call(node, scope)
        elif isinstance(node, ast.Attribute) and symbol is None:
            parts = [Expression(node.value, scope)] if last_name(node.value) != "self" else []
        else:
            children = ast.iter_child_nodes(node) if symbol is None else ()
            parts = [Expression(child, scope) for child in children if isinstance(child, ast.expr)]
        pending += [part for part in parts if part not in pending][
            : _MAX_EXPRESSIONS - len(pending)
        ]


def _values_of(variable: Variable) -> Iterator[Expression]:
    scope = variable.scope
    for binding in scope.bindings[variable.name]:
        added = binding.value or getattr(binding.node, "value", None)
        if added is not None:
            yield Expression(added, scope)
    if not any(f"{variable.name}.{name}(" in scope.module.text for name in ("append", "extend")):
        return
    for call, home in scope.module.calls("append", "extend"):
        if home.resolve(getattr(call.func, "value", call)) == variable:
            yield from (Expression(argument, home) for argument in call.args)


def _parts_of_call(call: ast.Call, scope: Scope) -> list[Expression]:
    callee = scope.resolve(call.func)
    if isinstance(callee, Function):  # It returns the tools, or the agent.
        returns = (node for node in ast.walk(callee.node) if isinstance(node, ast.Return))
        return [Expression(node.value, callee) for node in returns if node.value]
    listed = [keyword.value for keyword in call.keywords if keyword.arg == "tools"]
    parts = [call.func] if isinstance(callee, Class) else call.args[:1]
    return [Expression(part, scope) for part in (*parts, *listed)]
