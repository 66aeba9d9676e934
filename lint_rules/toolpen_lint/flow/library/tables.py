"""Writing tables of function models compactly."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar

from toolpen_lint.flow.domain.values import Value
from toolpen_lint.flow.state.frame import Call

T = TypeVar("T")
FunctionModel = Callable[[Call], Value]


def table(*rows: tuple[str, T]) -> dict[str, T]:
    """Make a table from rows of names, separated by spaces, and the entry that they share."""
    return {name: model for names, model in rows for name in expand(names)}


def expand(names: str) -> list[str]:
    """Spell out names that are separated by spaces, in which `a.{b,c}` stands for `a.b a.c`."""
    found = []
    for name in names.split():
        start, brace, rest = name.partition("{")
        choices, _, end = rest.partition("}")
        if not brace:
            found.append(name)
            continue
        for choice in choices.split(","):
            found += expand(start + choice + end)
    return found
