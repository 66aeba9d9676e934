"""Reading the lists and dicts that tools are collected in."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from toolpen_lint.project.memo import memoized
from toolpen_lint.project.scopes import Definition, Expression, Module, Scope

_MAX_SPREADS = 8


def dict_entries(given: Expression, depth: int = 0) -> list[tuple[Expression, Expression]] | None:
    """Return the keys and values of a dict's display, or None for any other expression."""
    node, scope = given
    pairs: list[tuple[ast.expr | None, ast.expr]]
    match node:
        case ast.Dict(keys, values):
            pairs = list(zip(keys, values, strict=True))
        case ast.DictComp(key, value):
            pairs = [(key, value) if value else (None, key)]
        case ast.Call(ast.Name("dict"), [], keywords):
            pairs = [(ast.Constant(k.arg) if k.arg else None, k.value) for k in keywords]
        case _:
            return None
    entries = []
    for written, item in pairs:
        if written is not None:
            entries.append((Expression(written, scope), Expression(item, scope)))
        elif depth < _MAX_SPREADS:
            entries += dict_entries(scope.follow(item), depth + 1) or []
    return entries


def additions(name: str, scope: Scope) -> Iterator[Expression]:
    """Yield a display for whatever a scope adds to the container `name`, or `.attribute`."""
    module, key = scope.module, (additions, name)
    if key not in scope.memo:
        pattern = re.compile(rf"{re.escape(name)}(?:\.(?:app|ext|add|upd|ins|setd)|\[)")
        lines = module.lines_matching(pattern)
        if isinstance(scope, Definition):
            lines = [n for n in lines if scope.node.lineno <= n <= (scope.node.end_lineno or n)]
        scope.memo[key] = [
            Expression(added, inner)
            for node, inner in module.nodes_on(lines)
            for holder, added in _added_by(node)
            if _is_same(holder, inner, name, scope)
        ]
    yield from scope.memo[key]


def _added_by(node: ast.AST) -> list[tuple[ast.expr, ast.expr]]:
    match node:
        case ast.Call(ast.Attribute(holder, "append" | "add" | "insert"), [*_, item]):
            return [(holder, ast.List([item]))]
        case ast.Call(ast.Attribute(holder, "extend" | "update"), [items]):
            return [(holder, items)]
        case ast.Call(ast.Attribute(holder, "setdefault"), [key, item]):
            return [(holder, ast.Dict([key], [item]))]
        case ast.Assign([ast.Subscript(holder, key)], item):
            return [(holder, ast.Dict([key], [item]))]
    return []


def _is_same(holder: ast.expr, used_in: Scope, name: str, home: Scope) -> bool:
    if isinstance(holder, ast.Attribute):
        return holder.attr == name.removeprefix(".")
    return isinstance(holder, ast.Name) and holder.id == name and used_in.binder(name) is home


@memoized
def loop_variables(module: Module) -> set[str]:
    """Return the names that follow a `for`, found in the text, which is faster than in the tree."""
    targets = re.findall(r"for\b([\w\s,()\[\]*]{1,200}?)\bin\b", module.text)
    return set(re.findall(r"\w+", " ".join(targets)))


def target_path(target: ast.expr, name: str) -> list[int] | None:
    """Return the indexes that lead to a name in a target such as `key, (name, _)`."""
    if isinstance(target, ast.Name):
        return [] if target.id == name else None
    for index, element in enumerate(getattr(target, "elts", ())):
        path = target_path(element, name)
        if path is not None:
            return [index, *path]
    return None
