"""Translating between the linter's paths and places, and the protocol's URIs and ranges."""

from __future__ import annotations

import difflib
import os
import re
from collections.abc import Callable

from lsprotocol import types
from pygls import uris

from toolpen_lint.files.findings import Finding, Place, Severity
from toolpen_lint.lsp.session import Session

SOURCE = "toolpen"
_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")
_SEVERITIES = {
    Severity.ERROR: types.DiagnosticSeverity.Error,
    Severity.WARNING: types.DiagnosticSeverity.Warning,
    Severity.NOTE: types.DiagnosticSeverity.Information,
}


class Documents:
    def __init__(self, session: Session, count_units: Callable[[str], int]) -> None:
        """`count_units` gives a text's length as the client counts it, mostly in UTF-16."""
        self._session, self._count_units = session, count_units
        self._uris: dict[str, str] = {}

    def path(self, uri: str) -> str:
        path = uris.to_fs_path(uri) if uri.startswith("file:") else None
        if path is None:  # A new buffer is linted as if it were a file of the workspace.
            name = re.sub(r"\W", "_", uri)
            path = os.path.join(self._session.root, f"{name}.py")
        path = os.path.normpath(path)
        self._uris[path] = uri  # A client knows a document only by its own spelling.
        return path

    def uri(self, path: str) -> str:
        return self._uris.get(path) or uris.from_fs_path(path) or path

    def range(self, place: Place) -> types.Range:
        if place.cell:  # The lines of a notebook's cell are not those of its file.
            return types.Range(types.Position(0, 0), types.Position(0, 0))
        lines = self._session.module(place.path).lines if place.path.endswith(".py") else []
        start = self._position(lines, place.line, place.column)
        return types.Range(start, self._position(lines, place.end_line, place.end_column))

    def _position(self, lines: list[str], line: int, column: int) -> types.Position:
        before = lines[line - 1][: column - 1] if line <= len(lines) else ""
        return types.Position(line - 1, self._count_units(before))

    def diagnostic(self, finding: Finding, place: Place) -> types.Diagnostic:
        related = [
            types.DiagnosticRelatedInformation(
                types.Location(self.uri(step.path), self.range(step)), step.label or "here"
            )
            for step in finding.related
        ]
        message = finding.message
        if place.path != finding.path:
            message += f", from the tool `{finding.tool}`"
        return types.Diagnostic(
            range=self.range(place),
            message=f"{message}\n{finding.help}" if finding.help else message,
            severity=_SEVERITIES[finding.severity],
            code=finding.rule,
            source=SOURCE,
            related_information=related or None,
        )

    def text_edits(self, before: str, after: str) -> list[types.TextEdit]:
        """Return the changed lines, so that the cursor and the marks elsewhere stay."""
        old, new = _LINE.findall(before), _LINE.findall(after)
        edits = []
        changes = difflib.SequenceMatcher(None, old, new).get_opcodes()
        for kind, start, stop, new_start, new_stop in changes:
            if kind != "equal":
                span = types.Range(self._line_start(old, start), self._line_start(old, stop))
                edits.append(types.TextEdit(span, "".join(new[new_start:new_stop])))
        return edits

    def _line_start(self, lines: list[str], index: int) -> types.Position:
        if lines and index == len(lines) and not lines[-1].endswith(("\n", "\r")):
            return types.Position(index - 1, self._count_units(lines[-1]))
        return types.Position(index, 0)
