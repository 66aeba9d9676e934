"""A baseline: the findings that a repository already had, so that only new ones are reported.

An entry holds no line number, so it outlives edits elsewhere in its file. It is matched by the
names that its message quotes, so it also outlives a release that rewords the message.
"""

from __future__ import annotations

import json
import os
import re
from collections import Counter
from collections.abc import Collection, Iterable

from toolpen_lint.files.disk import Disk, as_utf8
from toolpen_lint.files.findings import Finding, Report
from toolpen_lint.files.settings import SettingsError
from toolpen_lint.files.walk import folders_above
from toolpen_sdk.storage import write_atomically

FILE_NAME = ".toolpen-baseline.json"
_VERSION = 1
_FIELDS = ("path", "rule", "tool", "message")
_RUFF = "ruff-"  # How the gate names ruff's rules.
Entry = tuple[str, ...]


class Baselines:
    """The baselines of one run. Each entry excuses one finding."""

    def __init__(self, choice: str | bool, disk: Disk) -> None:
        self._choice, self._disk = choice, disk
        self._left: dict[str, Counter[Entry]] = {}
        if isinstance(choice, str):
            self._left[choice] = _keys_in(choice, disk)

    def apply(self, report: Report) -> Report:
        """Take the excused findings out of a report whose paths are absolute."""
        kept = tuple(finding for finding in report.findings if not self.excuses(finding))
        return report._replace(findings=kept, baselined=len(report.findings) - len(kept))

    def excuses(self, finding: Finding, cwd: str = "") -> bool:
        """Tell whether an entry matches a finding, and use that entry up."""
        file = os.path.join(cwd, finding.path)
        if isinstance(self._choice, str):
            path: str | None = self._choice
        else:
            path = nearest_baseline(os.path.dirname(file), self._disk) if self._choice else None
        if not path:
            return False
        if path not in self._left:
            self._left[path] = _keys_in(path, self._disk)
        key = _key(_entry(finding, file, path))
        self._left[path][key] -= 1
        return self._left[path][key] >= 0


def without_baselined(findings: Iterable[Finding], cwd: str) -> list[Finding]:
    """Return the findings, such as ruff's, that the nearest baseline does not hold."""
    baselines = Baselines(True, Disk())
    return [finding for finding in findings if not baselines.excuses(finding, cwd)]


def nearest_baseline(folder: str, disk: Disk) -> str | None:
    paths = (os.path.join(above, FILE_NAME) for above in folders_above(folder, disk))
    return next(filter(disk.exists, paths), None)


def write_baseline(
    path: str, findings: Iterable[Finding], linted: Collection[str], cwd: str
) -> None:
    """Record findings, whose paths are relative to `cwd`, in place of those of the `linted` files.

    Entries stay if their file was not linted, or if they are ruff's, as long as the file exists.
    """
    entries = Counter(_entry(each, os.path.join(cwd, each.path), path) for each in findings)
    earlier = _read(path, Disk()) if os.path.exists(path) else Counter()
    for entry, count in earlier.items():
        name = os.fsdecode(entry[0].encode(errors="surrogateescape"))
        file = os.path.normpath(os.path.join(os.path.dirname(path), name))
        is_replaced = file in linted and not entry[1].startswith(_RUFF)
        if not is_replaced and os.path.exists(file):
            entries[entry] = max(count, entries[entry])
    rows = [dict(zip(_FIELDS, entry, strict=True)) for entry in sorted(entries.elements())]
    # One a line, for the sake of diffs and merges.
    listed = ",".join(f"\n    {json.dumps(row)}" for row in rows)
    write_atomically(path, f'{{\n  "version": {_VERSION},\n  "findings": [{listed}\n  ]\n}}\n')


def _entry(finding: Finding, file: str, baseline: str) -> Entry:
    relative = os.path.relpath(file, os.path.dirname(baseline)).replace(os.sep, "/")
    message = finding.message
    if finding.rule.startswith(_RUFF):
        message = re.sub(r" from line \d+", "", message)
    return as_utf8(relative), finding.rule, finding.tool or "", message


def _key(entry: Entry) -> Entry:
    """Return what an entry is matched by: of its message, only the names in the main clause."""
    path, rule, tool, message = entry
    main_clause = re.split(r" through |, and", message, maxsplit=1)[0]
    names = sorted(re.findall(r"`[^`]+`", main_clause))
    return (path, rule, tool, *names) if names and not rule.startswith(_RUFF) else entry


def _keys_in(path: str, disk: Disk) -> Counter[Entry]:
    return Counter(map(_key, _read(path, disk).elements()))


def _read(path: str, disk: Disk) -> Counter[Entry]:
    text = disk.read_text(path)
    if text is None:
        advice = "Make it with `toolpen lint --update-baseline`."
        raise SettingsError(f"the baseline {path} cannot be read. {advice}")
    try:
        document = json.loads(text)
        version = document["version"]
        if version > _VERSION:
            advice = "Upgrade toolpen to read it."
            raise SettingsError(f"the baseline {path} is of version {version}. {advice}")
        return Counter(tuple(str(row[field]) for field in _FIELDS) for row in document["findings"])
    except (ValueError, TypeError, KeyError, RecursionError):
        advice = "Restore it, or delete it and run `toolpen lint --update-baseline`."
        raise SettingsError(f"the baseline {path} is damaged. {advice}") from None
