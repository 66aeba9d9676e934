"""Reading the project's own decorators."""

from __future__ import annotations

import ast

from toolpen_lint.project.scopes import Definition, Expression, Function, last_name
from toolpen_lint.tools.instances import returned


def wrapped_by(function: Definition) -> Expression | None:
    """Return the `f` of a function's `@wraps(f)`."""
    for node in function.node.decorator_list:
        if isinstance(node, ast.Call) and last_name(node) == "wraps" and node.args:
            return Expression(node.args[0], function.parent)
    return None


def returns(outer: Function, inner: Function) -> bool:
    names = (node for value in returned(outer) for node in ast.walk(value.node))
    return any(getattr(node, "id", None) == inner.node.name for node in names)


def decoration(function: Function) -> ast.Call:
    """Return the call that a function's outermost decorator stands for."""
    name = ast.copy_location(ast.Name(function.node.name), function.node)
    return ast.Call(function.node.decorator_list[0], [name], [])


def has_mark(function: Function, mark: str) -> bool:
    """Tell whether one of a function's decorators may set this attribute on it."""
    for node in function.node.decorator_list:
        decorator = function.parent.resolve(getattr(node, "func", node))
        if isinstance(decorator, Definition) and mark in decorator.text:
            return True
    return False
