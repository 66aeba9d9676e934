"""Which statements bind which names in one scope.

Only statements are visited, which is several times faster than a walk of the tree. So the names
that an expression binds (`:=`, comprehensions, lambdas) and those of `match` patterns are left out.
"""

from __future__ import annotations

import ast
from collections.abc import Iterator
from typing import Any, NamedTuple

FunctionNode = ast.FunctionDef | ast.AsyncFunctionDef
DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)

_BINDING_NOTHING = frozenset({ast.Expr, ast.Return, ast.Raise, ast.Pass, ast.Continue})
_BLOCKLESS = frozenset(
    {ast.Assign, ast.AnnAssign, ast.Import, ast.ImportFrom, ast.FunctionDef, ast.AsyncFunctionDef}
)


class Binding(NamedTuple):
    node: ast.AST
    """The statement, or the parameter."""
    value: ast.expr | None = None
    annotation: ast.expr | None = None
    alias: ast.alias | None = None
    """The imported name, when `node` is an import."""
    type_checking: bool = False
    """Whether it stands under `if TYPE_CHECKING:`, and so never happens."""

    @property
    def is_value(self) -> bool:
        """False for a bare declaration such as `name: str`."""
        return not isinstance(self.node, ast.AnnAssign) or self.value is not None


def all_parameters(arguments: ast.arguments) -> list[ast.arg]:
    listed = [
        *arguments.posonlyargs,
        *arguments.args,
        arguments.vararg,
        *arguments.kwonlyargs,
        arguments.kwarg,
    ]
    return [parameter for parameter in listed if parameter]


def blocks(statement: ast.AST) -> list[list[ast.stmt]]:
    """Return the blocks of a compound statement that is no definition, in source order."""
    if isinstance(statement, ast.If | ast.For | ast.AsyncFor | ast.While):
        return [statement.body, statement.orelse]
    if isinstance(statement, ast.Try | ast.TryStar):
        handlers = [handler.body for handler in statement.handlers]
        return [statement.body, *handlers, statement.orelse, statement.finalbody]
    if isinstance(statement, ast.With | ast.AsyncWith):
        return [statement.body]
    return [case.body for case in statement.cases] if isinstance(statement, ast.Match) else []


def statements(body: list[ast.stmt]) -> Iterator[ast.stmt]:
    """Yield the statements of one scope, however deeply they are nested in blocks."""
    for statement in body:
        yield statement
        for block in blocks(statement):
            yield from statements(block)


def collect_bindings(node: ast.Module | ast.ClassDef | FunctionNode) -> dict[str, list[Binding]]:
    found: dict[str, list[Binding]] = {}
    if isinstance(node, FunctionNode):
        for parameter in all_parameters(node.args):
            found[parameter.arg] = [Binding(parameter, annotation=parameter.annotation)]
    outer: list[str] = []
    _collect(node.body, found, outer, False)
    if not isinstance(node, ast.Module):
        for name in outer:
            found.pop(name, None)
    return found


def _collect(
    body: list[ast.stmt], found: dict[str, list[Binding]], outer: list[str], guarded: bool
) -> None:
    for statement in body:
        kind = type(statement)
        if kind in _BINDING_NOTHING:
            continue
        if type(statement) is ast.Global or type(statement) is ast.Nonlocal:
            outer += statement.names
        if type(statement) is ast.If:
            _collect(statement.body, found, outer, guarded or _is_type_checking(statement.test))
            _collect(statement.orelse, found, outer, guarded)
            continue
        for name, binding in _bound_by(statement):
            if guarded:
                binding = binding._replace(type_checking=True)
            found.setdefault(name, []).append(binding)
        if kind not in _BLOCKLESS:
            for block in blocks(statement):
                _collect(block, found, outer, guarded)


def _bound_by(statement: ast.stmt) -> Iterator[tuple[str, Binding]]:
    match statement:
        case ast.Assign(targets, value):
            for target in targets:
                yield from _targets(target, statement, value)
        case ast.FunctionDef(name) | ast.AsyncFunctionDef(name) | ast.ClassDef(name):
            yield name, Binding(statement)
        case ast.Import(names) | ast.ImportFrom(names=names):
            for alias in names:
                yield alias.asname or alias.name.partition(".")[0], Binding(statement, alias=alias)
        case ast.AnnAssign(ast.Name(name), annotation, assigned):
            yield name, Binding(statement, assigned, annotation)
        case ast.AugAssign(target) | ast.For(target) | ast.AsyncFor(target):
            yield from _targets(target, statement, None)
        case ast.With(items) | ast.AsyncWith(items):
            for item in items:
                yield from _targets(item.optional_vars, statement, item.context_expr)
        case ast.Try(handlers=handlers) | ast.TryStar(handlers=handlers):
            yield from ((handler.name, Binding(handler)) for handler in handlers if handler.name)
        case _ if type(statement).__name__ == "TypeAlias":  # Python 3.11 has no such class.
            fields: dict[str, Any] = dict(ast.iter_fields(statement))
            yield from _targets(fields["name"], statement, fields["value"])


def _targets(
    target: ast.expr | None, statement: ast.stmt, value: ast.expr | None
) -> Iterator[tuple[str, Binding]]:
    if isinstance(target, ast.Name):
        yield target.id, Binding(statement, value)
    elif isinstance(target, ast.Tuple | ast.List):
        for element in target.elts:
            inner = element.value if isinstance(element, ast.Starred) else element
            yield from _targets(inner, statement, None)


def _is_type_checking(test: ast.expr) -> bool:
    return "TYPE_CHECKING" in (getattr(test, "id", None), getattr(test, "attr", None))
