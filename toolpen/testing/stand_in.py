"""A web server on loopback that answers for a declared host, over HTTP and HTTPS alike."""

import json
import socket
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from email.message import Message
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from socketserver import TCPServer
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from toolpen_runtime.network.authority import Authority
from toolpen_runtime.network.names import TLS_HANDSHAKE


@dataclass(frozen=True)
class Request:
    """What a tool sent. `query` has the last value of each name, and `url` has them all."""

    method: str
    url: str
    headers: Message = field(repr=False)
    body: bytes

    @property
    def path(self) -> str:
        return self.url.partition("?")[0]

    @property
    def query(self) -> dict[str, str]:
        return dict(parse_qsl(urlsplit(self.url).query, keep_blank_values=True))

    def json(self) -> Any:
        return json.loads(self.body)


Handler = Callable[[Request], object]


@cache
def authority() -> Authority:
    """Return this process's own certificate authority."""
    return Authority(["*"])


class StandIn(ThreadingHTTPServer):
    def __init__(self, host: str, handler: Handler) -> None:
        super().__init__(("127.0.0.1", 0), _Exchange)
        self.host, self.handler = host, handler
        self.requests: list[Request] = []
        self.errors: list[BaseException] = []
        self._tls = authority().server_context(host)
        threading.Thread(
            target=self.serve_forever, args=(0.01,), name="toolpen-stand-in", daemon=True
        ).start()

    def server_bind(self) -> None:
        TCPServer.server_bind(self)  # HTTPServer's own would look this machine's name up.

    def finish_request(self, request: Any, client_address: Any) -> None:
        with suppress(OSError):  # The client has gone, as it will in a test of time-outs.
            if request.recv(1, socket.MSG_PEEK) == TLS_HANDSHAKE:
                request = self._tls.wrap_socket(request, server_side=True)
            with request:
                _Exchange(request, client_address, self)

    def close(self) -> None:
        self.shutdown()
        self.server_close()


class _Exchange(BaseHTTPRequestHandler):
    server: StandIn
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def __getattr__(self, name: str) -> Callable[[], None]:
        if name.startswith("do_"):
            return self._answer
        raise AttributeError(name)

    def _answer(self) -> None:
        request = Request(self.command, self.path, self.headers, self._body())
        self.server.requests.append(request)
        try:
            status, headers, body = _response(self.server.handler(request))
        except BaseException as error:  # pytest's own outcomes are not Exceptions.
            self.server.errors.append(error)
            status, headers, body = 500, {}, b"The stand-in's handler failed."
        self.send_response(status)
        # A client that outlives this test must not keep a connection to its stand-in.
        framing = {"Content-Length": len(body), "Connection": "close"}
        for name, value in {**headers, **framing}.items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def _body(self) -> bytes:
        if self.headers.get("Transfer-Encoding") != "chunked":
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        chunks = []
        while size := int(self.rfile.readline().partition(b";")[0], 16):
            chunks.append(self.rfile.read(size + 2)[:-2])
        self.rfile.readline()
        return b"".join(chunks)

    def log_message(self, format: str, *args: Any) -> None:
        """Stay quiet: a test has the requests."""


def _response(answer: Any) -> tuple[int, dict[str, str], bytes]:
    status, content, *more = answer if isinstance(answer, tuple) else (200, answer)
    if isinstance(content, bytes):
        kind, body = "application/octet-stream", content
    elif isinstance(content, str):
        kind, body = "text/plain; charset=utf-8", content.encode()
    else:
        kind, body = "application/json", json.dumps(content).encode()
    headers = {name.title(): value for given in more for name, value in given.items()}
    return status, {"Content-Type": kind, **headers}, body
