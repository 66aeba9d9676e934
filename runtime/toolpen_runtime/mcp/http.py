"""Serving MCP over streamable HTTP: on loopback, or anywhere with a token."""

from __future__ import annotations

import hmac
import ipaddress
import socket
import sys
from typing import Any

import uvicorn
from mcp.server.lowlevel import Server
from mcp.server.transport_security import TransportSecuritySettings
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from toolpen_sdk.errors import ToolpenError

MIN_TOKEN_LENGTH = 16


class Listener:
    """An address to serve at. It is refused at once if it would be open to others."""

    def __init__(self, host: str, port: int, *, token: str | None) -> None:
        self._host, self._port = "127.0.0.1" if host == "localhost" else host, port
        self._token = None if token is None else token.strip()
        try:
            address = ipaddress.ip_address(self._host)
        except ValueError:
            raise ToolpenError(
                f"{host!r} is not an IP address. Give one, such as 127.0.0.1 or 0.0.0.0."
            ) from None
        self._family = socket.AF_INET6 if address.version == 6 else socket.AF_INET
        self._name = f"[{address}]" if address.version == 6 else str(address)
        if self._token is None and not address.is_loopback:
            raise ToolpenError(
                f"Serving on {host} needs a token. Set TOOLPEN_SERVE_TOKEN, or pass --token-file."
            )
        if self._token is not None and (
            len(self._token) < MIN_TOKEN_LENGTH or not self._token.isascii()
        ):
            raise ToolpenError(f"The token must be at least {MIN_TOKEN_LENGTH} ASCII characters.")

    def serve(self, server: Server[Any]) -> None:
        app = server.streamable_http_app(
            stateless_http=True, transport_security=self._rebinding_protection()
        )
        config = uvicorn.Config(
            self._guarded(app), interface="asgi3", log_level="warning", timeout_graceful_shutdown=5
        )
        try:
            listening = socket.create_server((self._host, self._port), family=self._family)
        except OSError as error:
            raise ToolpenError(
                f"Cannot listen on {self._name}:{self._port}: {error.strerror}."
            ) from None
        with listening:
            print(
                f"Serving at http://{self._name}:{listening.getsockname()[1]}/mcp",
                file=sys.stderr,
                flush=True,
            )
            uvicorn.Server(config).run(sockets=[listening])

    def _rebinding_protection(self) -> TransportSecuritySettings:
        """With no token, the Host and Origin headers are all that keeps a web page from calling the tools."""
        hosts = [f"{name}{port}" for name in (self._name, "localhost") for port in ("", ":*")]
        return TransportSecuritySettings(
            enable_dns_rebinding_protection=self._token is None,
            allowed_hosts=hosts,
            allowed_origins=[f"http://{host}" for host in hosts],
        )

    def _guarded(self, app: ASGIApp) -> ASGIApp:
        async def guard(scope: Scope, receive: Receive, send: Send) -> None:
            answer = app
            if scope["type"] == "http" and scope["path"] == "/healthz":
                answer = PlainTextResponse("ok\n")
            elif scope["type"] != "lifespan" and not self._admits(
                dict(scope["headers"]).get(b"authorization", b"")
            ):
                answer = PlainTextResponse(
                    "A bearer token is required.\n", 401, {"WWW-Authenticate": "Bearer"}
                )
            await answer(scope, receive, send)

        return guard

    def _admits(self, authorization: bytes) -> bool:
        scheme, _, given = authorization.partition(b" ")
        return self._token is None or (
            scheme.lower() == b"bearer" and hmac.compare_digest(given, self._token.encode())
        )
