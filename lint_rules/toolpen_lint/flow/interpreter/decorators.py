"""Crediting the checks that a project's own decorators make before a tool runs."""

from __future__ import annotations

import ast

from toolpen_lint.flow.domain.containers import as_container
from toolpen_lint.flow.domain.effects import Summary
from toolpen_lint.flow.domain.values import UNKNOWN, Container, Library
from toolpen_lint.flow.library.callbacks import WRAPPED
from toolpen_lint.flow.state.frame import Arguments, Call, Frame
from toolpen_lint.project.scopes import Function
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

    Each decorator wraps a stand-in that returns its arguments. One that cannot be followed through
    the wrapper is taken to pass unchanged.
    """
    scope = function.parent
    aside = Frame(frame.interpreter, scope, scope, Summary(scope), {})
    names = [parameter.name for parameter in signature(function)]
    offset = int(function.owner is not None and not function.is_decorated("staticmethod"))
    for node in own_decorators(function):
        call = Call(aside, node, {})
        wrapper = call.invoke(frame.interpreter.evaluate(aside, node), {0: Library(WRAPPED)})
        result = as_container(call.invoke(wrapper, arguments)) or Container({})
        passed = as_container(result.entries.get(WRAPPED, UNKNOWN)) or Container({})
        by_position = dict(enumerate(names, offset))
        for key, value in passed.entries.items():
            name = by_position.get(key) if isinstance(key, int) else key
            if name in arguments and value.tainted:
                arguments = {**arguments, name: value}
    return arguments
