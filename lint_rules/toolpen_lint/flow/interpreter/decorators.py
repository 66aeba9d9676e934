"""Crediting the checks that a project's own decorators make before a tool runs."""

from __future__ import annotations

import ast

from toolpen_lint.flow.domain.effects import Kind, Summary
from toolpen_lint.flow.domain.operations import union
from toolpen_lint.flow.domain.values import Container, Library, Value
from toolpen_lint.flow.library.callbacks import WRAPPED
from toolpen_lint.flow.state.frame import Arguments, Call, Frame
from toolpen_lint.project.scopes import Expression, Function
from toolpen_lint.tools.hosts import registrar_of
from toolpen_lint.tools.parameters import signature

_MAX_LINES = 80  # A longer decorator is one for logins or retries, and slow to follow.


def own_decorators(function: Function) -> list[ast.expr]:
    """Return the project's decorators that a call passes through, outermost first."""
    scope = function.parent
    found: list[ast.expr] = []
    for node in function.node.decorator_list:
        if registrar_of(node, scope):
            found.clear()  # The framework was given the function without those above.
        elif _may_check(scope.resolve(getattr(node, "func", node))):
            found.append(node)
    return found


def _may_check(decorator: object) -> bool:
    return isinstance(decorator, Function) and decorator.text.count("\n") < _MAX_LINES


def as_passed_on(frame: Frame, function: Function, arguments: Arguments) -> Arguments:
    """Return a tool's arguments as its decorators hand them to it.

    One that cannot be followed through a wrapper is taken to pass unchanged.
    """
    offset = int(function.owner is not None and not function.is_decorated("staticmethod"))
    by_position = {index: each.name for index, each in enumerate(signature(function), offset)}
    for node in own_decorators(function):
        passed: dict[str | int, list[Value]] = {}
        for call in _calls_by(frame, Expression(node, function.parent), arguments):
            for key, value in call.entries.items():
                name = by_position.get(key, key) if isinstance(key, int) else key
                if name in arguments and value.tainted:
                    passed.setdefault(name, []).append(value)
        arguments = arguments | {name: union(values) for name, values in passed.items()}
    return arguments


def _calls_by(frame: Frame, decorator: Expression, arguments: Arguments) -> list[Container]:
    """Return the arguments of each call that a decorator's wrapper makes of its function."""
    node, scope = decorator
    aside = Frame(frame.interpreter, scope, scope, Summary(scope), {})
    aside.is_tool = True
    call = Call(aside, node, {})
    wrapper = call.invoke(frame.interpreter.evaluate(aside, node), {0: Library(WRAPPED)})
    call.invoke(wrapper, arguments)
    effects = aside.summary.effects.values()
    given = (effect.value for effect in effects if effect.kind is Kind.WRAPPED_CALL)
    return [value for value in given if type(value) is Container]
