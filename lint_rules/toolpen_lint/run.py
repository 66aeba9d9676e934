"""One pass over the files of a request, project by project."""

from __future__ import annotations

import gc
import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from toolpen_lint.baseline import Baselines
from toolpen_lint.cache import FileResults
from toolpen_lint.checker import check_module
from toolpen_lint.disk import Disk
from toolpen_lint.engine import Request
from toolpen_lint.findings import Finding, Place, Report
from toolpen_lint.project.project import Project
from toolpen_lint.settings import SettingsError, SettingsFinder, rules_named
from toolpen_lint.walk import walk


class Run:
    def __init__(self, request: Request, disk: Disk) -> None:
        self._request, self._disk = request, disk
        self._settings_for = SettingsFinder(disk, filter(os.path.isdir, request.paths))
        self._baselines = Baselines(request.baseline, disk)
        for selector in (*(request.select or ()), *request.ignore):
            rules_named(selector)

    def files(self) -> list[str]:
        found: dict[str, None] = {}
        for path in self._request.paths:
            if path not in self._disk.overlay and not self._disk.exists(path):
                shown = relative_path(path, self._request.cwd)
                raise SettingsError(f"{shown} does not exist. Name a Python file, a notebook or a folder.")
            is_folder = os.path.isdir(path)
            exclude = self._settings_for(path if is_folder else os.path.dirname(path)).exclude
            if not (self._request.force_exclude and exclude.verdict(path, is_folder)):
                found.update(dict.fromkeys(walk(path, self._disk, self._settings_for) if is_folder else [path]))
        return list(found)

    def report(self, *, cache: bool) -> Report:
        reports: list[Report] = []
        with _without_collection():
            for project, paths in self._projects(self.files()):
                reports += map(self._baselines.apply, self._reports(project, paths, cache))
        return _merged(reports, self._request.cwd)

    def findings_with_edits(self, only: list[str] | None) -> Iterator[tuple[str, tuple[Finding, ...]]]:
        """Give each file, or `only` some, with findings whose fixes can be applied until the next is asked for."""
        with _without_collection():
            for project, paths in self._projects(self.files() if only is None else only):
                for path in paths:
                    yield path, self._baselines.apply(self._check(project, path)).findings
                    if project.is_full:
                        _release(project)

    def _projects(self, files: list[str]) -> Iterator[tuple[Project, list[str]]]:
        by_root: dict[str, list[str]] = {}
        for path in files:
            by_root.setdefault(self._settings_for(os.path.dirname(path)).root, []).append(path)
        for root, paths in by_root.items():
            project = Project(root, self._settings_for(os.path.dirname(paths[0])), self._disk)
            yield project, paths
            _release(project)

    def _reports(self, project: Project, paths: list[str], use_cache: bool) -> Iterator[Report]:
        request, settings = self._request, project.settings
        key = (project.root, settings.digestible, request.select, request.ignore, request.ignores)
        results = FileResults(key, project.stamp) if use_cache else None
        for path in paths:
            if not results or not (report := results.get(path)):
                report = _without_edits(self._check(project, path))
                if results:
                    results.put(path, project.inputs(path), report)
                if project.is_full:
                    _release(project)
            yield report
        if results:
            results.save()

    def _check(self, project: Project, path: str) -> Report:
        enabled = project.settings.enabled(path, self._request.select, self._request.ignore)
        return check_module(project.load(path), enabled, ignores=self._request.ignores)


@contextmanager
def _without_collection() -> Iterator[None]:
    """Pause the collector, which would search the growing syntax trees over and over, for a third of the time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _release(project: Project) -> None:
    project.release()
    gc.collect(0)  # All that was made since the collector was paused is in its youngest generation.


def _without_edits(report: Report) -> Report:
    findings = (f._replace(fix=f.fix._replace(edits=())) if f.fix else f for f in report.findings)
    return report._replace(findings=tuple(findings))


def relative_path(path: str, cwd: str) -> str:
    try:
        return os.path.relpath(path, cwd).replace(os.sep, "/")
    except ValueError:  # On another drive.
        return path


def _merged(reports: list[Report], cwd: str) -> Report:
    relative = cache(lambda path: relative_path(path, cwd))

    def moved(place: Place) -> Place:
        return place._replace(path=relative(place.path))

    findings = [
        finding._replace(place=moved(finding.place), related=tuple(map(moved, finding.related)))
        for report in reports
        for finding in report.findings
    ]
    findings.sort(key=lambda found: (found.path, found.place.cell or 0, found.line, found.column, found.code))
    tools = [tool._replace(path=relative(tool.path)) for report in reports for tool in report.tools]
    waivers = [waiver._replace(path=relative(waiver.path)) for report in reports for waiver in report.waivers]
    tools.sort(key=lambda tool: tool.path)
    return Report(tuple(tools), tuple(findings), tuple(waivers), len(reports), sum(r.baselined for r in reports))
