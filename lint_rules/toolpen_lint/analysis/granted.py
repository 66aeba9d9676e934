"""The grants that a tool has, and whether any bind it."""

from __future__ import annotations

import os

from toolpen_lint.project.constants import UNKNOWN, constant
from toolpen_lint.project.scopes import Class, Expression
from toolpen_lint.tools.definition import ToolDefinition
from toolpen_sdk.errors import GrantError
from toolpen_sdk.grants import GRANT_NAMES, Grants


def is_bound(tool: ToolDefinition) -> bool:
    """Return whether grants bind a tool."""
    return tool.framework == "toolpen" or in_pack(tool)


def in_pack(tool: ToolDefinition) -> bool:
    """Return whether a tool is one of its project's pack."""
    pack = tool.module.view.pack
    if pack is None or is_test_file(tool.module.path) or (pack.only and tool.name not in pack.only):
        return False
    top = os.path.relpath(os.path.realpath(tool.module.path), pack.source_root).split(os.sep)[0]
    return top.removesuffix(".py") in pack.modules


def is_shipped(tool: ToolDefinition) -> bool:
    """Return whether a tool runs in its pack's cell. A build finds only toolpen's and smolagents' tools by itself."""
    pack = tool.module.view.pack
    if pack is None or not in_pack(tool):
        return False
    is_included = tool.framework == "langchain" and any(
        target.rpartition(":")[2] in (tool.name, tool.definition.node.name)
        for target in pack.include
    )
    return tool.framework in ("toolpen", "smolagents") or is_included


def is_test_file(path: str) -> bool:
    name = os.path.basename(path)
    return name == "conftest.py" or name.startswith("test_") or name.endswith("_test.py")


def written_grants(tool: ToolDefinition) -> dict[str, Expression]:
    """Return the expressions that state a toolpen tool's grants. An instance's attributes are not grants."""
    written = {
        name: tool.options[name]
        for name in GRANT_NAMES
        if name in tool.options and tool.framework == "toolpen"
    }
    return {
        name: given
        for name, given in written.items()
        if not tool.is_class or isinstance(given.scope, Class)
    }


def is_known(value: object) -> bool:
    inner = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return value is not UNKNOWN and all(map(is_known, inner))


def granted(tool: ToolDefinition, *names: str) -> Grants | None:
    """Return what a tool has of some grants. None means that it cannot be judged, or that grants do not bind it."""
    if not is_bound(tool):
        return None
    call = tool.registration.node if tool.registration else None
    if tool.framework == "toolpen" and any(
        keyword.arg is None for keyword in getattr(call, "keywords", ())
    ):
        return None
    values = {
        name: constant(*given) for name, given in written_grants(tool).items() if name in names
    }
    try:
        return Grants(**values) | configured(tool) if is_known(values) else None
    except GrantError:
        return None


def configured(tool: ToolDefinition) -> Grants:
    """Return the grants that pyproject.toml adds to a tool."""
    pack = tool.module.view.pack
    return pack.tools[tool.name].grants if pack and tool.name in pack.tools else Grants()
