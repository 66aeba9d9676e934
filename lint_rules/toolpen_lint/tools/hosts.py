"""Recognising what makes a tool of a function: a framework's decorator, or a server's method."""

from __future__ import annotations

import ast
import re
from collections.abc import Mapping
from typing import NamedTuple

from toolpen_lint.project.memo import memoized
from toolpen_lint.project.scopes import (
    Class,
    Definition,
    Expression,
    External,
    Module,
    Scope,
    Symbol,
    Variable,
    last_name,
)
from toolpen_lint.tools.frameworks import CUSTOM, DIALECTS, mcp, pydantic_ai
from toolpen_lint.tools.frameworks.dialect import Dialect
from toolpen_lint.tools.instances import instance_class

_MAX_DEPTH = 8
_PACKAGES = frozenset(package for dialect in DIALECTS for package in dialect.packages)
_HOST_METHODS = frozenset(method for dialect in DIALECTS for method in dialect.host_methods)
_FRAMEWORK_EXPORTS = ("tool", "function_tool", "FastMCP", "Agent", "ClientSession")
# For a host of unknown type: its likely names, and the import that shows the project uses it.
_GUESSES = (
    (mcp.FASTMCP, r"mcp|server|app", r"fastmcp\b(?<!\.fastmcp)(?:\.\w+)* import"),
    (mcp.SDK, r"mcp|server|app", r"from mcp\.server"),
    (pydantic_ai.DIALECT, r"agent|toolset", r"from pydantic_ai"),
)


class Registrar(NamedTuple):
    """Something that makes a tool of the function that it is given."""

    dialect: Dialect
    options: Mapping[str, Expression] = {}
    registry: object = None

    def given(self, call: ast.Call, scope: Scope, positional: list[ast.expr]) -> Registrar:
        """Add the arguments of a call. The first `positional` one is the tool's name."""
        options = dict(self.options)
        if positional:
            options["name"] = Expression(positional[0], scope)
        for argument in call.keywords:
            value = Expression(argument.value, scope)
            if argument.arg is None:  # `**options` may hold anything.
                options.setdefault("description", value)
            else:
                options[self.dialect.option_names.get(argument.arg, argument.arg)] = value
        return self._replace(options=options)


def registrar_of(node: ast.expr, scope: Scope, depth: int = 0) -> Registrar | None:
    """Return the registrar that a decorator, or the callee of a call, stands for."""
    if depth > _MAX_DEPTH:
        return None
    if _is_configured(node, scope):
        return Registrar(CUSTOM)
    node, scope = scope.follow(node)
    if isinstance(node, ast.Call):
        if node.args and last_name(node.func) == "partial":
            callee, *positional = node.args
        else:
            callee, positional = node.func, node.args
        inner = registrar_of(callee, scope, depth + 1)
        return inner and inner.given(node, scope, positional)
    name = library_name(scope.resolve(node))
    for dialect in DIALECTS if name else ():
        if dialect.has_name(name, dialect.makers):
            return Registrar(dialect)
    if isinstance(node, ast.Attribute) and node.attr in _HOST_METHODS:
        return _host_method(node, scope)
    return None


def _is_configured(node: ast.expr, scope: Scope) -> bool:
    """Tell whether `tool-decorators` names this: as it is written, or by where it is defined."""
    configured = scope.module.view.settings.tool_decorators
    if not configured or not isinstance(node, ast.Name | ast.Attribute):
        return False
    names = [ast.unparse(node), scope.qualify(node)]
    holder = scope.resolve(node.value) if isinstance(node, ast.Attribute) else None
    if isinstance(holder, Variable):
        names.append(f"{holder.scope.qualified}.{holder.name}.{last_name(node)}")
    return any(f".{name}".endswith(f".{each}") for name in names for each in configured)


def _host_method(method: ast.Attribute, scope: Scope) -> Registrar | None:
    symbol = scope.resolve(method.value)
    identity = symbol if isinstance(symbol, Variable) else (scope, ast.dump(method.value))
    kind = instance_class(method.value, scope)
    for name in library_names(kind):
        for dialect in DIALECTS:
            if method.attr in dialect.host_methods and dialect.has_name(name, dialect.hosts):
                return Registrar(dialect, registry=identity)
    if kind is not None or isinstance(symbol, Scope):
        return None
    for dialect, usual_names, usual_import in _GUESSES:
        is_usual = re.search(usual_names, last_name(method.value).lower())
        is_likely = is_usual and method.attr in dialect.host_methods
        if is_likely and scope.module.view.find(usual_import):
            return Registrar(dialect, registry=identity)
    return None


def library_name(symbol: Symbol | None) -> str:
    """Return the dotted name of what may be a framework's, even if its source is in the project."""
    if isinstance(symbol, Definition):
        is_theirs = symbol.qualified.partition(".")[0] in _PACKAGES
        # `agents.decorators.tool` is a likely name for the project's own decorator too.
        is_ambiguous = symbol.qualified == "agents.decorators.tool"
        return symbol.qualified if is_theirs and not is_ambiguous else ""
    return symbol.qualified if isinstance(symbol, External) else ""


def library_names(kind: Symbol | None) -> list[str]:
    """Return the same for a class and each of its ancestors."""
    lineage = kind.lineage if isinstance(kind, Class) else [kind]
    return list(filter(None, map(library_name, lineage)))


def is_framework_source(module: Module) -> bool:
    """Tell whether a module is part of a framework itself, or of a fork."""
    package = module.qualified.partition(".")[0]
    top = module.import_module(package) if package in _PACKAGES else None
    return top is not None and _exports_framework(top)


@memoized
def _exports_framework(package: Module) -> bool:
    return any(isinstance(package.member(name), Definition) for name in _FRAMEWORK_EXPORTS)
