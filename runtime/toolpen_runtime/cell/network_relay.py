"""The relay in a tool cell, which hands the tools' connections to the host.

Each granted name gets a loopback address of its own, and a listener there tells which name a client
meant. Python code is shown that address's public twin, so that a tool's own check of it passes.
"""

from __future__ import annotations

import errno
import ipaddress
import os
import socket
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from itertools import count
from queue import SimpleQueue

from toolpen_runtime.cell import network_dns
from toolpen_runtime.cell import network_wire as wire
from toolpen_runtime.cell.network_streams import Streams
from toolpen_sdk.access.network_rules import HostRule, plain_host

LOOPBACK = "127.0.0.1"
MAX_NAMES_WITH_LISTENERS = 256
MAX_ADDRESSES = 0xFFFE

# 30.0.0.0/8 is public on paper, and no service lives there.
_PUBLIC_PREFIX = "30."
_LOOPBACK_PREFIX = "127."


def parse_address(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    """Return the address that a text spells, an IPv4-mapped one as IPv4, or None for a name."""
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return None
    return getattr(address, "ipv4_mapped", None) or address


def is_own(host: str) -> bool:
    """Tell whether a name or address means the cell itself."""
    address = parse_address(host)
    if address is None:
        return host in ("", "localhost", socket.gethostname().lower())
    return address.is_loopback or address.is_unspecified


class Relay:
    def __init__(
        self, rules: list[HostRule], send: Callable[[bytes], None], window: int = wire.WINDOW
    ) -> None:
        self.has_own_network = False
        self._rules = rules
        self._send = send
        self._streams = Streams(send, window=window)
        self._lock = threading.Lock()
        self._connections = count(1)
        self._answers: dict[int, SimpleQueue[OSError | None]] = {}
        # At random, because `local` cells share the host's loopback.
        self._prefix = f"127.{64 + os.urandom(1)[0] % 128}"
        self._allocations = count()
        self._addresses: dict[str, str] = {}
        self._names: dict[str, str] = {}
        self._listeners: dict[str, list[socket.socket]] = {}

    def serve_own_network(self) -> None:
        """Take the addresses that only a cell with a network of its own may take."""
        self.has_own_network = True
        for host in {rule.host for rule in self._rules}:
            if host == "localhost":
                self._listen(host, LOOPBACK)
            elif host.startswith(_LOOPBACK_PREFIX) and parse_address(host):
                self._listen(host, host)
        server = socket.socket(type=socket.SOCK_DGRAM)
        try:
            server.bind((LOOPBACK, 53))
        except OSError:
            server.close()  # This executor keeps low ports for root. Python's sockets still work.
        else:
            self._streams.watch(server, partial(self._answer_query, server))

    def grants(self, host: str, port: int) -> bool:
        """Tell whether the tools declared this host and port. Port 0 stands for any."""
        return port in self._ports(host) if port else bool(self._ports(host))

    def refuse(self, host: str, port: int) -> str:
        """Tell the host of a connection that no grant covers, and return the tool's error."""
        self._send(wire.pack_text(wire.REFUSED, 0, port, host))
        return wire.missing_grant(host, port)

    def address_of(self, name: str) -> str:
        """Return the loopback address that stands for a granted name, and listen there."""
        with self._lock:
            if name not in self._addresses:
                high, low = divmod(next(self._allocations) % MAX_ADDRESSES + 1, 256)
                address = f"{self._prefix}.{high}.{low}"
                self._addresses.pop(self._names.get(address, ""), None)
                self._addresses[name], self._names[address] = address, name
            # A wildcard admits any number of names, so only the latest keep their listeners.
            listeners = self._listeners.pop(name, None)
            self._listeners[name] = listeners or self._listen(name, self._addresses[name])
            if len(self._listeners) > MAX_NAMES_WITH_LISTENERS:
                for listener in self._listeners.pop(next(iter(self._listeners))):
                    self._streams.unwatch(listener)
            return self._addresses[name]

    def name_of(self, host: str) -> str:
        """Return the name that an address stands for. Anything else stands for itself."""
        return self._names.get(self.to_loopback(host), host)

    def to_public(self, host: str) -> str:
        """Return the public twin of a granted name's address, and anything else as it is."""
        if host in self._names and not is_own(self._names[host]):
            return _PUBLIC_PREFIX + host.removeprefix(_LOOPBACK_PREFIX)
        return host

    def to_loopback(self, host: str) -> str:
        """Undo `to_public`."""
        twin = _LOOPBACK_PREFIX + host.removeprefix(_PUBLIC_PREFIX)
        return twin if host.startswith(_PUBLIC_PREFIX) and twin in self._names else host

    def open(self, host: str, port: int, answers: SimpleQueue[OSError | None] | None = None) -> int:
        """Ask for a connection, and return its number. `answers` later gets None or an error."""
        with self._lock:  # The host takes the numbers in order.
            number = next(self._connections)
            self._streams.add(number)
            if answers is not None:
                self._answers[number] = answers
            self._streams.post(wire.pack_text(wire.OPEN, number, port, host))
            self._streams.widen(number)
        return number

    def attach(self, number: int, connection: socket.socket) -> None:
        self._streams.attach(number, connection)

    def abandon(self, number: int) -> None:
        self._answers.pop(number, None)
        self._streams.drop(number, tell=True)

    def settle(self) -> None:
        """Pass on what a tool has just written, as the cell may end once the tool returns."""
        self._streams.settle()

    def __call__(self, frame: bytes) -> None:
        kind, number, payload = wire.unpack(frame)
        if kind not in (wire.OPENED, wire.FAILED):
            self._streams.receive(kind, number, payload)
            return
        error = None
        if kind == wire.FAILED:
            code, _, problem = wire.unpack_text(payload)[1].partition(" ")
            error = OSError(getattr(errno, code, errno.EIO), problem)
            self._streams.drop(number)
        answers = self._answers.pop(number, None)
        if answers:
            answers.put(error)

    def _ports(self, host: str) -> set[int]:
        return {port for rule in self._rules for port in rule.ports if rule.matches(host, port)}

    def _listen(self, name: str, address: str) -> list[socket.socket]:
        listeners = []
        for port in self._ports(name):
            with suppress(OSError):  # Under `local` the port may be taken, or kept for root.
                listener = socket.create_server((address, port), backlog=128)
                self._streams.watch(listener, partial(self._accept, listener, name, port))
                listeners.append(listener)
        return listeners

    def _accept(self, listener: socket.socket, name: str, port: int) -> None:
        with suppress(OSError):
            connection, _ = listener.accept()
            self.attach(self.open(name, port), connection)

    def _answer_query(self, server: socket.socket) -> None:
        with suppress(OSError):
            query, client = server.recvfrom(4096)
            reply = network_dns.answer(query, self._look_up)
            if reply:
                server.sendto(reply, client)

    def _look_up(self, name: str) -> str | None:
        name = plain_host(name)
        if is_own(name):
            return LOOPBACK
        if self.grants(name, 0):
            return self.address_of(name)
        self.refuse(name, 0)
        return None
