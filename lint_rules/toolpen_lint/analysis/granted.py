"""The grants that a tool has, and whether any bind it."""

from __future__ import annotations

import os
from dataclasses import replace

from toolpen_lint.project.constants import UNKNOWN, constant
from toolpen_lint.project.memo import memoized
from toolpen_lint.project.project import View
from toolpen_lint.project.scopes import Class, Expression
from toolpen_lint.tools.definition import ToolDefinition
from toolpen_lint.tools.finder import tools_in
from toolpen_sdk.access.grants import GRANT_NAMES, Grants
from toolpen_sdk.errors import GrantError
from toolpen_sdk.packs.pack_config import ToolSettings


def is_bound(tool: ToolDefinition) -> bool:
    """Return whether grants bind a tool."""
    return tool.framework == "toolpen" or in_pack(tool)


@memoized
def in_pack(tool: ToolDefinition) -> bool:
    """Return whether a tool is one of its project's pack, and so runs confined."""
    pack, path = tool.module.view.pack, tool.module.path
    if pack is None or is_test_file(path):
        return False
    return pack.has_file(path) and pack.offers(tool.name, path)


def pack_tools(view: View) -> list[ToolDefinition]:
    """Return all the tools of a project's pack."""
    if view.pack is None:
        return []
    paths = (path for path in view.find("(?i)tool") if view.pack.has_file(path))
    return [tool for path in paths for tool in tools_in(view.load(path)) if in_pack(tool)]


def tool_key(tool: ToolDefinition) -> tuple[str, str]:
    """Return what identifies a tool even after a large run has freed its syntax tree."""
    return tool.module.path, tool.name


def is_test_file(path: str) -> bool:
    name = os.path.basename(path)
    return name == "conftest.py" or name.startswith("test_") or name.endswith("_test.py")


def written_grants(tool: ToolDefinition) -> dict[str, Expression]:
    """Return the expressions that state a toolpen tool's grants, other than on an instance."""
    if tool.framework != "toolpen":
        return {}
    written = {name: tool.options[name] for name in GRANT_NAMES if name in tool.options}
    if tool.is_class:
        return {name: given for name, given in written.items() if isinstance(given.scope, Class)}
    return written


def is_known(value: object) -> bool:
    """Return whether all of a constant could be worked out."""
    if isinstance(value, dict):
        return all(map(is_known, value.values()))
    if isinstance(value, list):
        return all(map(is_known, value))
    return value is not UNKNOWN


def granted(tool: ToolDefinition, *names: str) -> Grants | None:
    """Return what a tool has of some grants, or None if none bind it or they cannot be read."""
    if not is_bound(tool):
        return None
    keywords = getattr(tool.registration.node, "keywords", ()) if tool.registration else ()
    if tool.framework == "toolpen" and any(keyword.arg is None for keyword in keywords):
        return None
    written = written_grants(tool)
    values = {name: constant(*written[name]) for name in names if name in written}
    if not is_known(values):
        return None
    try:
        return Grants(**values) | settings_of(tool).grants
    except GrantError:
        return None


def settings_of(tool: ToolDefinition) -> ToolSettings:
    """Return a tool's table in pyproject.toml, which is empty if it has none."""
    pack = tool.module.view.pack
    if pack is None:
        return ToolSettings()
    settings = pack.settings_for(tool.name, tool.module.path)
    if pack.server is None:
        return settings
    return replace(settings, grants=settings.grants | pack.server.grants)
