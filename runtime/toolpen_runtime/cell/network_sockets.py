"""Redirecting Python's own sockets to the relay.

Seen from here, a connection still has its name, port and caller. So a refusal can be an exception that names the grant,
and an address, or a port that only root may listen on, is as easy as a name.
"""

from __future__ import annotations

import errno
import functools
import ipaddress
import os
import socket
from queue import Empty, SimpleQueue
from typing import TYPE_CHECKING, Any

from toolpen_runtime.cell.network_wire import plain_host

if TYPE_CHECKING:
    from toolpen_runtime.cell.network import Relay

_LOOKUPS = ("getaddrinfo", "gethostbyname", "gethostbyname_ex")
_CONNECTS = ("connect", "connect_ex")
_real = {name: getattr(socket, name) for name in _LOOKUPS} | {
    name: getattr(socket.socket, name) for name in _CONNECTS
}
_LOOPBACK_SECONDS = 10
_redirected = False


def redirect(relay: Relay) -> None:
    global _redirected
    _redirected = True
    redirection = _Redirection(relay)
    for name in _LOOKUPS:
        setattr(socket, name, _replacement(name, redirection))
    for name in _CONNECTS:
        setattr(socket.socket, name, _replacement(name, redirection))


def is_redirected() -> bool:
    """Tell whether this process is a tool cell, whose connections the broker judges."""
    return _redirected


def is_own(host: str) -> bool:
    """Tell whether a name or address means the cell itself."""
    address = _parse(host)
    if address is None:
        return host in ("", "localhost", socket.gethostname().lower())
    return address.is_loopback or address.is_unspecified


def _replacement(name: str, redirection: _Redirection) -> Any:
    process = os.getpid()

    @functools.wraps(_real[name])
    def replacement(*arguments: Any, **keywords: Any) -> Any:
        # A forked child has no relay thread. It reaches its parent's as C code does.
        return (getattr(redirection, name) if os.getpid() == process else _real[name])(
            *arguments, **keywords
        )

    return replacement


class _Redirection:
    def __init__(self, relay: Relay) -> None:
        self._relay = relay

    def getaddrinfo(
        self, host: Any, port: Any, family: int = 0, type: int = 0, proto: int = 0, flags: int = 0
    ) -> Any:
        if host is not None and not flags & socket.AI_NUMERICHOST:
            number = _real["getaddrinfo"]("127.0.0.1", port, socket.AF_INET, type, proto)[0][4][1]
            host = self._stand_in(host, number)
        return _real["getaddrinfo"](host, port, family, type, proto, flags & ~socket.AI_ADDRCONFIG)

    def gethostbyname(self, host: str) -> Any:
        return _real["gethostbyname"](self._stand_in(host, 0))

    def gethostbyname_ex(self, host: str) -> tuple[str, list[str], list[str]]:
        return host, [], [self.gethostbyname(host)]

    def connect_ex(self, client: socket.socket, address: Any) -> int:
        try:
            self.connect(client, address)
        except OSError as error:
            return error.errno or errno.EAGAIN
        return 0

    def connect(self, client: socket.socket, address: Any) -> None:
        is_tcp = (
            client.family in (socket.AF_INET, socket.AF_INET6) and client.type == socket.SOCK_STREAM
        )
        if not (is_tcp and _is_endpoint(address)):
            _real["connect"](client, address)
            return
        host, port = self._relay.name_of(_text(address[0])), address[1]
        if port and self._relay.grants(host, port):
            self._connect_through_broker(client, host, port)
        elif is_own(host):
            try:
                _connect_at_once(client, address)  # To a server that the tool started.
            except ConnectionRefusedError:
                raise ConnectionRefusedError(
                    errno.ECONNREFUSED, self._relay.refuse(host, port)
                ) from None
        else:
            raise PermissionError(errno.EACCES, self._relay.refuse(host, port))

    def _stand_in(self, host: str | bytes, port: int) -> str | bytes:
        name = _text(host)
        if _parse(name) is not None:
            return host
        if name and self._relay.grants(name, port):
            return self._relay.address_of(name)
        if is_own(name):
            return host
        raise socket.gaierror(socket.EAI_NONAME, self._relay.refuse(name, port))

    def _connect_through_broker(self, client: socket.socket, host: str, port: int) -> None:
        # An event loop cannot wait here. Its socket is connected at once, and is reset if the broker then fails.
        answers: SimpleQueue[OSError | None] | None = (
            SimpleQueue() if client.getblocking() else None
        )
        number = self._relay.open(host, port, answers)
        try:
            if answers is not None and (error := _wait(answers, client.gettimeout())):
                raise error
            self._relay.attach(number, _other_end(client))
        except BaseException:
            self._relay.abandon(number)
            raise


def _wait(answers: SimpleQueue[OSError | None], timeout: float | None) -> OSError | None:
    try:
        return answers.get(timeout=timeout)
    except Empty:
        return TimeoutError("timed out")


def _other_end(client: socket.socket) -> socket.socket:
    """Connect a socket over loopback, and give the socket that it is connected to."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(_LOOPBACK_SECONDS)
        host = "127.0.0.1" if client.family == socket.AF_INET else "::ffff:127.0.0.1"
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
    """Tell whether an address is well formed. For one that is not, Python has the better error."""
    match address:
        case tuple((str() | bytes(), int(port), *_)):
            return 0 <= port < 65536
    return False


def _text(host: str | bytes) -> str:
    name = plain_host(host.decode("ascii", "backslashreplace") if isinstance(host, bytes) else host)
    return str(_parse(name) or name)


def _parse(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return None
    return getattr(address, "ipv4_mapped", None) or address
