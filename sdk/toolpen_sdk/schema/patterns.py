"""Matching a schema's regular expressions, in bounded time where the schema is not trusted."""

from __future__ import annotations

import functools
import math
import re
from collections.abc import Callable

MAX_PATTERN_SIZE = 1_000_000
MAX_MATCH_COST = 100_000_000

_REPEAT = re.compile(r"\{(?:\d*,)?(\d{1,9}),?\}")


def match_cost(pattern: str, text: str) -> int:
    """Return an upper bound on the work of a linear-time engine, give or take a constant."""
    return _size(pattern) * (len(text) + 1)


@functools.lru_cache(maxsize=256)
def _size(pattern: str) -> int:
    repeats = [max(1, int(count)) for count in _REPEAT.findall(pattern[:10_000])]
    return len(pattern) * math.prod(repeats) if len(pattern) <= 10_000 else MAX_PATTERN_SIZE + 1


def matches(pattern: str, text: str, *, is_trusted: bool) -> bool | None:
    """Tell whether the pattern is found in the text, or return None if that cannot be known.

    Python's engine can run for ever, so a pattern that is not trusted goes only to pydantic's,
    which takes linear time but has no look-around.
    """
    search = _backtracking(pattern) if is_trusted else None
    is_cheap = _size(pattern) <= MAX_PATTERN_SIZE and match_cost(pattern, text) <= MAX_MATCH_COST
    if search is None and (is_trusted or is_cheap):
        search = _linear(pattern)
    return None if search is None else bool(search(text))


def _backtracking(pattern: str) -> Callable[[str], object] | None:
    try:
        return re.compile(pattern).search
    except (re.error, OverflowError):  # It may be sound all the same, as `\p{Letter}` is.
        return None


@functools.lru_cache(maxsize=64)
def _linear(pattern: str) -> Callable[[str], object] | None:
    from pydantic_core import SchemaError, SchemaValidator

    try:
        return SchemaValidator({"type": "str", "pattern": pattern}).isinstance_python
    except SchemaError:
        return None
