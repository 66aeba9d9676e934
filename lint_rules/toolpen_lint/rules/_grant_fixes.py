"""Fixes that write a grant: into the decorator, into the class, or into pyproject.toml."""

from __future__ import annotations

import os
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar

from toolpen_lint.analysis.granted import granted, in_pack, pack_tools, written_grants
from toolpen_lint.analysis.places import locate
from toolpen_lint.files.findings import Finding, Fix
from toolpen_lint.fixes.edits import CodeEdit, SettingsEdit
from toolpen_lint.fixes.grant_syntax import add_to_class, add_to_decorator
from toolpen_lint.flow.domain.effects import Effect
from toolpen_lint.project.constants import constant
from toolpen_lint.rules.rule import Rule
from toolpen_lint.tools.definition import ToolDefinition
from toolpen_sdk.errors import GrantError
from toolpen_sdk.grants import Grants

if TYPE_CHECKING:
    from tomlkit import TOMLDocument


class UndeclaredRule(Rule):
    """A rule that reports what a tool needs of some grants, and does not have."""

    grants: ClassVar[tuple[str, ...]]

    def check(self, tool: ToolDefinition) -> Iterator[Finding]:
        if (grants := granted(tool, *self.grants)) is not None:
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
            where = ""
            if tool.framework != "toolpen":
                key = settings_key(tool)
                table = f'"{key}"' if ":" in key else key
                where = f" under [tool.toolpen.tools.{table}] in pyproject.toml"
            advice = advice or f"declare `{name}={spelled}`{where}"
            fix = grant_fix(tool, needed, f"Declare {name} {spelled}", safe=name == "imports")
        return self.finding(place, f"`{tool.name}` {message}", help=advice, related=way, fix=fix)


def settings_key(tool: ToolDefinition) -> str:
    """Return the key of a tool's table in pyproject.toml. Namesakes each have their own."""
    view = tool.module.view
    if view.pack is None:
        return tool.name
    own_key = view.pack.tool_key(tool.name, tool.module.path)
    others = (other for other in view.shared(pack_tools) if other.module is not tool.module)
    if own_key in view.pack.tools or any(other.name == tool.name for other in others):
        return own_key
    return tool.name


def grant_fix(tool: ToolDefinition, needed: Grants, title: str, *, safe: bool) -> Fix | None:
    """Return the fix that adds grants to a tool, if there is a place to write them."""
    decorators = tool.definition.node.decorator_list
    if tool.framework == "toolpen" and tool.is_class:
        # An attribute of its own replaces what the class inherits, so it has to repeat that.
        written = written_grants(tool).items()
        inherited = {
            name: constant(*given) for name, given in written if given.scope is not tool.definition
        }
        kept = Grants(**{name: value for name, value in inherited.items() if getattr(needed, name)})
        return Fix(
            title, safe, (CodeEdit(tool.definition, partial(_in_code, None, needed | kept)),)
        )
    if tool.framework == "toolpen" and tool.registration and tool.registration.node in decorators:
        change = partial(_in_code, decorators.index(tool.registration.node), needed)
        return Fix(title, safe, (CodeEdit(tool.definition, change),))
    if in_pack(tool) and tool.known_name:
        path = os.path.join(tool.module.view.root, "pyproject.toml")
        return Fix(
            title, safe, (SettingsEdit(path, partial(_in_settings, settings_key(tool), needed)),)
        )
    return None


def _in_code(decorator: int | None, needed: Grants, node: Any) -> Any:

    if decorator is None:
        return add_to_class(node, needed)
    return add_to_decorator(node, decorator, needed)


def _in_settings(tool: str, needed: Grants, document: TOMLDocument) -> None:
    import tomlkit

    def child(parent: Any, key: str, *, is_bare: bool) -> Any:
        if key not in parent:
            is_inline = isinstance(parent, tomlkit.items.InlineTable)
            parent[key] = (
                tomlkit.inline_table() if is_inline else tomlkit.table(is_super_table=is_bare)
            )
        return parent[key]

    # Each step starts from the document, as tomlkit copies a table that is written in pieces.
    def table() -> Any:
        toolpen = child(child(document, "tool", is_bare=True), "toolpen", is_bare=True)
        return child(child(toolpen, "tools", is_bare=True), tool, is_bare=False)

    for name, values in needed.to_json().items():
        if values and name not in table():
            table()[name] = tomlkit.inline_table() if name == "files" else tomlkit.array()
        for value in values:
            present = table()[name]
            if isinstance(values, dict):
                present[value] = "rw" if present.get(value) == "rw" else values[value]
            elif value not in present:
                present.append(value)
