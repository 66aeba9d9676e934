"""One pass over the files of a request, project by project."""

from __future__ import annotations

import gc
import os
from collections.abc import Iterable, Iterator
from functools import cache, partial

from toolpen_lint.engine.callers import tools_reaching
from toolpen_lint.engine.checker import Checks, check_module
from toolpen_lint.engine.collector import without_collection
from toolpen_lint.engine.plugins import Plugins, load_plugins
from toolpen_lint.engine.request import Request
from toolpen_lint.files.baseline import Baselines
from toolpen_lint.files.cache import FileResults
from toolpen_lint.files.disk import Disk
from toolpen_lint.files.findings import Finding, Place, Report
from toolpen_lint.files.settings import SettingsError
from toolpen_lint.files.walk import walk
from toolpen_lint.files.workers import in_shares
from toolpen_lint.project.project import Project, Projects

_Checked = tuple[str, Report, dict[str, str]]
_MAX_HELD_CHARACTERS = 5_000_000  # Syntax trees take about 40 bytes a character.


class Run:
    def __init__(
        self,
        request: Request,
        disk: Disk,
        plugins: Plugins | None = None,
        kept: Projects | None = None,
    ) -> None:
        """`kept` holds projects that outlive the run, and so keep their syntax trees."""
        self._request, self._disk = request, disk
        self.projects = kept or Projects(disk, request.paths)
        self._keeps_trees = kept is not None
        self._catalog, files = plugins or load_plugins(request.plugins, request.cwd)
        self._plugin_stamps = [disk.stamp(path) for path in files]
        self._held: set[Project] = set()
        self._baselines = Baselines(request.baseline, disk)
        for selector in (*(request.select or ()), *request.ignore):
            self._catalog.named(selector)

    def files(self) -> list[str]:
        """Return the files that the request names, or that are in the folders that it names."""
        found: list[str] = []
        excluded_in = self.projects.excluded_in
        for path in self._request.paths:
            if path not in self._disk.overlay and not self._disk.exists(path):
                shown = relative_path(path, self._request.cwd)
                advice = "Name a Python file, a notebook or a folder."
                raise SettingsError(f"{shown} does not exist. {advice}")
            is_folder = os.path.isdir(path)
            folder = path if is_folder else os.path.dirname(path)
            self._catalog.check_settings(self.projects.settings_for(folder))
            if self._request.force_exclude and excluded_in(folder).matches(path, is_folder):
                continue
            found += walk(path, self._disk, excluded_in) if is_folder else [path]
        return list(dict.fromkeys(found))

    def report(self, *, cache: bool, before_exit: bool = False) -> Report:
        """With `before_exit`, the last trees are left for the process's end, which is faster."""
        files = self.files()
        with without_collection():
            callers = self._callers(files) if self._request.callers else {}
            reports = self._reports([*files, *callers], cache)
            if before_exit:
                gc.freeze()
            else:
                self._release()
        for path, names in callers.items():
            reports[path] = _of_tools(reports[path], names)
        merged = _merged(map(self._baselines.apply, reports.values()), self._request.cwd)
        rules = sorted({finding.rule for finding in merged.findings})
        infos = tuple(self._catalog.rules[name].info() for name in rules)
        return merged._replace(files=len(reports), rules=infos)

    def findings_with_edits(self, paths: list[str]) -> Iterator[tuple[str, tuple[Finding, ...]]]:
        """Yield each file with its findings, whose fixes hold until the next is asked for."""
        with without_collection():
            for _, path, report in self._check(paths):
                yield path, self._baselines.apply(report).findings
            self._release()

    def _callers(self, files: list[str]) -> dict[str, set[str]]:
        """Return the tools, by file, that reach a named file and are not linted anyway."""
        linted = set(files)
        named = [path for path in self._request.paths if path in linted]
        found: dict[str, set[str]] = {}
        for project, paths in self._by_project(named):
            found |= tools_reaching(project, paths)
        return {path: names for path, names in found.items() if path not in linted}

    def _reports(self, files: list[str], cache: bool) -> dict[str, Report]:
        reports: dict[str, Report] = {}
        stores: dict[str, FileResults] = {}
        unchecked: list[list[str]] = []
        for project, paths in self._by_project(files):
            self._catalog.check_settings(project.settings)
            if cache:
                store = FileResults(self._cache_key(project))
                stores |= dict.fromkeys(paths, store)
                cached = ((path, store.get(path, project.stamp)) for path in paths)
                reports |= {path: report for path, report in cached if report}
            unchecked.append([path for path in paths if path not in reports])
        for checked, stamps in in_shares(partial(self._check_share, cache), unchecked):
            self._disk.stamps |= stamps
            for path, report, inputs in checked:
                reports[path] = report
                if cache:
                    stores[path].put(path, inputs, report)
        for store in set(stores.values()):
            store.save()
        return {path: reports[path] for path in files}

    def _cache_key(self, project: Project) -> object:
        request = self._request
        options = (request.select, request.ignore, request.ignores, request.packed_only)
        rules = (list(self._catalog.rules), self._plugin_stamps)
        return project.root, project.settings.cache_key, options, rules

    def _check_share(
        self, for_cache: bool, paths: list[str]
    ) -> tuple[list[_Checked], dict[str, str]]:
        """Return each file's report and inputs, and all that was read, as this may be a worker."""
        checked = []
        for project, path, report in self._check(paths):
            inputs = {key: project.stamp(key) for key in project.inputs(path)} if for_cache else {}
            checked.append((path, _without_edits(report), inputs))
        return checked, self._disk.stamps

    def _check(self, files: list[str]) -> Iterator[tuple[Project, str, Report]]:
        request = self._request
        for project, paths in self._by_project(files):
            for path in paths:
                if sum(each.size for each in self._held) > _MAX_HELD_CHARACTERS:
                    self._release()
                self._held.add(project)
                enabled = self._catalog.enabled(
                    project.settings, path, request.select, request.ignore
                )
                checks = Checks(
                    self._catalog,
                    enabled,
                    request.ignores,
                    request.packed_only,
                    request.skipped_tools,
                )
                yield project, path, check_module(project.load(path), checks)

    def _release(self) -> None:
        if self._held and not self._keeps_trees:
            while self._held:
                self._held.pop().release()
            # All that was made since the collector was paused is in its youngest generation.
            gc.collect(0)

    def _by_project(self, files: list[str]) -> Iterable[tuple[Project, list[str]]]:
        groups: dict[Project, list[str]] = {}
        for path in files:
            groups.setdefault(self.projects.of(path), []).append(path)
        return groups.items()


