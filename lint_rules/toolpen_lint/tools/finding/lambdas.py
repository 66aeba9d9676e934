"""A lambda as a tool's function."""

from __future__ import annotations

import ast
import copy

from toolpen_lint.project.bindings import all_parameters
from toolpen_lint.project.memo import memoized
from toolpen_lint.project.scopes import Expression, Function, Scope, Variable
from toolpen_lint.tools.finding.tracing import Tracer


def lambda_functions(given: object) -> list[Function]:
    """Return a lambda as a function, or the functions that it runs for a loop or a helper."""
    if not isinstance(given, Expression) or not isinstance(given.node, ast.Lambda):
        return []
    node, scope = given.node, given.scope
    match node.body:
        case ast.Call(ast.Name(name) as written) as call if _passes_on(node, call):
            callee = _captured(node).get(name, written)
            symbol = scope.resolve(callee)
            if symbol is None or (isinstance(symbol, Variable) and symbol.value is None):
                return Tracer().functions(Expression(callee, scope))
    return [_as_function(scope, node)]


def _passes_on(node: ast.Lambda, call: ast.Call) -> bool:
    """Return whether a call is given a lambda's own arguments, unchanged."""
    own = {parameter.arg for parameter in all_parameters(node.args)} - _captured(node).keys()
    given = [each.value if isinstance(each, ast.Starred) else each for each in call.args]
    given += [keyword.value for keyword in call.keywords]
    return all(isinstance(each, ast.Name) and each.id in own for each in given)


def _captured(node: ast.Lambda) -> dict[str, ast.expr]:
    """Return the last parameters that only keep a value, as in `lambda text, db=db: ...`."""
    found = {}
    for parameter, default in zip(node.args.args[::-1], node.args.defaults[::-1], strict=False):
        if isinstance(default, ast.Constant):
            break
        found[parameter.arg] = default
    return found


@memoized
def _as_function(scope: Scope, node: ast.Lambda) -> Function:
    arguments, count = copy.copy(node.args), len(_captured(node))
    if count:
        arguments.args, arguments.defaults = arguments.args[:-count], arguments.defaults[:-count]
    body = ast.copy_location(ast.Return(node.body), node.body)
    definition = ast.FunctionDef("<lambda>", arguments, [body], [])
    return Function(ast.copy_location(definition, node), scope)
