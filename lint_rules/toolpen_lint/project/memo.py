"""Results that are kept with a scope or a tool, and so are dropped with its syntax tree."""

from __future__ import annotations

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

_Function = TypeVar("_Function", bound=Callable[..., object])


def memoized(function: _Function) -> _Function:
    """Cache a function in its first argument's `memo`. The others are positional and hashable."""

    @wraps(function)
    def remembering(owner: Any, *others: Any) -> Any:
        key = (function, *others) if others else function
        if key not in owner.memo:
            owner.memo[key] = function(owner, *others)
        return owner.memo[key]

    return cast(_Function, remembering)
