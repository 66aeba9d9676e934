"""The protocol's requests and notifications, on pygls."""

from __future__ import annotations

import asyncio
import os
import sys
from contextlib import redirect_stdout

from lsprotocol import types
from pygls.lsp.server import LanguageServer

from toolpen_lint.engine.plugins import Plugins, load_plugins
from toolpen_lint.lsp.actions import FIX_ALL, Actions
from toolpen_lint.lsp.documents import SOURCE, Documents
from toolpen_lint.lsp.hover import describe, tool_at
from toolpen_lint.lsp.session import Session
from toolpen_sdk import __version__
from toolpen_sdk.errors import ToolpenError

# Keystrokes that came in during one check are all read in this time, and share the next.
_DELAY_SECONDS = 0.005
_PAUSE_SECONDS = 1.0
_Diagnostics = dict[str, list[types.Diagnostic]]


class Server(LanguageServer):
    session: Session
    documents: Documents

    def __init__(self, plugins: Plugins) -> None:
        super().__init__(SOURCE, __version__, types.TextDocumentSyncKind.Full)
        self.plugins = plugins
        self._found: dict[str, _Diagnostics] = {}
        """What the check of each open document gave, by the file that it is shown in."""
        self._due: dict[str, bool] = {}
        """The documents to check next: True if opened or saved, False if typed in."""
        self._timer: asyncio.TimerHandle | None = None

    def begin(self) -> None:
        self.session = Session(os.path.abspath(self.workspace.root_path or "."), self.plugins)
        self.documents = Documents(self.session, self.workspace.position_codec.client_num_units)

    def changed(self, uri: str, *, is_saved: bool) -> None:
        path = self.documents.path(uri)
        self.session.edit(path, self.workspace.get_text_document(uri).source)
        self._due[path] = is_saved
        self.check_soon()

    def closed(self, uri: str) -> None:
        path = self.documents.path(uri)
        self.session.close(path)
        self._due.pop(path, None)
        self._publish(path, {})
        self.check_soon()

    def cancel_check(self) -> None:
        if self._timer:
            self._timer.cancel()

    def check_soon(self) -> None:
        self.cancel_check()
        self._timer = asyncio.get_running_loop().call_later(_DELAY_SECONDS, self._check)

    def _check(self) -> None:
        session = self.session
        session.refresh()
        affected = [path for path in session.texts if not session.is_current(path)]
        due, self._due = self._due, {}
        for path in dict.fromkeys([*reversed(due), *affected]):
            if not path.endswith((".toml", ".txt", ".ipynb")):
                is_saved = due.get(path, False)
                self._publish(path, self._diagnose(path, cache=is_saved, is_typing=not is_saved))
        typed = [path for path, is_saved in due.items() if not is_saved]
        self._timer = asyncio.get_running_loop().call_later(_PAUSE_SECONDS, self._confirm, typed)

    def _confirm(self, typed: list[str]) -> None:
        """Check in full the files of tools that were checked only where they were edited."""
        for path in typed:
            if self._found.get(path) and self.session.has_tools(path):
                found = self._diagnose(path, cache=False, is_typing=False)
                if found != self._found[path]:
                    self._publish(path, found)

    def _diagnose(self, path: str, *, cache: bool, is_typing: bool) -> _Diagnostics:
        try:
            findings = self.session.findings(path, cache=cache, is_typing=is_typing)
        except ToolpenError as error:  # Broken settings, or a broken plug-in.
            start = types.Range(types.Position(0, 0), types.Position(0, 1))
            severity = types.DiagnosticSeverity.Error
            return {path: [types.Diagnostic(start, str(error), severity, source=SOURCE)]}
        found: _Diagnostics = {path: []}
        for finding in findings:
            # In a helper, a caller's finding is shown where its path ends, if it ends there.
            for place in (finding.place, *finding.related[-1:]):
                if place is finding.place or place.path == path != finding.path:
                    diagnostic = self.documents.diagnostic(finding, place)
                    found.setdefault(place.path, []).append(diagnostic)
        return found

    def _publish(self, checked: str, found: _Diagnostics) -> None:
        files = dict.fromkeys([checked, *self._found.get(checked, ()), *found])
        self._found[checked] = found
        for path in files:
            is_open = path in self.session.texts
            if is_open and path != checked:
                continue  # It has a check of its own.
            sources = [found] if is_open else self._found.values()
            every = (each for source in sources for each in source.get(path, ()))
            distinct = list({repr(diagnostic): diagnostic for diagnostic in every}.values())
            uri = self.documents.uri(path)
            version = self.workspace.get_text_document(uri).version if is_open else None
            params = types.PublishDiagnosticsParams(uri, distinct, version)
            self.text_document_publish_diagnostics(params)


