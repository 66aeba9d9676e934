"""The linter's fixes as code actions."""

from __future__ import annotations

from typing import Any

from lsprotocol import types

from toolpen_lint.engine.fixer import fix
from toolpen_lint.files.findings import Finding
from toolpen_lint.fixes.rewriting import FixError, apply_edits
from toolpen_lint.lsp.documents import Documents
from toolpen_lint.lsp.session import Session
from toolpen_lint.project.source import parse_source

FIX_ALL = "source.fixAll.toolpen"


class Actions:
    """Lists actions without their edits, which take a parse of the whole file to work out."""

    def __init__(self, session: Session, documents: Documents) -> None:
        self._session, self._documents = session, documents

    def offered(self, params: types.CodeActionParams) -> list[types.CodeAction]:
        uri, wanted = params.text_document.uri, params.range
        findings = self._session.fixable(self._documents.path(uri))
        actions = []
        for finding in findings:
            assert finding.fix is not None
            if finding.line - 1 <= wanted.end.line and wanted.start.line < finding.place.end_line:
                title = finding.fix.title[:1].upper() + finding.fix.title[1:]
                action = types.CodeAction(
                    title if finding.fix.safe else f"{title} (review it)",
                    types.CodeActionKind.QuickFix,
                    [self._documents.diagnostic(finding, finding.place)],
                    is_preferred=finding.fix.safe,
                    data={"uri": uri, "finding": _identity(finding)},
                )
                actions.append(action)
        if any(finding.fix and finding.fix.safe for finding in findings):
            actions.append(
                types.CodeAction("Apply toolpen's safe fixes", FIX_ALL, data={"uri": uri})
            )
        kinds = tuple(getattr(kind, "value", kind) for kind in params.context.only or [""])
        return [action for action in actions if (action.kind or "").startswith(kinds)]

    def resolved(self, action: types.CodeAction) -> types.CodeAction:
        data: Any = action.data
        path = self._documents.path(data["uri"])
        try:
            contents = self._one(path, data["finding"]) if "finding" in data else self._all(path)
        except FixError as error:
            action.disabled = types.CodeActionDisabled(f"The file cannot be fixed: {error}.")
            return action
        changes = {
            self._documents.uri(file): self._documents.text_edits(
                _decoded(file, self._session.disk.read(file)), _decoded(file, content)
            )
            for file, content in contents.items()
        }
        action.edit = types.WorkspaceEdit(changes=changes)
        return action

    def _one(self, path: str, identity: list[object]) -> dict[str, bytes]:
        """Return the fixed files. The text may have changed since, and the finding be gone."""
        finding = next((f for f in self._session.fixable(path) if _identity(f) == identity), None)
        by_file: dict[str, list[Any]] = {}
        for edit in finding.fix.edits if finding and finding.fix else ():
            by_file.setdefault(edit.path, []).append(edit)
        read = self._session.disk.read
        return {file: apply_edits(file, read(file), edits) for file, edits in by_file.items()}

    def _all(self, path: str) -> dict[str, bytes]:
        session = self._session
        outcome = fix(
            session.request(path), session.disk.overlay, unsafe=False, plugins=session.plugins
        )
        if outcome.failures:
            raise FixError(min(outcome.failures.values()))
        return outcome.contents


def _identity(finding: Finding) -> list[object]:
    return [finding.rule, finding.line, finding.column, finding.message]


def _decoded(path: str, content: bytes) -> str:
    encoding = parse_source(path, content).encoding if path.endswith(".py") else "utf-8-sig"
    return content.decode(encoding, "replace")
