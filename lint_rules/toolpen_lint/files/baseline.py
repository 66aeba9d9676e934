"""A baseline: the findings that a repository already had, so that only new ones are reported.

An entry holds no line number, so it outlives edits elsewhere in its file.
"""

from __future__ import annotations

import json
import os
from collections import Counter
from collections.abc import Collection, Iterable

from toolpen_lint.files.disk import Disk
from toolpen_lint.files.findings import Finding, Report
from toolpen_lint.files.settings import SettingsError
from toolpen_lint.files.walk import folders_above
from toolpen_sdk.storage import write_atomically

FILE_NAME = ".toolpen-baseline.json"
_VERSION = 1
_FIELDS = ("path", "rule", "tool", "message")
Entry = tuple[str, ...]


class Baselines:
    """The baselines of one run. Each entry excuses one finding."""

    def __init__(self, choice: str | bool, disk: Disk) -> None:
        self._choice, self._disk = choice, disk
        self._left: dict[str, Counter[Entry]] = {}
        if isinstance(choice, str):
            self._left[choice] = _read(choice, disk)

    def apply(self, report: Report) -> Report:
        """Take the excused findings out of one file's report."""
        if not report.findings or not self._choice:
            return report
        folder = os.path.dirname(report.findings[0].path)
        if not (
            path := nearest_baseline(folder, self._disk) if self._choice is True else self._choice
        ):
            return report
        if path not in self._left:
            self._left[path] = _read(path, self._disk)
        left, kept = self._left[path], []
        for finding in report.findings:
            left[entry := _entry(finding, finding.path, path)] -= 1
            if left[entry] < 0:
                kept.append(finding)
        return report._replace(findings=tuple(kept), baselined=len(report.findings) - len(kept))


def nearest_baseline(folder: str, disk: Disk) -> str | None:
    paths = (os.path.join(above, FILE_NAME) for above in folders_above(folder, disk))
    return next(filter(disk.exists, paths), None)


def write_baseline(
    path: str, findings: Iterable[Finding], linted: Collection[str], cwd: str
) -> None:
    """Record the findings of the linted files, and keep the entries of other files that still exist."""
    entries = Counter(
        _entry(finding, os.path.join(cwd, finding.path), path) for finding in findings
    )
    for entry, count in _read(path, Disk()).items() if os.path.exists(path) else ():
        file = os.path.normpath(os.path.join(os.path.dirname(path), entry[0]))
        if file not in linted and os.path.exists(file):
            entries[entry] = count
    rows = (
        json.dumps(dict(zip(_FIELDS, entry, strict=True))) for entry in sorted(entries.elements())
    )
    listed = ",".join(
        f"\n    {row}" for row in rows
    )  # One a line, for the sake of diffs and merges.
    write_atomically(path, f'{{\n  "version": {_VERSION},\n  "findings": [{listed}\n  ]\n}}\n')


def _entry(finding: Finding, file: str, baseline: str) -> Entry:
    relative = os.path.relpath(file, os.path.dirname(baseline)).replace(os.sep, "/")
    return relative, finding.rule, finding.tool or "", finding.message


def _read(path: str, disk: Disk) -> Counter[Entry]:
    if (text := disk.read_text(path)) is None:
        raise SettingsError(
            f"the baseline {path} cannot be read. Make it with `toolpen lint --update-baseline`."
        )
    try:
        document = json.loads(text)
        if document["version"] > _VERSION:
            raise SettingsError(
                f"the baseline {path} is of version {document['version']}. Upgrade toolpen to read it."
            )
        return Counter(tuple(str(row[field]) for field in _FIELDS) for row in document["findings"])
    except (ValueError, TypeError, KeyError, RecursionError):
        advice = "Restore it, or delete it and run `toolpen lint --update-baseline`."
        raise SettingsError(f"the baseline {path} is damaged. {advice}") from None
