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
