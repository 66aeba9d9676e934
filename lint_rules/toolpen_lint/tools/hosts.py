"""Working out what `server` is in `@server.tool`, and so whose tool that makes."""

from __future__ import annotations

import ast
import re
from typing import NamedTuple

from toolpen_lint.project.bindings import statements
from toolpen_lint.project.scopes import (
    Class,
    Expression,
    External,
    Function,
    Scope,
    Symbol,
    Variable,
    last_name,
)
from toolpen_lint.tools.annotations import read_type
from toolpen_lint.tools.frameworks import DIALECTS, mcp, pydantic_ai
from toolpen_lint.tools.frameworks.dialect import Dialect

_MAX_DEPTH = 8
# A project's own package of such a name is the framework itself, or a fork. `agents` and `mcp` are too common for that.
_FRAMEWORKS = frozenset(package for dialect in DIALECTS for package in dialect.packages) - {
    "agents",
    "mcp",
}
# For a host of unknown type: what it would be called, and the import that shows that the project uses it.
_GUESSES = (
    (mcp.FASTMCP, r"mcp|server|app", r"fastmcp\b(?<!\.fastmcp)(?:\.\w+)* import"),
    (mcp.SDK, r"mcp|server|app", r"from mcp\.server"),
    (pydantic_ai.DIALECT, r"agent|toolset", r"from pydantic_ai"),
)


class Host(NamedTuple):
    dialect: Dialect
    identity: object


def library_name(symbol: Symbol | None) -> str | None:
    """Return the dotted name of something that may be a framework's."""
    if isinstance(symbol, Function | Class):
        return symbol.qualified if symbol.qualified.partition(".")[0] in _FRAMEWORKS else None
    return symbol.qualified if isinstance(symbol, External) else None


def host_of(method: ast.Attribute, scope: Scope) -> Host | None:
    symbol = scope.resolve(method.value)
    identity = symbol if isinstance(symbol, Variable) else (scope, ast.dump(method.value))
    kind = instance_class(method.value, scope)
    for name in filter(
        None, map(library_name, kind.lineage if isinstance(kind, Class) else [kind])
    ):
        for dialect in DIALECTS:
            if method.attr in dialect.host_methods and dialect.has_name(name, dialect.hosts):
                return Host(dialect, identity)
    is_unknown = kind is None and not isinstance(symbol, Scope)
    for dialect, usual_names, usual_import in _GUESSES if is_unknown else ():
        is_likely = method.attr in dialect.host_methods and re.search(
            usual_names, last_name(method.value).lower()
        )
        if is_likely and scope.module.view.find(usual_import):
            return Host(dialect, identity)
    return None


def instance_class(node: ast.expr, scope: Scope, depth: int = 0) -> Class | External | None:
    """Return the class of the object that an expression stands for, if its assignment or annotation tells."""
    if depth > _MAX_DEPTH:
        return None
    if isinstance(node, ast.Call):
        callee = scope.resolve(
            node.func.value if isinstance(node.func, ast.Subscript) else node.func
        )
        if isinstance(callee, Function):
            return _annotated_class(callee.node.returns, callee.parent) or _first_class(
                _returned(callee), depth
            )
        return callee if isinstance(callee, Class | External) else None
    symbol = scope.resolve(node)
    if isinstance(symbol, Variable):
        owner = symbol.scope.owner if isinstance(symbol.scope, Function) else None
        if owner and symbol.name in ("self", "cls"):
            return owner
        values = [
            Expression(b.value, symbol.scope) for b in symbol.scope.bindings[symbol.name] if b.value
        ]
        return _annotated_class(symbol.annotation, symbol.scope) or _first_class(values, depth)
    if isinstance(node, ast.Attribute) and isinstance(
        holder := instance_class(node.value, scope, depth + 1), Class
    ):
        methods = [base.own("__init__") for base in holder.lineage if isinstance(base, Class)]
        assigned = (
            own_attributes(method).get(node.attr)
            for method in methods
            if isinstance(method, Function)
        )
        return _first_class(list(filter(None, assigned)), depth)
    return None


def _first_class(values: list[Expression], depth: int) -> Class | External | None:
    return next(
        filter(None, (instance_class(node, scope, depth + 1) for node, scope in values[:3])), None
    )


def _annotated_class(annotation: ast.expr | None, scope: Scope) -> Class | External | None:
    for member in read_type(annotation, scope).members:
        if member.kind in ("class", "model", "external"):
            return member.definition or External(member.name)
    return None


def _returned(function: Function) -> list[Expression]:
    returns = (node for node in statements(function.node.body) if isinstance(node, ast.Return))
    return [Expression(node.value, function) for node in returns if node.value]


def own_attributes(method: Function) -> dict[str, Expression]:
    """Return what a method assigns to attributes of `self`, or hands by keyword to its base's `__init__`."""
    found = {}
    for statement in statements(method.node.body):
        match statement:
            case ast.Assign([ast.Attribute(ast.Name("self"), name), *_], value) | ast.AnnAssign(
                ast.Attribute(ast.Name("self"), name), _, ast.expr() as value
            ):
                found[name] = Expression(value, method)
            case ast.Expr(ast.Call(ast.Attribute(_, "__init__"), _, keywords)):
                found |= {
                    given.arg: Expression(given.value, method) for given in keywords if given.arg
                }
    return found
