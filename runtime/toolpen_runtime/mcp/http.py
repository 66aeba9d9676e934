"""Serving MCP over streamable HTTP. Each bearer token is a caller."""

from __future__ import annotations

import hmac
import ipaddress
import json
import re
import socket
import sys
from collections import OrderedDict
from collections.abc import Collection, Sequence

import anyio
import uvicorn
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from mcp.server.transport_security import RequestBodyLimitMiddleware
from sse_starlette.sse import AppStatus
from starlette.datastructures import Headers
from starlette.requests import ClientDisconnect, Request
from starlette.responses import PlainTextResponse, Response
from starlette.types import Message, Receive, Scope, Send

from toolpen_runtime.broker.flows.guard import FlowGuard
from toolpen_runtime.mcp.elicitation import Context
from toolpen_runtime.mcp.server import PackServer, Source
from toolpen_sdk.errors import ToolpenError

MIN_TOKEN_LENGTH = 16
MAX_REQUEST_BYTES = 4 * 2**20
MAX_SESSIONS_PER_CALLER = 256
SHUTDOWN_SECONDS = 5

_SESSION_HEADER = "mcp-session-id"
_LOCAL_ORIGIN = re.compile(r"https?://(?:localhost|127\.0\.0\.1|\[::1\])(?::\d+)?")


def read_tokens(text: str, source: str) -> list[str]:
    """Return the tokens of a text that has one on each line, besides blanks and comments."""
    tokens: list[str] = []
    for number, line in enumerate(text.splitlines(), start=1):
        token = line.strip()
        if not token or token.startswith("# "):
            continue
        if not re.fullmatch(f"[!-~]{{{MIN_TOKEN_LENGTH},}}", token):
            raise ToolpenError(
                f"{source}, line {number}: a token must be at least {MIN_TOKEN_LENGTH} ASCII "
                "characters, with no space."
            )
        if token in tokens:
            raise ToolpenError(f"{source}, line {number}: each caller needs a different token.")
        tokens.append(token)
    if not tokens:
        raise ToolpenError(
            f"{source} holds no token. Give one of at least {MIN_TOKEN_LENGTH} characters."
        )
    return tokens


class Listener:
    """An address to serve at. A wrong one is refused at once, before any pack is loaded."""

    def __init__(
        self, host: str, port: int, *, tokens: Sequence[str], origins: Collection[str] = ()
    ) -> None:
        try:
            self._address = ipaddress.ip_address("127.0.0.1" if host == "localhost" else host)
        except ValueError:
            raise ToolpenError(
                f"{host!r} is not an IP address. Give one, such as 127.0.0.1 or 0.0.0.0."
            ) from None
        self._port, self._tokens, self._origins = port, tokens, origins

    def serve(self, server: PackServer) -> None:
        server.warm()
        is_ipv6 = self._address.version == 6
        name = f"[{self._address}]" if is_ipv6 else str(self._address)
        family = socket.AF_INET6 if is_ipv6 else socket.AF_INET
        try:
            listening = socket.create_server((str(self._address), self._port), family=family)
        except OSError as error:
            raise ToolpenError(f"Cannot listen on {name}:{self._port}: {error.strerror}.") from None
        app = _App(server, self._tokens, self._origins)
        config = uvicorn.Config(
            app,
            interface="asgi3",
            log_level="warning",
            timeout_graceful_shutdown=1,
        )
        with listening:
            port = listening.getsockname()[1]
            print(f"Serving at http://{name}:{port}/mcp", file=sys.stderr, flush=True)
            _WebServer(config, app).run(sockets=[listening])


class _WebServer(uvicorn.Server):
    """At a signal, lets running calls answer before the streams of events are ended."""

    def __init__(self, config: uvicorn.Config, app: _App) -> None:
        super().__init__(config)
        self._app = app
        AppStatus.disable_automatic_graceful_drain()  # type: ignore[no-untyped-call]

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        for listener in self.servers:
            listener.close()
        with anyio.move_on_after(SHUTDOWN_SECONDS):
            while self._app.open_posts and not self.force_exit:
                await anyio.sleep(0.05)
        AppStatus.should_exit = True
        await super().shutdown(sockets)


