"""Working out the class of an object, such as `server` in `@server.tool`."""

from __future__ import annotations

import ast

from toolpen_lint.project.bindings import statements
from toolpen_lint.project.memo import memoized
from toolpen_lint.project.scopes import Class, Expression, External, Function, Scope, Variable
from toolpen_lint.tools.annotations import read_type
from toolpen_lint.tools.parameters import keyword_arguments

_MAX_DEPTH = 8
_MAX_ASSIGNMENTS = 3


def instance_class(node: ast.expr, scope: Scope, depth: int = 0) -> Class | External | None:
    """Return the class of an expression's value, if its assignment or annotation tells."""
    if depth > _MAX_DEPTH:
        return None
    if isinstance(node, ast.Call):
        is_generic = isinstance(node.func, ast.Subscript)
        callee = scope.resolve(getattr(node.func, "value", node) if is_generic else node.func)
        if isinstance(callee, Function):
            annotated = _annotated_class(callee.node.returns, callee.parent)
            return annotated or _first_class(returned(callee), depth)
        return callee if isinstance(callee, Class | External) else None
    symbol = scope.resolve(node)
    if isinstance(symbol, Variable):
        owner = symbol.scope.owner if isinstance(symbol.scope, Function) else None
        if owner and symbol.name in ("self", "cls"):
            return owner
        bindings = symbol.scope.bindings[symbol.name]
        values = [Expression(each.value, symbol.scope) for each in bindings if each.value]
        return _annotated_class(symbol.annotation, symbol.scope) or _first_class(values, depth)
    if isinstance(node, ast.Attribute):
        holder = instance_class(node.value, scope, depth + 1)
        if isinstance(holder, Class):
            return _first_class(initial_values(holder, node.attr), depth)
    return None


def _first_class(values: list[Expression], depth: int) -> Class | External | None:
    classes = (instance_class(*value, depth + 1) for value in values[:_MAX_ASSIGNMENTS])
    return next(filter(None, classes), None)


def _annotated_class(annotation: ast.expr | None, scope: Scope) -> Class | External | None:
    for member in read_type(annotation, scope).members:
        if member.kind in ("class", "model", "external"):
            return member.definition or External(member.name)
    return None


@memoized
def returned(function: Function) -> list[Expression]:
    returns = (node for node in statements(function.node.body) if isinstance(node, ast.Return))
    return [Expression(node.value, function) for node in returns if node.value]


def constructors(definition: Class) -> list[Function]:
    """Return each `__init__` in a class's lineage, nearest first."""
    methods = (base.own("__init__") for base in definition.project_lineage)
    return [method for method in methods if isinstance(method, Function)]


def initial_values(definition: Class, name: str) -> list[Expression]:
    """Return what the constructors of a class assign to one attribute, nearest first."""
    assigned = (own_attributes(method).get(name) for method in constructors(definition))
    return list(filter(None, assigned))


@memoized
def own_attributes(method: Function) -> dict[str, Expression]:
    """Return what a method assigns to attributes of `self`, or passes its base by keyword."""
    found = {}
    for statement in statements(method.node.body):
        for target, value in _assignments(statement):
            if isinstance(target, ast.Attribute) and getattr(target.value, "id", None) == "self":
                found[target.attr] = Expression(value, method)
        match statement:
            case ast.Expr(ast.Call(ast.Attribute(_, "__init__")) as call):
                found |= keyword_arguments(call, method)
    return found


def _assignments(statement: ast.stmt) -> list[tuple[ast.expr, ast.expr]]:
    match statement:
        case ast.Assign([ast.Tuple(targets)], ast.Tuple(values)) if len(targets) == len(values):
            return list(zip(targets, values, strict=True))
        case ast.Assign(targets, value):
            return [(target, value) for target in targets]
        case ast.AnnAssign(target, _, ast.expr() as value):
            return [(target, value)]
    return []
