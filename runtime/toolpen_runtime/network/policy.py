"""Which HTTP requests of a cell pass, and what is changed in them. Nothing here does I/O."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from urllib.parse import parse_qsl

import h11

from toolpen_runtime.network.keys import Headers, Scrubber, SealedKey
from toolpen_runtime.network.routes import Refusal, is_same_host
from toolpen_sdk.access.grants import Grants, HostRule
from toolpen_sdk.access.network_rules import WEB_PORTS, normalize_path

MAX_SHOWN_PATH = 200

# Web frameworks let these stand in for a request's own method, path or host.
_METHOD_OVERRIDES = (b"x-http-method-override", b"x-http-method", b"x-method-override")
_TARGET_OVERRIDES = (b"x-original-url", b"x-rewrite-url", b"x-forwarded-host")
_METHODS_WITH_BODIES = (b"POST", b"PUT", b"PATCH")


@dataclass(frozen=True)
class Policy:
    """The rules for the requests to one host and port."""

    host: str
    port: int
    keys: tuple[SealedKey, ...]
    running: Callable[[], Iterable[Grants]] | None
    """Returns the grants of the calls that are running. None if any request may pass."""
    allows_plain_keys: bool
    """Whether a key may be sent without TLS."""

    def admit(self, request: h11.Request, *, is_tls: bool, scrubber: Scrubber) -> h11.Request:
        """Return the request to send in place of a tool's, or raise Refusal."""
        self._check_form(request)
        target, headers = request.target, list(request.headers.raw_items())
        names = {name for name, _ in request.headers}
        if b"host" not in names:  # HTTP/1.0 needs none, but it goes on as HTTP/1.1.
            headers.insert(0, (b"Host", self._address.encode()))
        if self.running is not None:
            target = self._check_grants(request, list(self.running()))
            if _has_body(request) and request.method not in _METHODS_WITH_BODIES:
                # A server that expects no body here would read it as a further request.
                headers = _with_header(headers, b"Connection", b"close")
        if self.keys:
            sealed = self._put_keys_in(target, headers, scrubber)
            if sealed != (target, headers) and not (is_tls or self.allows_plain_keys):
                raise self.refusal(request, "a sealed key is sent only over HTTPS")
            target, headers = sealed
            headers = _with_header(headers, b"Accept-Encoding", b"identity")
        return h11.Request(method=request.method, target=target, headers=headers)

    def refusal(self, request: h11.Request, reason: str) -> Refusal:
        method, path = describe(request)
        return Refusal(f"The request {method} {self._address}{path} was refused: {reason}.")

    @property
    def why_inspected(self) -> str:
        """Why the requests are read, as a clause."""
        if self.keys:
            return f"toolpen reads each request to it, to put in {self.keys[0].seal.name}"
        return "toolpen reads each request to it, to check the method and path"

    @property
    def _address(self) -> str:
        return HostRule(self.host, None if self.port in WEB_PORTS else self.port).address

    def _check_form(self, request: h11.Request) -> None:
        headers = dict(request.headers)
        if not request.http_version.startswith(b"1."):
            raise self.refusal(request, f"it is HTTP/2, and {self.why_inspected}. Use HTTP/1.1")
        if b"upgrade" in headers or request.method == b"CONNECT":
            raise self.refusal(
                request, f"it asks for an upgrade, as a WebSocket does, and {self.why_inspected}"
            )
        if not request.target.startswith(b"/") or b"#" in request.target:
            raise self.refusal(request, "its target is not a path")
        if b"content-length" in headers and b"transfer-encoding" in headers:
            raise self.refusal(request, "it has both Content-Length and Transfer-Encoding")
        if b"host" in headers and not is_same_host(headers[b"host"], self.host, self.port):
            raise self.refusal(request, "its Host header names another host")
        for name in headers:
            if name.replace(b"_", b"-") in _TARGET_OVERRIDES:
                raise self.refusal(request, f"the header {name.decode()} could redirect it")

    def _check_grants(self, request: h11.Request, running: list[Grants]) -> bytes:
        """Return the request's target with its path normalised, if a running call may ask that."""
        written, mark, query = request.target.decode().partition("?")
        path = normalize_path(written)
        if path is None:
            raise self.refusal(request, "its path has a disguised `..`")
        if not running:
            raise self.refusal(request, "no call of a tool is running")
        for method in (request.method.decode(), *_method_overrides(request, query)):
            if not any(one.allows_request(method, self.host, self.port, path) for one in running):
                grant = f"{ascii(method)[1:-1][:20]} {self._address}{path[:MAX_SHOWN_PATH]}"
                raise self.refusal(request, f'the tool lacks the grant network=["{grant}"]')
        return f"{path}{mark}{query}".encode()

    def _put_keys_in(
        self, target: bytes, headers: Headers, scrubber: Scrubber
    ) -> tuple[bytes, Headers]:
        for key in self.keys:
            target = key.put_in_target(target)
        sent = []
        for name, written in headers:
            value = written
            for key in self.keys:
                value = key.put_in_header(name, value)
            # A Basic token, or a short key, is known only in the form in which it was sent.
            if value != written and scrubber.scrub(value) != written:
                scrubber.add(value, written)
                scrubber.add(value.rpartition(b" ")[2], written.rpartition(b" ")[2])
            sent.append((name, value))
        return target, sent


def describe(request: h11.Request) -> tuple[str, str]:
    """Return a request's method and path, for messages and the audit log."""
    path = request.target.decode().partition("?")[0]
    return request.method.decode()[:20], (normalize_path(path) or path)[:MAX_SHOWN_PATH]


def _method_overrides(request: h11.Request, query: str) -> list[str]:
    methods = [
        value.decode("latin-1")
        for name, value in request.headers
        if name.replace(b"_", b"-") in _METHOD_OVERRIDES
    ]
    methods += [value for name, value in parse_qsl(query) if name == "_method"]
    return [method.upper() for method in methods]


def _has_body(request: h11.Request) -> bool:
    headers = dict(request.headers)
    return b"transfer-encoding" in headers or int(headers.get(b"content-length", 0)) > 0


def _with_header(headers: Headers, name: bytes, value: bytes) -> Headers:
    return [*(header for header in headers if header[0].lower() != name.lower()), (name, value)]
