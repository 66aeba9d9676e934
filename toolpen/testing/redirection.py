"""Pointing a host or a folder at its stand-in, for tools that run in the test's own process."""

import _socket
import os
import socket
import ssl
import sys
from collections.abc import Callable
from contextlib import suppress
from itertools import product
from pathlib import Path, PurePath
from typing import Any

import pytest

from toolpen.testing.guard.patches import Patch
from toolpen_sdk.access.network_rules import HostRule, plain_host

_aliases: dict[str, str] = {}
# For a host or its alias, and a port, the port of loopback at which its stand-in answers.
_stand_ins: dict[tuple[str, int], int] = {}


def _alias(host: str) -> str:
    """Return an address that stands for one host. `_connect` lets no connection go to it.

    It looks public, as it does in a cell, so that a tool's own check of the address passes.
    """
    return _aliases.setdefault(host, "30.77.{}.{}".format(*divmod(len(_aliases) + 1, 256)))


def _connect(original: Callable[..., Any], connection: socket.socket, address: Any) -> Any:
    if isinstance(address, tuple):
        if address[:2] in _stand_ins:
            address = ("127.0.0.1", _stand_ins[address[:2]])
        elif address[0] in _aliases.values():
            raise ConnectionRefusedError(f"No stand-in answers on port {address[1]} of that host.")
    return original(connection, address)


def redirect_host(patch: pytest.MonkeyPatch, rule: HostRule, port: int, certificate: str) -> None:
    """Send connections for a host to a port of loopback, and trust the authority `certificate`."""
    for endpoint in product((rule.host, _alias(rule.host)), rule.ports):
        patch.setitem(_stand_ins, endpoint, port)

    def is_the_host(host: Any) -> bool:
        return plain_host(os.fsdecode(host or "")) == rule.host

    def look_up_name(original: Callable[..., Any], host: Any) -> Any:
        return original(_alias(rule.host) if is_the_host(host) else host)

    def look_up(
        original: Callable[..., Any], host: Any, service: Any, family: int = 0, *options: Any
    ) -> Any:
        if is_the_host(host):
            return original(_alias(rule.host), service, socket.AF_INET, *options)
        return original(host, service, family, *options)

    def trust(
        original: Callable[..., Any], context: ssl.SSLContext, *arguments: Any, **keywords: Any
    ) -> Any:
        if context.protocol != ssl.PROTOCOL_TLS_SERVER:
            with suppress(ssl.SSLError):  # It is there already.
                context.load_verify_locations(cadata=certificate)
        return original(context, *arguments, **keywords)

    for change in (
        Patch(_socket, "getaddrinfo", look_up),
        Patch(socket, "gethostbyname", look_up_name),
        *(Patch(socket.socket, name, _connect) for name in ("connect", "connect_ex")),
        *(Patch(ssl.SSLContext, name, trust) for name in ("wrap_socket", "wrap_bio")),
    ):
        patch.setattr(change.owner, change.name, change.replacement())
    for name in ("no_proxy", "NO_PROXY"):
        patch.setenv(name, "*")


def redirect_folder(
    patch: pytest.MonkeyPatch, modules: tuple[str, ...], target: str, folder: Path
) -> None:
    """Rebind each path under `target` that the pack's modules, classes and objects hold by name."""

    def is_own(name: object) -> bool:
        return str(name).partition(".")[0] in modules

    owners: list[Any] = [module for name, module in list(sys.modules.items()) if is_own(name)]
    members = [value for module in owners for value in vars(module).values()]
    owners += [value for value in members if is_own(_class_of(value).__module__)]
    for owner in owners:
        for name, value in list(getattr(owner, "__dict__", {}).items()):
            written = value.as_posix() if isinstance(value, PurePath) else value
            is_under_target = isinstance(written, str) and f"{written}/".startswith(f"{target}/")
            if is_under_target and not name.startswith("__"):
                moved = type(value)(f"{folder}{written.removeprefix(target)}")
                if isinstance(owner, type):
                    patch.setattr(owner, name, moved)
                else:
                    patch.setitem(vars(owner), name, moved)


def _class_of(value: object) -> type:
    return value if isinstance(value, type) else type(value)
