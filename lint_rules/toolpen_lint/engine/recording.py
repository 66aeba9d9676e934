"""Recording today's findings in a baseline."""

from __future__ import annotations

import os

from toolpen_lint.engine.linting import answer
from toolpen_lint.engine.request import Request
from toolpen_lint.engine.run import Run
from toolpen_lint.files.baseline import FILE_NAME, nearest_baseline, write_baseline
from toolpen_lint.files.disk import Disk


def record_baseline(request: Request, named: str | None, *, cache: bool) -> tuple[str, int]:
    """Write the `named` baseline, or the nearest. Return its path, and how many were recorded."""
    top = os.path.commonpath([request.cwd, *request.paths])
    if top != request.cwd:
        folders = [path if os.path.isdir(path) else os.path.dirname(path) for path in request.paths]
        top = os.path.commonpath(folders)
    path = os.path.abspath(named or nearest_baseline(top, Disk()) or os.path.join(top, FILE_NAME))
    request = request._replace(baseline=False, callers=False)
    findings = answer(request, cache=cache).findings
    write_baseline(path, findings, set(Run(request, Disk()).files()), request.cwd)
    return path, len(findings)
