"""The rules, one a module."""

from __future__ import annotations

import os
from functools import cache
from importlib import import_module

from toolpen_lint.rules.rule import REGISTERED, Rule


@cache
def all_rules() -> dict[str, type[Rule]]:
    """Give every rule by its name, in the order of their codes."""
    for file in os.listdir(__path__[0]):
        if file.endswith(".py") and not file.startswith("_"):
            import_module(f"{__name__}.{file.removesuffix('.py')}")
    return dict(sorted(REGISTERED.items(), key=lambda item: item[1].code))
