"""Fetching a URL that a model chose, under the address rules and limits on time and size."""

from __future__ import annotations

import functools
import http.client
import socket
import ssl
import threading
import time
import zlib
from contextlib import closing, suppress
from dataclasses import dataclass
from urllib.parse import quote, urljoin, urlsplit

from toolpen_runtime.cell.network_wire import join_host_port
from toolpen_runtime.network.routes import Routes
from toolpen_runtime.web.dialling import dial
from toolpen_sdk import __version__
from toolpen_sdk.access.network_rules import plain_host
from toolpen_sdk.errors import ToolError
from toolpen_sdk.text import shorten

MAX_BYTES = 3_000_000
MAX_REDIRECTS = 10

_PORTS = {"http": 80, "https": 443}
_REDIRECTS = (301, 302, 303, 307, 308)
_URL_PUNCTUATION = "!#$%&'()*+,/:;=?@[]~"
_HEADERS = {
    "User-Agent": f"Mozilla/5.0 (compatible; toolpen/{__version__})",
    "Accept": "text/html, text/*;q=0.9, application/json;q=0.9, */*;q=0.5",
    "Accept-Encoding": "gzip",
}


@dataclass(frozen=True)
class Page:
    url: str
    """Where the redirects led."""
    media_type: str
    charset: str | None
    body: bytes
    is_cut: bool


def fetch(url: str, routes: Routes, seconds: float) -> Page:
    """Return a page, or raise ToolError in words for a model. `seconds` covers the redirects."""
    deadline = time.monotonic() + seconds
    for _ in range(MAX_REDIRECTS + 1):
        try:
            outcome = _request(url, routes, deadline)
        except PermissionError as refusal:
            raise ToolError(refusal.strerror or str(refusal)) from None
        except (OSError, ValueError, http.client.HTTPException, zlib.error) as error:
            if time.monotonic() >= deadline:
                raise _failure(url, f"it took more than {seconds:g} s") from None
            raise _failure(url, str(error)) from None
        if isinstance(outcome, Page):
            return outcome
        url = outcome
    raise _failure(url, f"there were more than {MAX_REDIRECTS} redirects")


def _failure(url: str, problem: str) -> ToolError:
    return ToolError(f"Could not fetch {shorten(url, 200)}: {shorten(problem, 300)}")


def _request(url: str, routes: Routes, deadline: float) -> Page | str:
    """Make one request, and return the page or the URL that it redirects to."""
    parts = urlsplit(url)
    if parts.scheme not in _PORTS or not parts.hostname:
        raise ValueError("give a whole URL that starts with http:// or https://")
    if parts.username is not None:
        raise ValueError("a URL with a user name or password is not accepted")
    host, port = plain_host(parts.hostname), parts.port or _PORTS[parts.scheme]
    query = f"?{parts.query}" if parts.query else ""
    target = quote((parts.path or "/") + query, _URL_PUNCTUATION)
    seconds = max(deadline - time.monotonic(), 0.001)
    # The client gets a checked socket and no name, so it cannot connect by itself.
    client = http.client.HTTPConnection("", timeout=seconds)
    client.auto_open = False
    authority = join_host_port(host, 0 if port == _PORTS[parts.scheme] else port)
    with (
        dial(routes, host, port, seconds) as connection,
        _Cutoff(connection, deadline),
        closing(client),
    ):
        connection.settimeout(seconds)
        client.sock = connection
        if parts.scheme == "https":
            client.sock = _tls().wrap_socket(connection, server_hostname=host)
        client.request("GET", target, headers={"Host": authority, **_HEADERS})
        with client.getresponse() as response:
            location = response.getheader("Location")
            if response.status in _REDIRECTS and location:
                # Headers are read as Latin-1, whatever their bytes meant.
                return urljoin(url, quote(location, _URL_PUNCTUATION, "latin-1"))
            if response.status >= 300:
                raise ValueError(f"the server answered {response.status} {response.reason}")
            body = _read_body(response)
    headers = response.headers
    media_type = headers.get_content_type() if "Content-Type" in headers else "text/html"
    return Page(
        url, media_type, headers.get_content_charset(), body[:MAX_BYTES], len(body) > MAX_BYTES
    )


def _read_body(response: http.client.HTTPResponse) -> bytes:
    body = response.read(MAX_BYTES + 1)
    if len(body) <= MAX_BYTES and response.length:
        raise ValueError("the server closed the connection in the middle of the page")
    encoding = response.getheader("Content-Encoding", "identity").lower()
    if encoding in ("gzip", "x-gzip", "deflate"):
        return zlib.decompressobj(zlib.MAX_WBITS | 32).decompress(body, MAX_BYTES + 1)
    if encoding != "identity":
        raise ValueError(f"the server sent the encoding {encoding!r}, which was not asked for")
    return body


@functools.cache
def _tls() -> ssl.SSLContext:
    return ssl.create_default_context()


class _Cutoff:
    """Ends a connection at a deadline. A socket's own time-out starts again with each byte."""

    def __init__(self, connection: socket.socket, deadline: float) -> None:
        self._twin = connection.dup()  # TLS takes the original's descriptor away.
        self._deadline = deadline
        self._timer = threading.Timer(deadline - time.monotonic(), self._cut)

    def __enter__(self) -> None:
        self._timer.daemon = True
        self._timer.start()

    def __exit__(self, *_: object) -> None:
        self._timer.cancel()
        self._timer.join()
        self._twin.close()
        if time.monotonic() >= self._deadline:
            raise TimeoutError

    def _cut(self) -> None:
        with suppress(OSError):
            self._twin.shutdown(socket.SHUT_RDWR)