class _App:
    """A client that shakes hands gets a session, in which it can be asked. Others need none."""

    def __init__(self, server: PackServer, tokens: Sequence[str], origins: Collection[str]) -> None:
        self._server = server
        self._tokens = [token.encode() for token in tokens]
        self._origins = {origin.rstrip("/").lower() for origin in origins}
        self.open_posts = 0
        self._sessions: list[OrderedDict[str, FlowGuard]] = [OrderedDict() for _ in tokens]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self._live(receive, send)
        elif scope["type"] == "http":
            answer = self._refusal(scope) or RequestBodyLimitMiddleware(
                self._route, MAX_REQUEST_BYTES
            )
            await answer(scope, receive, send)

    async def _live(self, receive: Receive, send: Send) -> None:
        sdk_server = self._server.for_transport(_source_of)
        self._stateful = StreamableHTTPSessionManager(sdk_server)
        self._stateless = StreamableHTTPSessionManager(sdk_server, stateless=True)
        await receive()
        async with self._stateful.run(), self._stateless.run():
            await send({"type": "lifespan.startup.complete"})
            await receive()
        await send({"type": "lifespan.shutdown.complete"})

    def _refusal(self, scope: Scope) -> Response | None:
        """Return the response to a request that goes no further, and note who makes any other."""
        headers = Headers(scope=scope)
        if scope["path"] == "/healthz":
            return PlainTextResponse("ok\n")
        for origin in map(str.lower, headers.getlist("origin")):
            if origin not in self._origins and not _LOCAL_ORIGIN.fullmatch(origin):
                return PlainTextResponse("This Origin needs the server's --allow-origin.\n", 403)
        scheme, _, token = headers.get("authorization", "").encode("latin-1").partition(b" ")
        matches = [hmac.compare_digest(token.strip(), known) for known in self._tokens]
        if scheme.lower() != b"bearer" or not any(matches):
            challenge = {"WWW-Authenticate": "Bearer"}
            return PlainTextResponse("A bearer token is required.\n", 401, challenge)
        if scope["path"].rstrip("/") != "/mcp":
            return PlainTextResponse("MCP is served at /mcp.\n", 404)
        caller = scope["toolpen.caller"] = matches.index(True)
        if _SESSION_HEADER in headers and headers[_SESSION_HEADER] not in self._sessions[caller]:
            return PlainTextResponse("No such session. Begin another.\n", 404)
        return None

    async def _route(self, scope: Scope, receive: Receive, send: Send) -> None:
        request, caller = Request(scope, receive), scope["toolpen.caller"]
        try:
            body = await request.body()
        except ClientDisconnect:
            return
        sessions, session = self._sessions[caller], request.headers.get(_SESSION_HEADER)
        flows = None
        if session:
            flows = sessions.pop(session, None)
            if flows and request.method != "DELETE":
                sessions[session] = flows  # At the end, as the one that was used last.
        scope["toolpen.source"] = Source(caller, body, flows, cancels_by_disconnect=not session)
        unread: list[Message] = [{"type": "http.request", "body": body}]

        async def replay() -> Message:
            return unread.pop() if unread else await receive()

        async def note_session(message: Message) -> None:
            opened = Headers(raw=list(message.get("headers", ()))).get(_SESSION_HEADER)
            if opened and not session:
                sessions[opened] = FlowGuard(self._server.callers.check_flows)
                if len(sessions) > MAX_SESSIONS_PER_CALLER:
                    sessions.popitem(last=False)
            await send(message)

        manager = self._stateful if session or _is_handshake(body) else self._stateless
        is_post = request.method == "POST"
        self.open_posts += is_post
        try:
            await manager.handle_request(scope, replay, note_session)
        finally:
            self.open_posts -= is_post


def _source_of(context: Context) -> Source:
    source: Source = context.request.scope["toolpen.source"]  # type: ignore[union-attr]
    return source


def _is_handshake(body: bytes) -> bool:
    try:
        return b"initialize" in body and json.loads(body)["method"] == "initialize"
    except (ValueError, KeyError, TypeError, RecursionError):
        return False
