"""The values of expressions that can be known without running anything."""

from __future__ import annotations

import ast
from collections.abc import Callable
from typing import Any, Final

from toolpen_lint.project.scopes import Scope

UNKNOWN: Final = type("Unknown", (), {"__repr__": lambda self: "..."})()
_MAX_STEPS = 5_000  # Constants that double one another would otherwise take for ever.
_MAX_TEXT = 200_000
_DEDENTS = ("textwrap.dedent", "inspect.cleandoc")


def constant(node: ast.expr | None, scope: Scope) -> Any:
    """Give the value of a literal, or of names, f-strings and sums of them; else UNKNOWN.

    A list, tuple or set (each given as a list) or a dict may hold UNKNOWN among its items.
    """
    if node is None:
        return UNKNOWN
    return node.value if isinstance(node, ast.Constant) else _Evaluation().value(node, scope, 0)


class _Evaluation:
    def __init__(self) -> None:
        self.steps = 0

    def value(self, node: ast.expr, scope: Scope, depth: int) -> Any:
        self.steps += 1
        if self.steps > _MAX_STEPS or depth > 50:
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
                return _mapping(
                    [ast.Constant(k.arg) if k.arg else None for k in keywords],
                    [k.value for k in keywords],
                    inner,
                )
            case ast.JoinedStr(parts):
                return _joined([inner(part) for part in parts])
            case ast.FormattedValue(formatted, -1, None):
                return (
                    str(value)
                    if isinstance(value := inner(formatted), str | int | float)
                    else UNKNOWN
                )
            case ast.BinOp(left, ast.Add(), right):
                first, second = inner(left), inner(right)
                return (
                    first + second
                    if type(first) is type(second) is list
                    else _joined([first, second])
                )
            case ast.Call(ast.Attribute(text, "strip"), [], []):
                return value.strip() if isinstance(value := inner(text), str) else UNKNOWN
            case ast.Call(function, [text], []) if scope.qualify(function) in _DEDENTS:
                import textwrap

                return textwrap.dedent(value) if isinstance(value := inner(text), str) else UNKNOWN
        return UNKNOWN


def _spread(element: ast.expr, evaluate: Callable[[ast.expr], Any]) -> list[Any]:
    if not isinstance(element, ast.Starred):
        return [evaluate(element)]
    return items if isinstance(items := evaluate(element.value), list) else [UNKNOWN]


def _mapping(
    keys: list[ast.expr | None], values: list[ast.expr], evaluate: Callable[[ast.expr], Any]
) -> Any:
    found: dict[Any, Any] = {}
    for key, node in zip(keys, values, strict=True):
        value = evaluate(node)
        if key is None and isinstance(value, dict):
            found.update(value)
        elif key is not None and isinstance(name := evaluate(key), str | int):
            found[name] = value
        else:
            return UNKNOWN
    return found


def _joined(parts: list[Any]) -> Any:
    return (
        "".join(parts)
        if all(isinstance(p, str) for p in parts) and sum(map(len, parts)) < _MAX_TEXT
        else UNKNOWN
    )
