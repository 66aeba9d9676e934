"""An editor for `toolpen lsp`: pygls' own client, talking to the real command."""

import asyncio
import sys
from contextlib import asynccontextmanager

from lsprotocol import types
from pygls.lsp.client import LanguageClient


class Client(LanguageClient):
    async def server_exit(self, server):
        self.exit_code = server.returncode


class Editor:
    def __init__(self, root):
        self.root, self.client = root, Client("test", "1")
        self._published, self._arrived = {}, asyncio.Event()
        self._version = 0
        self.is_shut_down = False

        @self.client.feature(types.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS)
        def note(params):
            self._published[params.uri] = params.diagnostics
            self._arrived.set()

    def document(self, name):
        return types.TextDocumentIdentifier((self.root / name).as_uri())

    def open(self, name, text):
        self._published.clear()
        item = types.TextDocumentItem(self.document(name).uri, "python", 0, text)
        self.client.text_document_did_open(types.DidOpenTextDocumentParams(item))

    def type(self, name, text):
        self._published.clear()
        self._version += 1
        document = types.VersionedTextDocumentIdentifier(self._version, self.document(name).uri)
        change = types.TextDocumentContentChangeWholeDocument(text)
        self.client.text_document_did_change(types.DidChangeTextDocumentParams(document, [change]))

    def close(self, name):
        self._published.clear()
        self.client.text_document_did_close(types.DidCloseTextDocumentParams(self.document(name)))

    async def shut_down(self):
        await self.client.shutdown_async(None)
        self._published.clear()
        self.is_shut_down = True

    async def diagnostics(self, name, *, timeout=120):
        """Return what has been published for a file since the last change, waiting for it."""
        async with asyncio.timeout(timeout):
            while self.document(name).uri not in self._published:
                self._arrived.clear()
                await self._arrived.wait()
        return list(self._published[self.document(name).uri])


@asynccontextmanager
async def editor_in(root, *options, capabilities=None):
    editor = Editor(root)
    await editor.client.start_io(sys.executable, "-m", "toolpen", "lsp", *options)
    capabilities = capabilities or types.ClientCapabilities()
    await editor.client.initialize_async(
        types.InitializeParams(capabilities, root_uri=root.as_uri())
    )
    editor.client.initialized(types.InitializedParams())
    try:
        yield editor
    finally:
        async with asyncio.timeout(60):
            if not editor.is_shut_down:
                await editor.shut_down()
            editor.client.exit(None)
            await editor.client.stop()
    assert editor.client.exit_code == 0
