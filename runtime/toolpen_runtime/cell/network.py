"""The relay in a tool cell, which hands the tools' connections to the broker.

Each granted name is given a loopback address of its own. Python's sockets are redirected (network_sockets.py). C code
and child processes find the address through a DNS server here, and a listener on it tells which name they meant.
None of this is a wall: code that goes round the relay finds a network with nothing on it.
"""

from __future__ import annotations

import errno
import os
import socket
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from itertools import count
from queue import SimpleQueue
from typing import Any

from toolpen_runtime.cell import network_dns, network_sockets
from toolpen_runtime.cell import network_wire as wire
from toolpen_runtime.cell.network_streams import Streams
from toolpen_sdk.grants import HostRule

_LOOPBACK = "127.0.0.1"
_NAMES_WITH_LISTENERS = 256
_ADDRESSES = 0xFFFE


def start(settings: Mapping[str, Any], send: Callable[[bytes], None]) -> Relay:
    """Route this process's connections through `send`. The relay is called with each of the broker's frames."""
    relay = Relay([HostRule.parse(rule) for rule in settings["rules"]], send)
    if settings["isolated"]:
        relay.serve_own_network()
    network_sockets.redirect(relay)
    return relay


class Relay:
    def __init__(self, rules: list[HostRule], send: Callable[[bytes], None]) -> None:
        self._rules = rules
        self._send = send
        self._streams = Streams(send)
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
        for rule in self._rules:
            if rule.host == "localhost" or (
                rule.host.startswith("127.") and rule.host.replace(".", "").isdigit()
            ):
                self._listen(rule.host, _LOOPBACK if rule.host == "localhost" else rule.host)
        server = socket.socket(type=socket.SOCK_DGRAM)
        try:
            server.bind((_LOOPBACK, 53))
        except OSError:
            server.close()  # This executor keeps low ports for root. Python's own sockets still work.
        else:
            self._streams.watch(server, partial(self._answer_query, server))

    def grants(self, host: str, port: int) -> bool:
        """Tell whether the tools declared this host and port, or this host on any port when `port` is 0."""
        return port in self._ports(host) if port else bool(self._ports(host))

    def refuse(self, host: str, port: int) -> str:
        """Tell the broker of a connection that no grant covers, and give the words for the tool."""
        self._send(wire.pack_text(wire.REFUSED, 0, port, host))
        return wire.missing_grant(host, port)

    def address_of(self, name: str) -> str:
        """Give the loopback address that stands for a granted name, and listen there."""
        with self._lock:
            if name not in self._addresses:
                high, low = divmod(next(self._allocations) % _ADDRESSES + 1, 256)
                address = f"{self._prefix}.{high}.{low}"
                self._addresses.pop(self._names.get(address, ""), None)
                self._addresses[name], self._names[address] = address, name
            # A wildcard admits any number of names, so only the latest keep their listeners.
            self._listeners[name] = self._listeners.pop(name, []) or self._listen(
                name, self._addresses[name]
            )
            if len(self._listeners) > _NAMES_WITH_LISTENERS:
                for listener in self._listeners.pop(next(iter(self._listeners))):
                    self._streams.unwatch(listener)
            return self._addresses[name]

    def name_of(self, host: str) -> str:
        """Give the name that an address stands for. Anything else stands for itself."""
        return self._names.get(host, host)

    def open(self, host: str, port: int, answers: SimpleQueue[OSError | None] | None = None) -> int:
        """Ask the broker for a connection, and give its number. `answers` is later given None, or why it failed."""
        with self._lock:  # The broker takes the numbers in order.
            number = next(self._connections)
            self._streams.add(number)
            if answers is not None:
                self._answers[number] = answers
            self._streams.post(wire.pack_text(wire.OPEN, number, port, host))
        return number

    def attach(self, number: int, connection: socket.socket) -> None:
        self._streams.attach(number, connection)

    def abandon(self, number: int) -> None:
        self._answers.pop(number, None)
        self._streams.drop(number, tell=True)

    def settle(self) -> None:
        """Pass on what a tool has just written. The cell may be ended as soon as the tool has returned."""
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
        if answers := self._answers.pop(number, None):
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
            if reply := network_dns.answer(query, self._look_up):
                server.sendto(reply, client)

    def _look_up(self, name: str) -> str | None:
        name = wire.plain_host(name)
        if network_sockets.is_own(name):
            return _LOOPBACK
        if self.grants(name, 0):
            return self.address_of(name)
        self.refuse(name, 0)
        return None