def _without_edits(report: Report) -> Report:
    findings = (f._replace(fix=f.fix._replace(edits=())) if f.fix else f for f in report.findings)
    return report._replace(findings=tuple(findings))


def _of_tools(report: Report, names: set[str]) -> Report:
    return Report(
        tuple(tool for tool in report.tools if tool.name in names),
        tuple(finding for finding in report.findings if finding.tool in names),
        tuple(waiver for waiver in report.waivers if waiver.tool in names),
    )


def relative_path(path: str, cwd: str) -> str:
    try:
        return os.path.relpath(path, cwd).replace(os.sep, "/")
    except ValueError:  # On another drive.
        return path


def _merged(reports: Iterable[Report], cwd: str) -> Report:
    relative = cache(partial(relative_path, cwd=cwd))

    def moved(place: Place) -> Place:
        return place._replace(path=relative(place.path))

    tools, findings, waivers, baselined = [], [], [], 0
    for report in reports:
        tools += [tool._replace(path=relative(tool.path)) for tool in report.tools]
        waivers += [waiver._replace(path=relative(waiver.path)) for waiver in report.waivers]
        findings += [
            finding._replace(place=moved(finding.place), related=tuple(map(moved, finding.related)))
            for finding in report.findings
        ]
        baselined += report.baselined
    findings.sort(key=lambda f: (f.path, f.place.cell or 0, f.line, f.column, f.code))
    tools.sort(key=lambda tool: tool.path)
    return Report(tuple(tools), tuple(findings), tuple(waivers), baselined=baselined)
