"""What a server needs before any of its tools runs."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

from toolpen.adoption.recovery import Target
from toolpen_lint.analysis.footprint import Footprint, footprint_of
from toolpen_lint.engine.linting import as_overlay
from toolpen_lint.files.disk import Disk
from toolpen_lint.project.project import Projects
from toolpen_lint.project.scopes import Function
from toolpen_lint.tools.definition import ToolDefinition
from toolpen_lint.tools.frameworks import mcp


def start_up_footprint(
    root: Path, main: Target, sources: Mapping[Path, str] = {}
) -> Footprint | None:
    """Return the needs of a main function, worked out as if it were a tool. None if it is none."""
    projects = Projects(Disk(as_overlay(sources, str(root))), [str(root)])
    function = projects.load(str(main.file)).lookup(main.name)
    if not isinstance(function, Function):
        return None
    return footprint_of(ToolDefinition(mcp.SDK, function, function, {}))
