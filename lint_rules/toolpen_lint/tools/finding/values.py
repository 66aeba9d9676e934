"""What a trace finds, and what it knows of the way there."""

from __future__ import annotations

import ast
from typing import NamedTuple

from toolpen_lint.project.call_sites import Arguments
from toolpen_lint.project.scopes import Class, Expression, External, Scope


class Context(NamedTuple):
    """What is known of the calls that a trace has come through."""

    arguments: Arguments = {}
    decorator: Expression | None = None
    """The project's own decorator that handed the value over."""
    is_wrapped: bool = False
    """Whether code that may change a function's signature lies on the way."""

    def with_arguments(self, arguments: Arguments) -> Context:
        return self._replace(arguments=self.arguments | arguments)


NO_CALLS = Context()


class Value(NamedTuple):
    """A definition, a library's object, or an expression that cannot be traced any further."""

    what: Scope | External | Expression
    context: Context = NO_CALLS


def made_class(value: Value) -> Class | None:
    """Return the project's class that a value is, or is made from."""
    what = value.what
    match what:
        case Expression(ast.Call(callee), scope):
            kind = scope.resolve(callee)
            return kind if isinstance(kind, Class) else None
    return what if isinstance(what, Class) else None
