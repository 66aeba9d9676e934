"""Watching the HTTP requests that a tool writes: their methods and paths, and its sealed keys."""

import os
import re
import socket
import ssl
from collections.abc import Callable, Iterable
from typing import Any

import h11

from toolpen.testing.guard.patches import Patch
from toolpen.testing.guard.watch import Watch, current
from toolpen_runtime.network.keys import MIN_SCRUBBED_LENGTH, Scrubber, SealedKey
from toolpen_sdk.access.network_rules import HostRule, is_write, normalize_path
from toolpen_sdk.errors import GrantError

_REQUEST_START = re.compile(rb"[A-Z]{3,10} /")


def _send(
    original: Callable[..., Any], connection: Any, data: Any, *more: Any, **named: Any
) -> Any:
    _check(connection, data)
    return original(connection, data, *more, **named)


def _send_pieces(
    original: Callable[..., Any], connection: Any, buffers: Iterable[Any], *more: Any
) -> Any:
    pieces = list(buffers)
    _check(connection, b"".join(pieces))
    return original(connection, pieces, *more)


def _check(connection: Any, data: Any) -> None:
    watch = current.get()
    if not watch or not watch.tool.grants.network:
        return
    data = bytes(data)
    request = _read_request(data)
    if request:
        is_tls = isinstance(connection, ssl.SSLSocket | ssl.SSLObject)
        rest = _check_request(watch, request, 443 if is_tls else 80)
        data = rest + data.partition(b"\r\n\r\n")[2]
    _check_stray_keys(watch, data)


def _read_request(data: bytes) -> h11.Request | None:
    """Return the request whose head these bytes hold. Clients write a head in one piece."""
    if not _REQUEST_START.match(data):
        return None
    reader = h11.Connection(h11.SERVER)
    reader.receive_data(data)
    try:
        event = reader.next_event()
    except h11.RemoteProtocolError:
        return None
    return event if isinstance(event, h11.Request) else None


def _check_request(watch: Watch, request: h11.Request, default_port: int) -> bytes:
    """Refuse a request that is not granted. Return its head, less the keys that are in place."""
    grants = watch.tool.grants
    try:
        server = HostRule.parse(dict(request.headers).get(b"host", b"").decode("latin-1"))
    except GrantError:
        return b""
    host, port = server.host, server.port or default_port
    method, written = request.method.decode(), request.target.decode().partition("?")[0]
    path = normalize_path(written) or written
    shown = f"{method} {server.address}{path}"
    if grants.limits_requests(host, port) and not grants.allows_request(method, host, port, path):
        remedy = watch.remedy("network", f'["{shown}"]')
        _refuse(watch, f"sent {shown}, which it does not declare", remedy)
    if watch.tool.spec.hints.read_only and is_write(method, path):
        _refuse(watch, f"is declared read_only, and sent {shown}", "Take `read_only` off the tool.")

    target, headers = request.target, list(request.headers)
    for seal in grants.seals_for(host, port):
        key = SealedKey(seal, placeholder=_value_of(seal.name), value=b"")
        target = key.put_in_target(target)
        headers = [(name, key.put_in_header(name, value)) for name, value in headers]
    return b"\n".join([target, *(value for _, value in headers)])


def _check_stray_keys(watch: Watch, data: bytes) -> None:
    """In a sandbox the tool has only a placeholder, so a key sent anywhere else would not work."""
    for seal in watch.tool.grants.seals:
        value = _value_of(seal.name)
        if len(value) < MIN_SCRUBBED_LENGTH:
            continue
        if Scrubber([SealedKey(seal, b"", value)]).scrub(data) != data:
            _refuse(
                watch,
                f"sent the sealed secret {seal.name} outside {seal.place} of {seal.host}",
                "Name its host, and its `header` or `query`, in `secrets`. "
                "For a key that must go elsewhere, use the list form.",
            )


def _value_of(name: str) -> bytes:
    return os.fsencode(os.environ.get(name, ""))


def _refuse(watch: Watch, action: str, remedy: str) -> None:
    origin = watch.origin()
    if origin:
        watch.refuse(origin, action, remedy)


PATCHES = (
    *(Patch(socket.socket, name, _send) for name in ("send", "sendall")),
    *(Patch(ssl.SSLSocket, name, _send) for name in ("send", "write")),
    Patch(ssl.SSLObject, "write", _send),
    *([Patch(socket.socket, "sendmsg", _send_pieces)] if hasattr(socket.socket, "sendmsg") else []),
)
