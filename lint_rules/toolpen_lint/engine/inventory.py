"""The tools under some paths, as objects that can be asked about their code."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from typing import Any

from toolpen_lint.engine.linting import as_overlay
from toolpen_lint.files.disk import Disk
from toolpen_lint.files.walk import walk
from toolpen_lint.project.project import Projects
from toolpen_lint.tools.definition import ToolDefinition
from toolpen_lint.tools.finder import tools_in


def find_tools(
    paths: Iterable[str | os.PathLike[str]], *, sources: Mapping[Any, str] | None = None
) -> list[ToolDefinition]:
    """Return the tools that `lint` would find. `sources` replaces the text of some files."""
    disk = Disk(as_overlay(sources or {}, os.getcwd()))
    tops = [os.path.abspath(path) for path in paths]
    projects = Projects(disk, tops)
    files: list[str] = []
    for top in tops:
        files += walk(top, disk, projects.excluded_in) if os.path.isdir(top) else [top]
    return [tool for path in dict.fromkeys(files) for tool in tools_in(projects.load(path))]
