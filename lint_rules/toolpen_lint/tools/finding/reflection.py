"""The objects, classes and members that code reaches without naming them."""

from __future__ import annotations

import re
from collections.abc import Iterator

from toolpen_lint.project.call_sites import call_sites
from toolpen_lint.project.project import View
from toolpen_lint.project.scopes import Class, Expression, Module, Variable
from toolpen_lint.tools.instances import initial_values


def tool_objects(field: str, module: Module) -> Iterator[Expression]:
    """Yield each call that makes an object with this field, if its class is named like a tool."""
    if module.is_test:
        return
    for path in module.view.shared(_tool_files_by_field, lasting=True).get(field, ()):
        for kind in module.view.load(path).children.values():
            if not isinstance(kind, Class) or "Tool" not in kind.node.name:
                continue
            if isinstance(kind.member(field), Variable) or initial_values(kind, field):
                yield from (site.call for site in call_sites(kind))


def _tool_files_by_field(view: View) -> dict[str, list[str]]:
    """Return, for each name that may be a field, the files that have it and a tool's class."""
    found: dict[str, list[str]] = {}
    for path in view.find(r"class \w*Tool"):
        if not view.is_test(path):
            for name in set(re.findall(r"\b(\w++) ?[:=]", view.read_code(path))):
                found.setdefault(name, []).append(path)
    return found
