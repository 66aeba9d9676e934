"""Comparing what the linter read with what the import gave.

Where they differ, the linter has judged something other than what will run.
"""

from __future__ import annotations

import ast
import os
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from toolpen.testing.packs import FoundTool, PackUnderTest
from toolpen_sdk.access.grants import GRANT_NAMES, Grants
from toolpen_sdk.signature.docstrings import read_docstring

if TYPE_CHECKING:
    from toolpen_lint.tools.definition import ToolDefinition


# The other frameworks rewrite names, parameters and descriptions by rules of their own.
_CHECKED_FRAMEWORKS = ("toolpen", "smolagents")

_real_path = cache(os.path.realpath)


def read_definitions(pack: PackUnderTest) -> list[ToolDefinition]:
    from toolpen_lint.engine.inventory import find_tools

    return find_tools(pack.config.python_files())


def disagreement(
    pack: PackUnderTest, found: FoundTool, definitions: list[ToolDefinition]
) -> str | None:
    path, line = found.location
    place = f"{pack.shown(path)}:{line}"
    # Classes may share one `forward`, and a decorator may hide it, so the name counts too.
    ranks = {read: (read.known_name == found.tool.name, _runs(read, found)) for read in definitions}
    read = max(ranks, key=ranks.__getitem__, default=None)
    if read is None or not any(ranks[read]):
        return (
            f"{place}: importing the pack gives the tool `{found.name}`, but the linter sees none "
            "there, and so checks "
            "nothing of it. Define it with `@tool` or as a subclass of `Tool`."
        )
    if read.framework not in _CHECKED_FRAMEWORKS:
        return None
    lines = [
        f"{place}: the linter read {what} as {written!r}, "
        f"but importing `{found.name}` gives {imported!r}."
        for what, written, imported in _pairs(read, found)
        if written != imported
    ]
    if not lines:
        return None
    return "\n".join([*lines, "Write it in the tool's definition, and do not change it later."])


def never_imported(pack: PackUnderTest, definitions: list[ToolDefinition]) -> str | None:
    """Name the top-level function tools that the linter sees, but that the image would lack."""
    lost = [
        f"{pack.shown(read.module.path)}:{read.place.line}: "
        f"the linter sees the tool `{read.name}`, "
        "but importing the pack does not give it. Is it under a condition, deleted or replaced?"
        for read in definitions
        if pack.config.offers(read.name, read.module.path)
        and read.framework in _CHECKED_FRAMEWORKS
        and not read.is_class
        and read.definition.parent is read.module
        and read.definition.node.decorator_list
        and Path(read.module.path).stem != "__main__"
        and not any(
            _runs(read, found) or read.name == found.tool.name for found in pack.tools.values()
        )
    ]
    return "\n".join(lost) or None


def _runs(read: ToolDefinition, found: FoundTool) -> bool:
    path, line = found.location
    if not read.function:
        return False
    node = read.function.node
    lines = (node.lineno, *(decorator.lineno for decorator in node.decorator_list))
    return line in lines and _real_path(read.function.module.path) == _real_path(path)


def _pairs(read: ToolDefinition, found: FoundTool) -> Iterator[tuple[str, object, object]]:
    """Yield each thing that the linter can be sure of, as it was read and as it was imported."""
    from toolpen_lint.project.constants import UNKNOWN

    if read.known_name:
        yield "the name", read.known_name, found.tool.name
    if read.function and not any(parameter.is_variadic for parameter in read.parameters):
        written = sorted(parameter.name for parameter in read.parameters)
        yield "the parameters", written, sorted(found.spec.input_schema.get("properties", ()))
    opening = _opening(read)
    if opening:
        description = " ".join(found.spec.description.split())
        yield "the start of the description", opening, description[: len(opening)]
    values = {grant: read.option(grant) for grant in GRANT_NAMES if read.option(grant) is not None}
    if not found.is_foreign and not any(value is UNKNOWN for value in values.values()):
        declared, imported = Grants(**values).to_json(), found.tool.spec.grants.to_json()
        yield from (
            (f"`{grant}`", declared.get(grant), imported.get(grant)) for grant in GRANT_NAMES
        )


def _opening(read: ToolDefinition) -> str:
    written = read.option("description")
    if written is None and not read.is_class:
        written = read_docstring(ast.get_docstring(read.definition.node) or "").summary
    if not isinstance(written, str):
        return ""
    first_line = written.strip().partition("\n")[0]
    return " ".join(first_line.split())[:40]
