"""The values of expressions that can be known without running anything."""

from __future__ import annotations

import ast
import textwrap
from collections.abc import Callable
from typing import Any, Final

from toolpen_lint.project.scopes import Class, Scope, Variable

UNKNOWN: Final = type("Unknown", (), {"__repr__": lambda self: "..."})()
_MAX_STEPS = 5_000  # Constants that double one another would otherwise take for ever.
_MAX_DEPTH = 50
_MAX_TEXT = 200_000
_DEDENTS = ("textwrap.dedent", "inspect.cleandoc")


def constant(node: ast.expr | None, scope: Scope) -> Any:
    """Return the value of a literal, or of names, f-strings and sums of them; else UNKNOWN.

    A list, tuple or set (each returned as a list) or a dict may hold UNKNOWN among its items.
    """
    if node is None:
        return UNKNOWN
    return node.value if isinstance(node, ast.Constant) else _Evaluation().value(node, scope, 0)


class _Evaluation:
    def __init__(self) -> None:
        self.steps = 0

    def value(self, node: ast.expr, scope: Scope, depth: int) -> Any:
        self.steps += 1
        if self.steps > _MAX_STEPS or depth > _MAX_DEPTH:
            return UNKNOWN
        node, scope = scope.follow(node)

        def inner(child: ast.expr) -> Any:
            return self.value(child, scope, depth + 1)

        match node:
            case ast.Constant(value):
                return value
            case ast.UnaryOp(ast.USub(), ast.Constant(int() | float() as number)):
                return -number
            case ast.List(items) | ast.Tuple(items) | ast.Set(items):
                return [item for element in items for item in _spread(element, inner)]
            case ast.Dict(keys, values):
                return _mapping(keys, values, inner)
            case ast.Call(ast.Name("dict"), [], keywords):
                keys = [ast.Constant(each.arg) if each.arg else None for each in keywords]
                return _mapping(keys, [each.value for each in keywords], inner)
            case ast.Attribute(member, "value") if _is_class_attribute(member, scope):  # An Enum's.
                return inner(member)
            case ast.JoinedStr(parts):
                return _joined([inner(part) for part in parts])
            case ast.FormattedValue(formatted, -1, None):
                value = inner(formatted)
                return str(value) if isinstance(value, str | int | float) else UNKNOWN
            case ast.BinOp(left, ast.Add(), right):
                first, second = inner(left), inner(right)
                if type(first) is type(second) is list:
                    return first + second
                return _joined([first, second])
            case ast.Call(ast.Attribute(text, "strip"), [], []):
                value = inner(text)
                return value.strip() if isinstance(value, str) else UNKNOWN
            case ast.Call(function, [text], []) if scope.qualify(function) in _DEDENTS:
                value = inner(text)
                return textwrap.dedent(value) if isinstance(value, str) else UNKNOWN
        return UNKNOWN


def _is_class_attribute(node: ast.expr, scope: Scope) -> bool:
    symbol = scope.resolve(node)
    return isinstance(symbol, Variable) and isinstance(symbol.scope, Class)


def _spread(element: ast.expr, evaluate: Callable[[ast.expr], Any]) -> list[Any]:
    if not isinstance(element, ast.Starred):
        return [evaluate(element)]
    items = evaluate(element.value)
    return items if isinstance(items, list) else [UNKNOWN]


def _mapping(
    keys: list[ast.expr | None], values: list[ast.expr], evaluate: Callable[[ast.expr], Any]
) -> Any:
    found: dict[Any, Any] = {}
    for key, node in zip(keys, values, strict=True):
        value = evaluate(node)
        name = evaluate(key) if key else None
        if key is None and isinstance(value, dict):
            found.update(value)
        elif isinstance(name, str | int):
            found[name] = value
        else:
            return UNKNOWN
    return found


def _joined(parts: list[Any]) -> Any:
    if all(isinstance(part, str) for part in parts) and sum(map(len, parts)) < _MAX_TEXT:
        return "".join(parts)
    return UNKNOWN
