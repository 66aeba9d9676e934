"""Linting the same projects again and again, keeping all that an edit cannot have changed."""

from __future__ import annotations

import os
import time

from toolpen_lint.engine.plugins import Plugins
from toolpen_lint.engine.request import Request
from toolpen_lint.engine.run import Run
from toolpen_lint.files.disk import Disk, Listing
from toolpen_lint.files.findings import Finding
from toolpen_lint.lsp.changes import Change
from toolpen_lint.project.project import Projects
from toolpen_lint.project.scopes import Module
from toolpen_lint.project.source import encode_source
from toolpen_lint.tools.finder import tools_in

_MAX_EDITS = 500  # A helper's results can keep an edited file's old tree alive, so start afresh.
_SLOW_SECONDS = 0.3
_Status = tuple[int, int, int] | None


class _WatchedDisk(Disk):
    """Notes the status of each file and folder before it is first read."""

    def __init__(self, overlay: dict[str, bytes]) -> None:
        super().__init__(overlay)
        self._statuses: dict[str, _Status] = {}

    def read(self, path: str) -> bytes:
        if path not in self.overlay:
            self._watch(path)
        return super().read(path)

    def listing(self, folder: str) -> Listing:
        self._watch(folder)
        return super().listing(folder)

    def _watch(self, path: str) -> None:
        if path not in self._statuses:
            self._statuses[path] = _status(path)

    def is_outdated(self) -> bool:
        """Tell whether anything that was read has been changed by another program."""
        changed = (path for path, status in self._statuses.items() if _status(path) != status)
        if any(path not in self.overlay for path in changed):
            return True
        tests = (key for key in self.stamps if key.startswith("?"))
        return any(os.path.exists(key[1:]) != bool(self.stamps[key]) for key in tests)


def _status(path: str) -> _Status:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_mtime_ns, status.st_size, status.st_ino


class Session:
    """The open documents, by their absolute paths, and what is known of their projects."""

    def __init__(self, root: str, plugins: Plugins) -> None:
        self.root, self.plugins = root, plugins
        self.texts: dict[str, str] = {}
        self._slow_helpers: set[str] = set()
        self._reset()

    def _reset(self) -> None:
        self.disk = _WatchedDisk({path: encode_source(text) for path, text in self.texts.items()})
        self._projects = Projects(self.disk, [self.root])
        self._edits = 0
        self._last: tuple[Module, list[Finding]] | None = None

    def edit(self, path: str, text: str) -> None:
        self.texts[path] = text
        self._edits += 1
        if self._edits > _MAX_EDITS or not path.endswith(".py"):
            self._reset()
        elif self.disk.replace(path, encode_source(text)):
            self._projects.invalidate(path)
            if self._last and self._last[0].path != path:
                self._last = None

    def close(self, path: str) -> None:
        self.texts.pop(path, None)
        self._reset()

    def refresh(self) -> None:
        """Start afresh if the disk has changed."""
        if self.disk.is_outdated():
            self._reset()

    def module(self, path: str) -> Module:
        return self._projects.load(path)

    def has_tools(self, path: str) -> bool:
        return bool(tools_in(self.module(path)))

    def is_current(self, path: str) -> bool:
        """Tell whether no edit has touched a file, or anything it depends on, since its check."""
        return self._projects.holds(path)

    def request(self, path: str) -> Request:
        return Request((path,), self.root, force_exclude=True)

    def findings(self, path: str, *, cache: bool = False, is_typing: bool = False) -> list[Finding]:
        """Return a file's findings, with absolute paths. A helper's are those of its callers.

        While the user `is_typing`, only the tools that the edit touches are checked again, and a
        helper's callers only if that was quick the last time.
        """
        module, start = self.module(path), time.process_time()
        is_helper = not self.has_tools(path)
        has_callers = is_helper and not (is_typing and path in self._slow_helpers)
        request, kept = self.request(path)._replace(callers=has_callers), list[Finding]()
        if is_typing and self._last and self._last[0].path == path and not is_helper:
            change = Change(self._last[0], module)
            skipped = frozenset(change.untouched_tools())
            request = request._replace(skipped_tools=skipped)
            kept = [finding for finding in change.moved(self._last[1]) if finding.tool in skipped]
        report = Run(request, self.disk, self.plugins, self._projects).report(cache=cache)
        findings = sorted([*kept, *map(self._absolute, report.findings)], key=lambda f: f.place[:3])
        if has_callers and time.process_time() - start > _SLOW_SECONDS:
            self._slow_helpers.add(path)
        self._last = (module, findings)
        return findings

    def _absolute(self, finding: Finding) -> Finding:
        place, *related = (
            each._replace(path=os.path.normpath(os.path.join(self.root, each.path)))
            for each in (finding.place, *finding.related)
        )
        return finding._replace(place=place, related=tuple(related))

    def fixable(self, path: str) -> list[Finding]:
        """Return a file's findings that have a fix, with the edits."""
        run = Run(self.request(path), self.disk, self.plugins, self._projects)
        found = run.findings_with_edits(run.files())
        return [finding for _, findings in found for finding in findings if finding.fix]
