"""Fixes that write a grant: into the decorator, into the class, or into pyproject.toml."""

from __future__ import annotations

import ast
import os
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, ClassVar

from toolpen_lint.analysis.granted import (
    granted,
    in_pack,
    pack_tools,
    settings_of,
    tool_key,
    written_grants,
)
from toolpen_lint.analysis.places import locate
from toolpen_lint.files.findings import Finding, Fix, Place
from toolpen_lint.fixes import grant_settings, grant_syntax
from toolpen_lint.fixes.edits import CodeEdit, SettingsEdit
from toolpen_lint.flow.domain.effects import Effect
from toolpen_lint.project.constants import constant
from toolpen_lint.project.project import View
from toolpen_lint.rules.rule import Rule
from toolpen_lint.tools.definition import ToolDefinition
from toolpen_sdk.access.grants import Grants
from toolpen_sdk.errors import GrantError


class UndeclaredRule(Rule):
    """A rule that reports what a tool needs of some grants, and does not have."""

    grants: ClassVar[tuple[str, ...]]

    def check(self, tool: ToolDefinition) -> Iterator[Finding]:
        grants = granted(tool, *self.grants)
        if grants is not None:
            yield from self.missing(tool, grants)

    def missing(self, tool: ToolDefinition, grants: Grants) -> Iterator[Finding]:
        raise NotImplementedError

    def lack(
        self, tool: ToolDefinition, effect: Effect, message: str, advice: str = "", **wanted: Any
    ) -> Finding:
        """Report an effect that is not granted, with a fix if the `wanted` grant is given."""
        place, way = locate(effect, self.module, "here")
        fix = None
        try:
            needed = Grants(**wanted)
        except GrantError as error:
            needed, advice = Grants(), f"no grant can allow it: {error}"
        if needed:
            name, value = next((name, value) for name, value in needed.to_json().items() if value)
            spelled = str(value).replace("'", '"')
            advice = advice or f"declare `{name}={spelled}`{_where(tool)}"
            fix = _grant_fix(tool, needed, f"Declare {name} {spelled}", safe=name == "imports")
        return self.finding(place, f"`{tool.name}` {message}", help=advice, related=way, fix=fix)


def grant_place(tool: ToolDefinition, grant: str, entry: str) -> Place:
    """Return where a tool's own file states an entry of a grant, or else the tool's place."""
    written = written_grants(tool).get(grant)
    if written and written.scope.module is tool.module:
        for node in ast.walk(written.node):
            if getattr(node, "value", None) == entry:
                return tool.module.place(node)
    return tool.place


def sealing_fix(tool: ToolDefinition, name: str, places: object) -> Fix | None:
    """Return the fix that seals a secret, if it is declared once and for this tool alone."""
    title = f"Seal {name}"
    written = written_grants(tool).get("secrets")
    if name in settings_of(tool).grants.secrets:
        change = partial(grant_settings.seal, name, places)
        return None if written else _settings_fix(tool, title, False, change)
    if written is None or not isinstance(written.node, ast.List | ast.Tuple | ast.Set | ast.Dict):
        return None
    entries = written.node.keys if isinstance(written.node, ast.Dict) else written.node.elts
    is_inherited = tool.is_class and written.scope is not tool.definition
    if is_inherited or not all(isinstance(entry, ast.Constant) for entry in entries):
        return None
    if not tool.is_class and not tool.is_decorated:
        return None
    return Fix(title, False, (CodeEdit(tool.definition, partial(grant_syntax.seal, name, places)),))


def _where(tool: ToolDefinition) -> str:
    if tool.framework == "toolpen":
        return ""
    key = _settings_key(tool)
    table = f'"{key}"' if ":" in key else key
    return f" under [tool.toolpen.tools.{table}] in pyproject.toml"


def _settings_key(tool: ToolDefinition) -> str:
    """Return the key of a tool's table in pyproject.toml. Namesakes each have their own."""
    view = tool.module.view
    if view.pack is None:
        return tool.name
    own_key = view.pack.tool_key(tool.name, tool.module.path)
    has_namesake = tool.name in view.shared(_repeated_names, lasting=True)
    return own_key if has_namesake or own_key in view.pack.tools else tool.name


def _repeated_names(view: View) -> set[str]:
    counts = Counter(name for _, name in set(map(tool_key, view.shared(pack_tools))))
    return {name for name, count in counts.items() if count > 1}


def _grant_fix(tool: ToolDefinition, needed: Grants, title: str, *, safe: bool) -> Fix | None:
    """Return the fix that adds grants to a tool, if there is a place to write them."""
    decorators = tool.definition.node.decorator_list
    if tool.framework == "toolpen" and tool.is_class:
        # An attribute of its own replaces what the class inherits, so it has to repeat that.
        inherited = {
            name: constant(*given)
            for name, given in written_grants(tool).items()
            if given.scope is not tool.definition and getattr(needed, name)
        }
        change = partial(grant_syntax.add_to_class, grants=needed | Grants(**inherited))
        return Fix(title, safe, (CodeEdit(tool.definition, change),))
    if tool.framework == "toolpen" and tool.registration and tool.registration.node in decorators:
        index = decorators.index(tool.registration.node)
        add = partial(grant_syntax.add_to_decorator, index=index, grants=needed)
        return Fix(title, safe, (CodeEdit(tool.definition, add),))
    return _settings_fix(tool, title, safe, partial(grant_settings.add, needed))


def _settings_fix(
    tool: ToolDefinition, title: str, safe: bool, change: Callable[[str, Any], None]
) -> Fix | None:
    if not in_pack(tool) or not tool.known_name:
        return None
    path = os.path.join(tool.module.view.root, "pyproject.toml")
    return Fix(title, safe, (SettingsEdit(path, partial(change, _settings_key(tool))),))
