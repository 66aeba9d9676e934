"""Redirecting Python's own sockets to the relay.

Seen from here, a connection still has its name, port and caller. So a refusal can be an exception
that names the grant, and an address, or a port that only root may listen on, is as easy as a name.
"""

from __future__ import annotations

import errno
import functools
import os
import socket
import sys
from queue import Empty, SimpleQueue
from typing import Any

from toolpen_runtime.cell.network_relay import LOOPBACK, Relay, is_own, parse_address
from toolpen_sdk.access.network_rules import WEB_PORTS, plain_host

_LOOKUPS = ("getaddrinfo", "gethostbyname", "gethostbyname_ex")
_METHODS = ("connect", "connect_ex", "getpeername")
_real = {name: getattr(socket, name) for name in _LOOKUPS}
_real |= {name: getattr(socket.socket, name) for name in _METHODS}
# These look a name up in Python and hand the address to C code, for which it must be a real one.
_RESOLVE_FOR_C = ("psycopg",)
_LOOPBACK_SECONDS = 10
_redirected = False


def redirect(relay: Relay) -> None:
    global _redirected
    _redirected = True
    redirection = _Redirection(relay)
    for name in _LOOKUPS:
        setattr(socket, name, _replacement(name, redirection))
    for name in _METHODS:
        setattr(socket.socket, name, _replacement(name, redirection))


def is_redirected() -> bool:
    """Tell whether this process is a tool cell, whose connections the host judges."""
    return _redirected


def _replacement(name: str, redirection: _Redirection) -> Any:
    process = os.getpid()
    # A forked child has no relay thread. It reaches its parent's as C code does.
    in_child = redirection.in_child(name)

    @functools.wraps(_real[name])
    def replacement(*arguments: Any, **keywords: Any) -> Any:
        function = getattr(redirection, name) if os.getpid() == process else in_child
        return function(*arguments, **keywords)

    return replacement


class _Redirection:
    def __init__(self, relay: Relay) -> None:
        self._relay = relay

    def in_child(self, name: str) -> Any:
        def connect(client: socket.socket, address: Any) -> Any:
            if _is_endpoint(address):  # The parent may have looked the name up.
                address = (self._relay.to_loopback(_text(address[0])), *address[1:])
            return _real[name](client, address)

        return connect if name.startswith("connect") else _real[name]

    def getaddrinfo(
        self, host: Any, port: Any, family: int = 0, type: int = 0, proto: int = 0, flags: int = 0
    ) -> Any:
        if host is not None and not flags & socket.AI_NUMERICHOST:
            number = _real["getaddrinfo"](LOOPBACK, port, socket.AF_INET, type, proto)[0][4][1]
            host = self._stand_in(host, number)
        return _real["getaddrinfo"](host, port, family, type, proto, flags & ~socket.AI_ADDRCONFIG)

    def gethostbyname(self, host: str) -> Any:
        return _real["gethostbyname"](self._stand_in(host, 0))

    def getpeername(self, client: socket.socket) -> Any:
        peer = _real["getpeername"](client)
        if client.family != socket.AF_INET:
            return peer
        return self._relay.to_public(peer[0]), peer[1]

    def gethostbyname_ex(self, host: str) -> tuple[str, list[str], list[str]]:
        return host, [], [self.gethostbyname(host)]

    def connect_ex(self, client: socket.socket, address: Any) -> int:
        try:
            self.connect(client, address)
        except OSError as error:
            return error.errno or errno.EAGAIN
        return 0

    def connect(self, client: socket.socket, address: Any) -> None:
        is_internet = client.family in (socket.AF_INET, socket.AF_INET6)
        if not (is_internet and client.type == socket.SOCK_STREAM and _is_endpoint(address)):
            _real["connect"](client, address)
            return
        host, port = self._relay.name_of(_text(address[0])), address[1]
        if port and self._relay.grants(host, port):
            self._connect_through_relay(client, host, port)
        elif is_own(host):
            try:
                _connect_at_once(client, address)  # To a server that the tool started.
            except ConnectionRefusedError:
                refusal = self._relay.refuse(host, port)
                raise ConnectionRefusedError(errno.ECONNREFUSED, refusal) from None
        else:
            raise PermissionError(errno.EACCES, self._relay.refuse(host, port))

    def _stand_in(self, host: str | bytes, port: int) -> str | bytes:
        name = _text(host)
        if parse_address(name) is not None:
            return host
        if name and self._relay.grants(name, port):
            address = self._relay.address_of(name)
            may_be_for_c = any(module in sys.modules for module in _RESOLVE_FOR_C)
            if may_be_for_c and port not in (0, *WEB_PORTS):
                return address
            return self._relay.to_public(address)
        if is_own(name):
            return host
        raise socket.gaierror(socket.EAI_NONAME, self._relay.refuse(name, port))

    def _connect_through_relay(self, client: socket.socket, host: str, port: int) -> None:
        # An event loop cannot wait here. Its socket is connected at once, and reset on a failure.
        answers: SimpleQueue[OSError | None] | None = None
        if client.getblocking():
            answers = SimpleQueue()
        # On the name's own address, so that the peer is what was looked up. macOS has only one.
        has_address = self._relay.has_own_network and not parse_address(host)
        address = self._relay.address_of(host) if has_address else LOOPBACK
        number = self._relay.open(host, port, answers)
        try:
            if answers is not None:
                _wait_until_open(answers, client.gettimeout())
            self._relay.attach(number, _other_end(client, address))
        except BaseException:
            self._relay.abandon(number)
            raise


def _wait_until_open(answers: SimpleQueue[OSError | None], timeout: float | None) -> None:
    try:
        error = answers.get(timeout=timeout)
    except Empty:
        raise TimeoutError("timed out") from None
    if error:
        raise error


def _other_end(client: socket.socket, address: str) -> socket.socket:
    """Connect a socket over loopback, and return the socket that it is connected to."""
    with socket.create_server((address, 0)) as listener:
        listener.settimeout(_LOOPBACK_SECONDS)
        host = address if client.family == socket.AF_INET else f"::ffff:{address}"
        _connect_at_once(client, (host, listener.getsockname()[1]))
        while True:
            connection, (_, port) = listener.accept()
            if port == client.getsockname()[1]:
                return connection
            connection.close()


def _connect_at_once(client: socket.socket, address: Any) -> None:
    timeout = client.gettimeout()
    client.settimeout(timeout or _LOOPBACK_SECONDS)
    try:
        _real["connect"](client, address)
    finally:
        client.settimeout(timeout)


def _is_endpoint(address: object) -> bool:
    """Tell whether an address is well formed. If it is not, Python has the better error."""
    match address:
        case tuple((str() | bytes(), int(port), *_)):
            return 0 <= port < 65536
    return False


def _text(host: str | bytes) -> str:
    name = plain_host(host.decode("ascii", "backslashreplace") if isinstance(host, bytes) else host)
    return str(parse_address(name) or name)
