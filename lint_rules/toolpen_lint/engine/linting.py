"""The linter's front door."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from toolpen_lint.files.cache import load_run, store_run
from toolpen_lint.files.disk import Disk
from toolpen_lint.files.findings import Report


class Request(NamedTuple):
    """What to lint, and how. All paths are absolute."""

    paths: tuple[str, ...]
    cwd: str
    select: tuple[str, ...] | None = None
    ignore: tuple[str, ...] = ()
    ignores: bool = True
    """Whether ignore comments and waivers count."""
    baseline: str | bool = True
    """A file; or True for the nearest baseline, if there is one."""
    force_exclude: bool = False


def lint(
    paths: Iterable[str | os.PathLike[str]],
    *,
    cwd: str | os.PathLike[str] | None = None,
    cache: bool = True,
    ignores: bool = True,
    baseline: bool = True,
) -> Report:
    """Lint files and folders. The report's paths are relative to `cwd`, as are any relative `paths`."""
    folder = os.path.abspath(cwd or ".")
    absolute = tuple(os.path.normpath(os.path.join(folder, path)) for path in paths)
    return answer(Request(absolute, folder, ignores=ignores, baseline=baseline), cache=cache)


def answer(
    request: Request, *, cache: bool = True, overlay: Mapping[str, bytes] | None = None
) -> Report:
    """Give the report for a request. `overlay` holds contents that stand in for those on disk."""
    if cache and not overlay and (report := load_run(request, Disk())):
        return report

    from toolpen_lint.engine.run import Run

    disk = Disk(overlay)
    report = Run(request, disk).report(cache=cache)
    if cache and not overlay:
        store_run(request, disk, report)
    return report