def _initialize(ls: Server, params: types.InitializeParams) -> None:
    ls.begin()


def _quit(ls: Server, params: None) -> None:
    # A check that ran after `exit` would write to a closed pipe, and pygls would try without end
    # to report that error through the same pipe.
    ls.cancel_check()


def _open(ls: Server, params: types.DidOpenTextDocumentParams) -> None:
    ls.changed(params.text_document.uri, is_saved=True)


def _change(ls: Server, params: types.DidChangeTextDocumentParams) -> None:
    ls.changed(params.text_document.uri, is_saved=False)


def _save(ls: Server, params: types.DidSaveTextDocumentParams) -> None:
    ls.changed(params.text_document.uri, is_saved=True)


def _close(ls: Server, params: types.DidCloseTextDocumentParams) -> None:
    ls.closed(params.text_document.uri)


def _files_changed(ls: Server, params: types.DidChangeWatchedFilesParams) -> None:
    ls.check_soon()


def _code_actions(ls: Server, params: types.CodeActionParams) -> list[types.CodeAction]:
    actions = Actions(ls.session, ls.documents)
    try:
        offered = actions.offered(params)
    except ToolpenError:  # The diagnostics say why.
        return []
    document = ls.client_capabilities.text_document
    support = document and document.code_action and document.code_action.resolve_support
    if support and "edit" in support.properties:
        return offered
    return [action for action in map(actions.resolved, offered) if action.edit]


def _resolve(ls: Server, action: types.CodeAction) -> types.CodeAction:
    return Actions(ls.session, ls.documents).resolved(action)


def _hover(ls: Server, params: types.HoverParams) -> types.Hover | None:
    try:
        module = ls.session.module(ls.documents.path(params.text_document.uri))
        at = ls.workspace.position_codec.position_from_client_units(module.lines, params.position)
        tool = tool_at(module, at.line + 1, at.character + 1)
        text = describe(tool) if tool else None
    except ToolpenError:
        return None
    return types.Hover(types.MarkupContent(types.MarkupKind.Markdown, text)) if text else None


def serve(plugins: list[str]) -> None:
    """Serve on standard input and output, until the client leaves."""
    # pygls closes the stream that it is given, and a plug-in's `print` must not break the protocol.
    with open(sys.stdout.fileno(), "wb", closefd=False) as output, redirect_stdout(sys.stderr):
        server = Server(load_plugins(plugins))
        kinds = [types.CodeActionKind.QuickFix, FIX_ALL]
        options = types.CodeActionOptions(kinds, resolve_provider=True)
        server.feature(types.INITIALIZE)(_initialize)
        server.feature(types.SHUTDOWN)(_quit)
        server.feature(types.EXIT)(_quit)
        server.feature(types.TEXT_DOCUMENT_DID_OPEN)(_open)
        server.feature(types.TEXT_DOCUMENT_DID_CHANGE)(_change)
        server.feature(types.TEXT_DOCUMENT_DID_SAVE)(_save)
        server.feature(types.TEXT_DOCUMENT_DID_CLOSE)(_close)
        server.feature(types.WORKSPACE_DID_CHANGE_WATCHED_FILES)(_files_changed)
        server.feature(types.TEXT_DOCUMENT_CODE_ACTION, options)(_code_actions)
        server.feature(types.CODE_ACTION_RESOLVE)(_resolve)
        server.feature(types.TEXT_DOCUMENT_HOVER)(_hover)
        server.start_io(sys.stdin.buffer, output)
