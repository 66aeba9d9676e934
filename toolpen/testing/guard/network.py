"""Watching the `network` grant."""

import _socket
import ipaddress
import os
import socket
import sys
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from toolpen.testing.guard import requests
from toolpen.testing.guard.files import check_path
from toolpen.testing.guard.patches import Patch
from toolpen.testing.guard.watch import current
from toolpen_sdk.access.network_rules import WEB_PORTS, HostRule

# A client connects to an address, and a grant names the host that the address was looked up for.
_hosts_at: defaultdict[str, list[str]] = defaultdict(list)


def _get_address_info(
    original: Callable[..., Any], host: Any, port: Any, *options: Any, **keywords: Any
) -> Any:
    name = _check_look_up(host, port)
    found = original(host, port, *options, **keywords)
    for *_, address in found:
        _remember(address[0], name)
    return found


def _get_host(original: Callable[..., Any], host: Any) -> Any:
    name = _check_look_up(host, None)
    found = original(host)
    for address in [found] if isinstance(found, str) else found[2]:
        _remember(address, name)
    return found


def _connect(original: Callable[..., Any], connection: socket.socket, *arguments: Any) -> Any:
    address = arguments[-1] if arguments else None
    if sys._getframe(2).f_code.co_name.endswith("socketpair"):
        pass  # Windows makes a pair of sockets by connecting to itself.
    elif isinstance(address, tuple) and connection.family in (socket.AF_INET, socket.AF_INET6):
        host = os.fsdecode(address[0])
        _check([*_hosts_at.get(host, ()), host], address[1])
    elif isinstance(address, str | bytes):
        check_path(address, write=True)
    return original(connection, *arguments)


def _remember(address: str, name: str) -> None:
    if name and name not in _hosts_at[address]:
        _hosts_at[address].insert(0, name)


def _check_look_up(host: Any, port: Any) -> str:
    """Check a name before any resolver hears of it, and return it. An address is not looked up."""
    name = os.fsdecode(host or "")
    with suppress(ValueError):
        ipaddress.ip_address(name)
        return name
    if name:
        _check([name], int(port) if str(port).isdigit() and int(port) else None)
    return name


def _check(hosts: list[str], port: int | None) -> None:
    watch = current.get()
    if not watch:
        return
    rules = watch.tool.grants.rules
    if any(rule.matches(host, port or rule.ports[0]) for rule in rules for host in hosts):
        return
    origin = watch.origin()
    if not origin:
        return
    host = hosts[0]
    remedy = watch.remedy("network", f'["{HostRule(host, None if port in WEB_PORTS else port)}"]')
    if host in ("localhost", "127.0.0.1", "::1"):
        remedy += (
            " If that is the test's own server, stand in for the real host with the "
            "toolpen_host fixture."
        )
    watch.refuse(origin, f"connected to {HostRule(host, port)}, which it does not declare", remedy)


PATCHES = (
    Patch(_socket, "getaddrinfo", _get_address_info),
    *(Patch(socket, name, _get_host) for name in ("gethostbyname", "gethostbyname_ex")),
    *(Patch(socket.socket, name, _connect) for name in ("connect", "connect_ex", "sendto")),
    *requests.PATCHES,
)
