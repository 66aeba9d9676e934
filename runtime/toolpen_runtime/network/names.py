"""Checking that a connection asks its server for the host that was granted.

Many hosts share an address, and the server picks one by the name in the TLS handshake or in `Host`.
A check sees a tool's bytes just before they go on, and stops those that would complete a request
for another name. It holds nothing back, so no protocol stalls.
"""

from __future__ import annotations

import functools
import re
import ssl
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from toolpen_runtime.network.addresses import parse_address
from toolpen_runtime.network.routes import Refusal, refusal_of
from toolpen_sdk.access.network_rules import plain_host

if TYPE_CHECKING:
    import h11

TLS_HANDSHAKE = b"\x16"
MAX_HELLO_BYTES = 64 * 1024
MAX_BYTES_BEFORE_TLS = 4096  # PostgreSQL, SMTP and others begin TLS after a few words.

_TLS_RECORD_KINDS = range(0x14, 0x18)
_CLIENT_HELLO = re.compile(rb"\x16\x03[\x00-\x04]..\x01", re.DOTALL)
_PROXY_OPENINGS = (b"CONNECT ", b"\x05\x01", b"\x05\x02")


class NameCheck:
    """Watches what a tool sends on one connection. `accepts` tells which names may be asked for."""

    def __init__(self, host: str, port: int, accepts: Callable[[str], bool]) -> None:
        self.host, self.port, self._accepts = host, port, accepts
        self._step: Callable[[bytes], None] | None = self._read_opening
        self._opening = b""
        self._hello_size = 0
        self.has_refused = False

    def feed(self, data: bytes | memoryview) -> None:
        """Raise Refusal if the connection must end before these bytes."""
        if self._step and data:
            self._step(bytes(data))

    def _read_opening(self, data: bytes) -> None:
        opening = self._opening = self._opening + data
        hello = _CLIENT_HELLO.search(opening, 0, MAX_BYTES_BEFORE_TLS)
        if self.port == 443 and opening[0] in _TLS_RECORD_KINDS:
            self._start_hello(0)
        elif self.port == 80 and opening.lstrip()[:1].isalpha():
            self._start_requests()
        elif opening.startswith(_PROXY_OPENINGS) and self.port != 443:
            self._step = None  # The granted host is a proxy, and decides what is reached.
        elif hello:
            self._start_hello(hello.start())
        elif len(opening) >= MAX_BYTES_BEFORE_TLS:
            self._step, self._opening = None, b""

    def _start_hello(self, offset: int) -> None:
        self._incoming = ssl.MemoryBIO()
        self._reader: Any = _hello_context().wrap_bio(self._incoming, ssl.MemoryBIO(), True)
        # Clients that begin TLS in mid-stream, such as MySQL's, often give no name.
        self._needs_name = offset == 0 and not parse_address(self.host)
        self._step = self._read_hello
        hello, self._opening = self._opening[offset:], b""
        self._read_hello(hello)

    def _read_hello(self, data: bytes) -> None:
        self._incoming.write(data)
        self._hello_size += len(data)
        try:
            self._reader.do_handshake()
        except ssl.SSLWantReadError:
            if self._hello_size <= MAX_HELLO_BYTES:
                return
        except ssl.SSLError:
            pass
        self._step = None
        if not hasattr(self._reader, "name_asked"):
            if self.port == 443:
                raise self._refusal("its TLS handshake cannot be read")
        elif self._reader.name_asked is not None:
            self._check(self._reader.name_asked, "TLS handshake")
        elif self._needs_name:
            raise self._refusal("its TLS handshake names no host. Give the client the host's name")

    def _start_requests(self) -> None:
        self._http = _request_reader()
        self._may_upgrade = False
        self._step = self._read_requests
        requests, self._opening = self._opening, b""
        self._read_requests(requests)

    def _read_requests(self, data: bytes) -> None:
        import h11

        self._http.receive_data(data)
        try:
            while (event := self._http.next_event()) is not h11.NEED_DATA:
                if isinstance(event, h11.Request):
                    self._check_request(event)
                elif isinstance(event, h11.EndOfMessage):
                    rest = self._http.trailing_data[0]
                    self._http = _request_reader()
                    if rest:
                        self._http.receive_data(rest)
        except h11.RemoteProtocolError:
            self._step = None
            if not self._may_upgrade:
                raise self._refusal("what it sent is not well-formed HTTP") from None

    def _check_request(self, request: h11.Request) -> None:
        headers = dict(request.headers)
        self._may_upgrade = b"upgrade" in headers or request.method == b"PRI"  # HTTP/2
        if b"host" in headers:
            self._check(re.sub(r":\d*$", "", headers[b"host"].decode("latin-1")), "Host header")
        if not request.target.startswith((b"/", b"*")):
            raise self._refusal("the target of its request is not a path")

    def _check(self, name: str, place: str) -> None:
        if not self._accepts(plain_host(name)):
            raise self._refusal(f"its {place} names another host, {name[:253]!a}")

    def _refusal(self, reason: str) -> Refusal:
        self.has_refused = True
        return refusal_of(self.host, self.port, reason)


def _request_reader() -> h11.Connection:
    import h11

    return h11.Connection(h11.SERVER, max_incomplete_event_size=MAX_HELLO_BYTES * 2)


@functools.cache
def _hello_context() -> ssl.SSLContext:
    """Return the settings of a server that OpenSSL runs only until it has read the name."""

    def note_name(reader: Any, name: str | None, _: object) -> int:
        reader.name_asked = name
        return ssl.ALERT_DESCRIPTION_HANDSHAKE_FAILURE

    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.sni_callback = note_name
    with suppress(ssl.SSLError, ValueError):  # Which versions will do is for the real server.
        context.minimum_version = ssl.TLSVersion.MINIMUM_SUPPORTED
        context.set_ciphers("ALL:@SECLEVEL=0")
    return context
