"""Results that are kept with a scope, and so are dropped with its syntax tree."""

from __future__ import annotations

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

from toolpen_lint.project.scopes import Scope

_Function = TypeVar("_Function", bound=Callable[..., object])


def memoized(function: _Function) -> _Function:
    """Cache a function whose first argument is a scope. Its others are positional and hashable."""

    @wraps(function)
    def remembering(scope: Scope, *others: Any) -> Any:
        key = (function, *others) if others else function
        if key not in scope.memo:
            scope.memo[key] = function(scope, *others)
        return scope.memo[key]

    return cast(_Function, remembering)
