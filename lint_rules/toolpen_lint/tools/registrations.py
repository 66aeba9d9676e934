"""Recognising what makes a tool of a function: a decorator, a call, or a list of tools."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from toolpen_lint.project.scopes import (
    Class,
    Expression,
    External,
    Function,
    Module,
    Scope,
    Variable,
    last_name,
)
from toolpen_lint.tools.frameworks import DIALECTS
from toolpen_lint.tools.frameworks.dialect import Dialect
from toolpen_lint.tools.hosts import host_of, instance_class, library_name
from toolpen_lint.tools.parameters import keyword

_REGISTERING_LINE = re.compile(r"ool(?:(?:\.from_function|set|Node|_plain)?\(|s ?=)")
_FUNCTION_KEYWORDS = ("func", "fn", "function", "coroutine", "tool_function", "name_or_callable")
_HOST_METHODS = frozenset(method for dialect in DIALECTS for method in dialect.host_methods)
_MAKER_WORDS = frozenset(
    maker.rpartition(".")[2] for dialect in DIALECTS for maker in dialect.makers
)
_MAX_DEPTH = 8


class Registrar(NamedTuple):
    """Something that makes a tool of the function that it is given."""

    dialect: Dialect
    options: Mapping[str, Expression] = {}
    registry: object = None

    def given(self, call: ast.Call, scope: Scope, positional: list[ast.expr]) -> Registrar:
        """Add the arguments of a call. The first `positional` one is the tool's name."""
        options = {
            **self.options,
            **({"name": Expression(positional[0], scope)} if positional else {}),
        }
        for argument in call.keywords:
            if argument.arg is None:  # `**options` may hold anything.
                options = {"description": Expression(argument.value, scope), **options}
            else:
                options[self.dialect.option_names.get(argument.arg, argument.arg)] = Expression(
                    argument.value, scope
                )
        return self._replace(options=options)


class Registration(NamedTuple):
    target: Function | Variable
    """A variable is a parameter of a function that registers whatever it is given."""
    registrar: Registrar
    call: Expression


def registrar_of(node: ast.expr, scope: Scope, depth: int = 0) -> Registrar | None:
    if depth > _MAX_DEPTH:
        return None
    node, scope = scope.follow(node)
    if isinstance(node, ast.Call):
        is_partial = bool(node.args) and last_name(node.func) == "partial"
        inner = registrar_of(node.args[0] if is_partial else node.func, scope, depth + 1)
        return inner and inner.given(node, scope, node.args[is_partial:])
    symbol = scope.resolve(node)
    name = library_name(symbol) or ""
    if name and (
        dialect := next((each for each in DIALECTS if each.has_name(name, each.makers)), None)
    ):
        return Registrar(dialect)
    if isinstance(symbol, Function):
        return _own_decorator(symbol)
    if (
        isinstance(node, ast.Attribute)
        and node.attr in _HOST_METHODS
        and (host := host_of(node, scope))
    ):
        return Registrar(host.dialect, registry=host.identity)
    return None


def _own_decorator(function: Function) -> Registrar | None:
    """Recognise the project's own decorator: one that registers its parameter, or a `wraps` of it."""
    for target, registrar, _ in registrations(function.module):
        if isinstance(target, Variable) and function in (target.scope, target.scope.parent):
            # What it passes on from its own parameters is given where it is used, or not at all.
            options = {
                key: value for key, value in registrar.options.items() if not _is_parameter(*value)
            }
            return registrar._replace(options=options)
    return None


def _is_parameter(node: ast.expr, scope: Scope) -> bool:
    symbol = scope.resolve(node)
    return isinstance(symbol, Variable) and isinstance(symbol.node, ast.arg)


def registrations(module: Module) -> list[Registration]:
    """Return the functions that a module makes tools of by a call."""
    if registrations not in module.memo:
        module.memo[registrations] = []  # What a decorator that leads back here sees.
        module.memo[registrations] = [
            found for call, scope in _calls(module) for found in _registered(call, scope)
        ]
    known: list[Registration] = module.memo[registrations]
    return known


