"""Applying fixes. All passes are made in memory, and each file is written once, at the end."""

from __future__ import annotations

import difflib
import os
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from toolpen_lint.analysis.masking import secrets_of
from toolpen_lint.engine.linting import answer
from toolpen_lint.engine.plugins import Plugins
from toolpen_lint.engine.request import Request
from toolpen_lint.engine.run import Run, relative_path
from toolpen_lint.files.disk import Disk, as_utf8
from toolpen_lint.files.findings import Finding
from toolpen_lint.fixes.edits import CodeEdit
from toolpen_lint.fixes.rewriting import FixError, apply_edits
from toolpen_lint.reports.terminal import one_line
from toolpen_sdk.errors import ToolpenError
from toolpen_sdk.storage import write_atomically
from toolpen_sdk.text import counted

_MAX_PASSES = 10  # One fix can uncover another, as a re-laid block shows a stale entry.


@dataclass
class Outcome:
    cwd: str
    contents: dict[str, bytes] = field(default_factory=dict)
    """What each changed file should hold."""
    originals: dict[str, bytes] = field(default_factory=dict)
    secrets: dict[str, list[bytes]] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)
    fixed: int = 0

    def write(self) -> None:
        for path, content in self.contents.items():
            # It has the new content already if a link to it was fixed first.
            if Disk().read(path) not in (self.originals[path], content):
                raise ToolpenError(
                    f"{self._name(path)} changed while it was being fixed, and was left. Run again."
                )
            write_atomically(path, content)

    def diff(self) -> bytes:
        return b"".join(line for path in sorted(self.contents) for line in self._diff_of(path))

    def _diff_of(self, path: str) -> Iterator[bytes]:
        before, after = (
            re.findall(rb"[^\n]*\n|[^\n]+", text)
            for text in (self.originals[path], self.contents[path])
        )
        old, new = (f"{side}/{self._name(path)}".encode(errors="surrogateescape") for side in "ab")
        secrets = self.secrets.get(path, ())
        lines = list(difflib.diff_bytes(difflib.unified_diff, before, after, old, new))
        if any(secret in line for secret in secrets for line in lines):
            lines = list(difflib.diff_bytes(difflib.unified_diff, before, after, old, new, n=0))
        for line in lines:
            for secret in secrets:
                line = line.replace(secret, b"*" * len(secret))
            yield line if line.endswith(b"\n") else line + b"\n\\ No newline at end of file\n"

    def summary(self, verb: str) -> str:
        notes = [
            f"warning: {self._name(path)} was not fixed: {one_line(why)}\n"
            for path, why in self.failures.items()
        ]
        if self.contents:
            files = counted(len(self.contents), "file")
            notes.append(f"{verb} {counted(self.fixed, 'finding')} in {files}.\n")
        return "".join(notes)

    def _name(self, path: str) -> str:
        return one_line(as_utf8(relative_path(path, self.cwd)))


def fix(
    request: Request,
    stdin: Mapping[str, bytes],
    *,
    unsafe: bool,
    cache: bool = False,
    plugins: Plugins | None = None,
) -> Outcome:
    """Return the fixes for a request, unwritten. With `stdin`, no other file is changed."""
    outcome, request = Outcome(request.cwd), request._replace(callers=False)
    if plugins is None:
        first = answer(request, cache=cache, overlay=stdin).findings
    else:
        first = Run(request, Disk(stdin), plugins).report(cache=cache).findings
    fixable = {finding.path for finding in _fixable(first, unsafe)}
    paths = sorted(os.path.normpath(os.path.join(request.cwd, path)) for path in fixable)
    for _ in range(_MAX_PASSES):
        disk = Disk({**stdin, **outcome.contents})
        changes: dict[str, bytes] = {}
        by_file = Run(request, disk, plugins).findings_with_edits(paths)
        paths = []
        for path, findings in by_file:
            if _apply(_fixable(findings, unsafe), disk, changes, outcome, only=stdin):
                paths.append(path)
        outcome.contents |= changes
        if not paths:
            break
    outcome.contents = {
        path: text for path, text in outcome.contents.items() if text != outcome.originals[path]
    }
    return outcome


def _fixable(findings: Iterable[Finding], unsafe: bool) -> list[Finding]:
    return [finding for finding in findings if finding.fix and (finding.fix.safe or unsafe)]


def _apply(
    findings: list[Finding],
    disk: Disk,
    changes: dict[str, bytes],
    outcome: Outcome,
    only: Collection[str],
) -> bool:
    """Make the edits of one file's findings, and tell whether anything changed."""
    by_path: dict[str, list[tuple[Finding, Any]]] = {}
    for finding in findings:
        for edit in finding.fix.edits if finding.fix else ():
            path = edit.path
            if not only or path in only:
                by_path.setdefault(path, []).append((finding, edit))
    fixed: set[int] = set()
    for path, pairs in by_path.items():
        edits = [edit for _, edit in pairs]
        outcome.originals.setdefault(path, disk.read(path))
        before = changes.get(path) or disk.read(path)
        try:
            after = apply_edits(path, before, edits)
        except FixError as error:
            outcome.failures[path] = str(error)
            continue
        if after != before:
            changes[path] = after
            fixed |= {id(finding) for finding, _ in pairs}
            if isinstance(edits[0], CodeEdit):
                outcome.secrets[path] = [
                    text.encode(errors="replace") for text in secrets_of(edits[0].scope.module)
                ]
    outcome.fixed += len(fixed)
    return bool(fixed)
