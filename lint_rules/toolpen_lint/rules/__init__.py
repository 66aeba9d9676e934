"""The built-in rules, one a module."""

from __future__ import annotations

import os
from functools import cache
from importlib import import_module

from toolpen_lint.rules.rule import Rule, rules_in


@cache
def all_rules() -> dict[str, type[Rule]]:
    """Return every built-in rule by its name, in the order of their codes."""
    found: list[type[Rule]] = []
    for file in os.listdir(__path__[0]):
        if file.endswith(".py") and not file.startswith("_"):
            found += rules_in(vars(import_module(f"{__name__}.{file.removesuffix('.py')}")))
    return {rule.name: rule for rule in sorted(found, key=lambda rule: rule.code)}