def _calls(module: Module) -> Iterator[tuple[ast.Call, Scope]]:
    lines = module.lines_matching(_REGISTERING_LINE)
    lines = [
        n
        for n in lines
        if not module.lines[n - 1].lstrip().startswith(("@", "class ", "def ", "async def "))
    ]
    yield from (
        (node, scope) for node, scope in module.nodes_on(lines) if isinstance(node, ast.Call)
    )
    aliases = [
        name
        for name, (first, *_) in module.bindings.items()
        if first.alias and first.alias.name in _MAKER_WORDS
    ]
    yield from module.calls(
        "add_function", "create_agent", "create_react_agent", *set(aliases) - _MAKER_WORDS
    )


def _registered(call: ast.Call, scope: Scope) -> Iterator[Registration]:
    if not call.args and not call.keywords:
        return
    name = library_name(scope.resolve(call.func)) or ""
    if name and (
        dialect := next((each for each in DIALECTS if each.has_name(name, each.list_takers)), None)
    ):
        for listed in filter(None, [keyword(call, "tools"), *call.args[:2]]):
            for node, home in listed_items(listed, scope):
                if isinstance(function := _function(node, home), Function):
                    yield Registration(
                        function, Registrar(dialect, registry=call), Expression(call, scope)
                    )
        return
    for node in filter(
        None, [*call.args[:2], *(keyword(call, word) for word in _FUNCTION_KEYWORDS)]
    ):
        if (targets := list(_targets(node, scope))) and (
            registrar := registrar_of(call.func, scope)
        ):
            registrar = registrar.given(
                call, scope, [other for other in call.args if other is not node]
            )
            yield from (
                Registration(target, registrar, Expression(call, scope)) for target in targets
            )
            return


def listed_items(node: ast.expr, scope: Scope, depth: int = 0) -> Iterator[Expression]:
    """Yield the items of a list, through variables, `*` and `+`."""
    node, scope = scope.follow(node)
    if depth > _MAX_DEPTH:
        return
    if isinstance(node, ast.BinOp):
        yield from (
            item
            for side in (node.left, node.right)
            for item in listed_items(side, scope, depth + 1)
        )
    for item in node.elts if isinstance(node, ast.List | ast.Tuple | ast.Set) else ():
        if isinstance(item, ast.Starred):
            yield from listed_items(item.value, scope, depth + 1)
        else:
            yield Expression(item, scope)


def _targets(node: ast.expr, scope: Scope) -> Iterator[Function | Variable]:
    symbol = _function(node, scope) or scope.resolve(node)
    if isinstance(symbol, Function):
        wraps = [
            d
            for d in symbol.node.decorator_list
            if isinstance(d, ast.Call) and last_name(d) == "wraps" and d.args
        ]
        wrapped = symbol.parent.resolve(wraps[0].args[0]) if wraps else symbol
        if isinstance(wrapped, Function | Variable):
            yield wrapped
    elif looped := _looped_over(node, symbol, scope):
        functions = (_function(*item) for item in listed_items(*looped))
        yield from filter(None, functions)
    elif isinstance(symbol, Variable) and isinstance(symbol.node, ast.arg):
        yield symbol


def _looped_over(node: ast.expr, symbol: object, scope: Scope) -> Expression | None:
    """Return the list whose items a name takes in turn, in a loop or a comprehension."""
    if isinstance(symbol, Variable) and isinstance(symbol.node, ast.For):
        return Expression(symbol.node.iter, symbol.scope)
    if symbol is None and isinstance(node, ast.Name):
        for holder, _ in scope.module.nodes_on([node.lineno]):
            if (
                isinstance(holder, ast.comprehension)
                and getattr(holder.target, "id", None) == node.id
            ):
                return Expression(holder.iter, scope)
    return None


def _function(node: ast.expr, scope: Scope) -> Function | None:
    symbol = scope.resolve(node)
    if symbol is None and isinstance(node, ast.Attribute):
        owner: Class | External | None = instance_class(node.value, scope)
        symbol = owner.member(node.attr) if isinstance(owner, Class) else None
    return symbol if isinstance(symbol, Function) else None
