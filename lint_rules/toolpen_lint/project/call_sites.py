"""Where a project calls a function or makes an object, and what each parameter is then given."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from typing import NamedTuple

from toolpen_lint.project.bindings import all_parameters
from toolpen_lint.project.memo import memoized
from toolpen_lint.project.scopes import (
    Class,
    Definition,
    Expression,
    Function,
    Module,
    Scope,
    last_name,
)

MAX_CALLING_FILES = 300
Arguments = dict[ast.AST, Expression]
"""What each parameter, by its node, is given."""


class CallSite(NamedTuple):
    call: Expression
    """A call, or a bare decorator."""
    decorated: Definition | None = None
    """The definition that `call` decorates, if it does."""


@memoized
def call_sites(callee: Definition) -> list[CallSite]:
    """Return the places that call a function or class by name. Tests count only for their own."""
    return list(_sites(callee, callee.node.name, callee.module, 0))


def _sites(callee: Definition, name: str, home: Module, depth: int) -> Iterator[CallSite]:
    for module in _modules_naming(name, callee, home):
        for node, scope in module.nodes_on(module.lines_holding(name)):
            if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
                for decorator in node.decorator_list:
                    if last_name(decorator) == name and _may_name(decorator, scope, callee, depth):
                        yield CallSite(Expression(decorator, scope), scope.children[node])
            elif isinstance(node, ast.Call) and last_name(node.func) == name:
                is_decorator = module.lines[node.lineno - 1].lstrip().startswith(f"@{name}")
                if not is_decorator and _may_name(node, scope, callee, depth):
                    yield CallSite(Expression(node, scope))
            elif isinstance(node, ast.Assign) and not depth and _is_alias(node, name):
                yield from _sites(callee, last_name(node.targets[0]), module, 1)


def _modules_naming(name: str, callee: Definition, home: Module) -> list[Module]:
    if isinstance(callee.parent, Function) or home.is_test:
        return [home]
    paths = home.view.find(rf"{name}\b")[:MAX_CALLING_FILES]
    others = [path for path in paths if path != home.path and not home.view.is_test(path)]
    return [home, *map(home.view.load, others)]


def _may_name(node: ast.expr, scope: Scope, callee: Definition, depth: int) -> bool:
    symbol = scope.resolve(getattr(node, "func", node))
    is_method_call = symbol is None and isinstance(callee.parent, Class)
    return symbol is callee or is_method_call or depth > 0


def _is_alias(statement: ast.Assign, name: str) -> bool:
    """Tell whether a statement gives `name` another name, as `short = partial(name, ...)` does."""
    value = statement.value
    if isinstance(value, ast.Call) and last_name(value) == "partial" and value.args:
        value = value.args[0]
    is_plain = isinstance(statement.targets[0], ast.Name) and not isinstance(value, ast.Call)
    return is_plain and last_name(value) == name


def applied_to(call: Expression) -> Iterator[Expression]:
    """Yield the `function` of `call(...)(function)`, which is a decorator applied by hand."""
    for node, _ in call.scope.module.nodes_on([call.node.lineno]):
        if isinstance(node, ast.Call) and node.func is call.node and node.args:
            yield Expression(node.args[0], call.scope)


def bind(callee: Definition, call: Expression) -> Arguments:
    """Return what a call gives each parameter of a function, or each field of a class."""
    if not isinstance(call.node, ast.Call):
        return {}
    parameters, defaults = _parameters(callee)
    bound = dict(defaults)
    for node, value in zip(parameters.values(), call.node.args, strict=False):
        if isinstance(value, ast.Starred):
            break
        bound[node] = Expression(value, call.scope)
    for given in call.node.keywords:
        if given.arg in parameters:
            bound[parameters[given.arg]] = Expression(given.value, call.scope)
    return bound


def _parameters(callee: Definition) -> tuple[dict[str, ast.AST], Arguments]:
    function = callee.member("__init__") if isinstance(callee, Class) else callee
    if isinstance(function, Function):
        arguments = function.node.args
        nodes = all_parameters(arguments)
        if function.owner and not function.is_decorated("staticmethod"):
            del nodes[:1]
        positional = [*arguments.posonlyargs, *arguments.args]
        pairs = [
            *zip(reversed(positional), reversed(arguments.defaults), strict=False),
            *zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True),
        ]
        defaults: Arguments = {node: Expression(v, function.parent) for node, v in pairs if v}
        return {node.arg: node for node in nodes}, defaults
    assert isinstance(callee, Class)
    bases = callee.project_lineage[::-1]
    fields = (each for base in bases for each in base.node.body if isinstance(each, ast.AnnAssign))
    return {last_name(field.target): field for field in fields}, {}
