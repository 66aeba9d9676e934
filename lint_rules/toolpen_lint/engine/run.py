"""One pass over the files of a request, project by project."""

from __future__ import annotations

import gc
import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from toolpen_lint.engine.checker import check_module
from toolpen_lint.engine.linting import Request
from toolpen_lint.files.baseline import Baselines
from toolpen_lint.files.cache import FileResults
from toolpen_lint.files.disk import Disk
from toolpen_lint.files.findings import Finding, Place, Report
from toolpen_lint.files.settings import SettingsError, SettingsFinder, rules_named
from toolpen_lint.files.walk import walk
from toolpen_lint.files.workers import in_shares
from toolpen_lint.project.project import Project
from toolpen_lint.rules import all_rules

_Checked = tuple[str, Report, dict[str, str]]


class Run:
    def __init__(self, request: Request, disk: Disk) -> None:
        self._request, self._disk = request, disk
        self._settings_for = SettingsFinder(disk, filter(os.path.isdir, request.paths))
        self._process = os.getpid()
        self._held: Project | None = None
        self._baselines = Baselines(request.baseline, disk)
        for selector in (*(request.select or ()), *request.ignore):
            rules_named(selector)

    def files(self) -> list[str]:
        found: dict[str, None] = {}
        for path in self._request.paths:
            if path not in self._disk.overlay and not self._disk.exists(path):
                shown = relative_path(path, self._request.cwd)
                raise SettingsError(
                    f"{shown} does not exist. Name a Python file, a notebook or a folder."
                )
            is_folder = os.path.isdir(path)
            exclude = self._settings_for(path if is_folder else os.path.dirname(path)).exclude
            if not (self._request.force_exclude and exclude.verdict(path, is_folder)):
                found.update(
                    dict.fromkeys(
                        walk(path, self._disk, self._settings_for) if is_folder else [path]
                    )
                )
        return list(found)

    def report(self, *, cache: bool) -> Report:
        files = self.files()
        reports: dict[str, Report] = {}
        stores: dict[str, FileResults] = {}
        unchecked: list[list[str]] = []
        with _without_collection():
            for project, paths in self._projects(files):
                if cache:
                    request = self._request
                    key = (
                        project.root,
                        project.settings.digestible,
                        request.select,
                        request.ignore,
                        request.ignores,
                    )
                    store = FileResults(key)
                    stores |= dict.fromkeys(paths, store)
                    reports |= {
                        path: found for path in paths if (found := store.get(path, project.stamp))
                    }
                unchecked.append([path for path in paths if path not in reports])
            all_rules()  # Imported once, not by each worker.
            for checked, stamps in in_shares(
                lambda paths: self._check_share(paths, cache), unchecked
            ):
                self._disk.stamps |= stamps
                for path, report, inputs in checked:
                    reports[path] = report
                    if cache:
                        stores[path].put(path, inputs, report)
            for store in set(stores.values()):
                store.save()
        return _merged([self._baselines.apply(reports[path]) for path in files], self._request.cwd)

    def findings_with_edits(self, paths: list[str]) -> Iterator[tuple[str, tuple[Finding, ...]]]:
        """Give each file with findings whose fixes can be applied until the next is asked for."""
        with _without_collection():
            for _, path, report in self._check(paths):
                yield path, self._baselines.apply(report).findings

    def _check_share(
        self, paths: list[str], for_cache: bool
    ) -> tuple[list[_Checked], dict[str, str]]:
        """Give each file's report with the state of its inputs; and all that was read, as this may be a worker."""
        checked = []
        for project, path, report in self._check(paths):
            inputs = {key: project.stamp(key) for key in project.inputs(path)} if for_cache else {}
            checked.append((path, _without_edits(report), inputs))
        return checked, self._disk.stamps

    def _check(self, files: list[str]) -> Iterator[tuple[Project, str, Report]]:
        request = self._request
        for project, paths in self._projects(files):
            for path in paths:
                if self._held is not project or project.is_full:
                    self._release()
                self._held = project
                enabled = project.settings.enabled(path, request.select, request.ignore)
                yield (
                    project,
                    path,
                    check_module(project.load(path), enabled, ignores=request.ignores),
                )
        if os.getpid() == self._process:  # The end of a worker frees its last trees far sooner.
            self._release()

    def _release(self) -> None:
        if self._held is not None:
            self._held.release()
            self._held = None
            gc.collect(
                0
            )  # All that was made since the collector was paused is in its youngest generation.

    def _projects(self, files: list[str]) -> Iterator[tuple[Project, list[str]]]:
        by_root: dict[str, list[str]] = {}
        for path in files:
            by_root.setdefault(self._settings_for(os.path.dirname(path)).root, []).append(path)
        for root, paths in by_root.items():
            yield Project(root, self._settings_for(os.path.dirname(paths[0])), self._disk), paths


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
    findings.sort(
        key=lambda found: (found.path, found.place.cell or 0, found.line, found.column, found.code)
    )
    tools = [tool._replace(path=relative(tool.path)) for report in reports for tool in report.tools]
    waivers = [
        waiver._replace(path=relative(waiver.path))
        for report in reports
        for waiver in report.waivers
    ]
    tools.sort(key=lambda tool: tool.path)
    return Report(
        tuple(tools),
        tuple(findings),
        tuple(waivers),
        len(reports),
        sum(r.baselined for r in reports),
    )
