"""The linter's entry points. A run that is answered from the cache imports no rule."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from typing import Any

from toolpen_lint.engine.collector import without_collection
from toolpen_lint.engine.request import Request as Request
from toolpen_lint.files.cache import load_run, store_run
from toolpen_lint.files.disk import Disk
from toolpen_lint.files.findings import Report


def lint(
    paths: Iterable[str | os.PathLike[str]],
    *,
    cwd: str | os.PathLike[str] | None = None,
    sources: Mapping[Any, str] | None = None,
    plugins: Iterable[str] = (),
    cache: bool = True,
    ignores: bool = True,
    baseline: bool = True,
    packed_only: bool = False,
) -> Report:
    """Lint files and folders. The report's paths are relative to `cwd`, as are relative `paths`.

    `sources` maps paths to the text that is linted in place of those files. `Request` describes
    the other options.
    """
    folder = os.path.abspath(cwd or ".")
    request = Request(
        tuple(os.path.normpath(os.path.join(folder, path)) for path in paths),
        folder,
        ignores=ignores,
        baseline=baseline,
        plugins=tuple(plugins),
        packed_only=packed_only,
    )
    return answer(request, cache=cache, overlay=as_overlay(sources or {}, folder))


def as_overlay(sources: Mapping[Any, str], cwd: str) -> dict[str, bytes]:
    """Return texts as the bytes of their files, each in the encoding that it declares."""
    if not sources:
        return {}
    from toolpen_lint.project.source import encode_source

    return {
        os.path.normpath(os.path.join(cwd, path)): encode_source(text)
        for path, text in sources.items()
    }


def answer(
    request: Request,
    *,
    cache: bool = True,
    overlay: Mapping[str, bytes] | None = None,
    before_exit: bool = False,
) -> Report:
    """Return the report for a request. `overlay` holds contents that replace those on disk."""
    is_kept_whole = cache and not overlay
    report = load_run(request, Disk()) if is_kept_whole else None
    if report is None:
        disk = Disk(overlay)
        with without_collection():  # Importing libcst and the rules makes no garbage either.
            from toolpen_lint.engine.run import Run

            report = Run(request, disk).report(cache=cache, before_exit=before_exit)
        if is_kept_whole:
            store_run(request, disk, report)
    return report
