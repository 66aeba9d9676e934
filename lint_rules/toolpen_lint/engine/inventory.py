"""The tools under some paths, as objects that can be asked about their code."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from typing import Any

from toolpen_lint.engine.linting import as_overlay
from toolpen_lint.engine.request import Request
from toolpen_lint.engine.run import Run
from toolpen_lint.files.disk import Disk
from toolpen_lint.tools.definition import ToolDefinition
from toolpen_lint.tools.finder import tools_in


def find_tools(
    paths: Iterable[str | os.PathLike[str]], *, sources: Mapping[Any, str] | None = None
) -> list[ToolDefinition]:
    """Return the tools that `lint` would find. `sources` replaces the text of some files."""
    cwd = os.getcwd()
    request = Request(tuple(map(os.path.abspath, paths)), cwd)
    run = Run(request, Disk(as_overlay(sources or {}, cwd)))
    return [tool for path in run.files() for tool in tools_in(run.projects.load(path))]
