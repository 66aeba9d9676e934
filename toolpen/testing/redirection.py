"""Pointing a host or a folder at its stand-in, for tools that run in the test's own process."""

import _socket
import itertools
import os
import socket
import ssl
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path, PurePath
from typing import Any

import pytest

from toolpen.testing.guard.patches import Patch
from toolpen_sdk.grants import HostRule

_numbers = itertools.count(1)


@cache
def _alias(host: str) -> str:
    """An address that stands for one host. Nothing ever connects to it, as `connect` swaps it for the real one."""
    return "127.77.{}.{}".format(*divmod(next(_numbers), 256))


def redirect_host(patch: pytest.MonkeyPatch, rule: HostRule, port: int, certificate: str) -> None:
    """Send connections for a host to a port of loopback, and trust the `certificate` of the authority there."""

    def look_up(
        original: Callable[..., Any], host: Any, service: Any, family: int = 0, *options: Any
    ) -> Any:
        if os.fsdecode(host or "").lower().rstrip(".") == rule.host:
            return original(_alias(rule.host), service, socket.AF_INET, *options)
        return original(host, service, family, *options)

    def connect(original: Callable[..., Any], connection: socket.socket, address: Any) -> Any:
        if (
            isinstance(address, tuple)
            and address[0] in (rule.host, _alias(rule.host))
            and address[1] in rule.ports
        ):
            address = ("127.0.0.1", port)
        return original(connection, address)

    def trust(
        original: Callable[..., Any], context: ssl.SSLContext, *arguments: Any, **keywords: Any
    ) -> Any:
        if context.protocol != ssl.PROTOCOL_TLS_SERVER:
            with suppress(ssl.SSLError):  # It is there already.
                context.load_verify_locations(cadata=certificate)
        return original(context, *arguments, **keywords)

    for change in (
        Patch(_socket, "getaddrinfo", look_up),
        *(Patch(socket.socket, name, connect) for name in ("connect", "connect_ex")),
        *(Patch(ssl.SSLContext, name, trust) for name in ("wrap_socket", "wrap_bio")),
    ):
        patch.setattr(change.owner, change.name, change.replacement())
    for name in ("no_proxy", "NO_PROXY"):
        patch.setenv(name, "*")


def redirect_folder(
    patch: pytest.MonkeyPatch, modules: tuple[str, ...], target: str, folder: Path
) -> None:
    """Rebind each path under `target` that the pack's modules, or the classes and objects in them, hold by name."""

    def is_own(name: object) -> bool:
        return str(name).partition(".")[0] in modules

    owners: list[Any] = [module for name, module in list(sys.modules.items()) if is_own(name)]
    members = [value for module in owners for value in vars(module).values()]
    owners += [
        value
        for value in members
        if is_own((value if isinstance(value, type) else type(value)).__module__)
    ]
    for owner in owners:
        for name, value in list(getattr(owner, "__dict__", {}).items()):
            written = value.as_posix() if isinstance(value, PurePath) else value
            if (
                isinstance(written, str)
                and not name.startswith("__")
                and f"{written}/".startswith(f"{target}/")
            ):
                moved = type(value)(f"{folder}{written.removeprefix(target)}")
                if isinstance(owner, type):
                    patch.setattr(owner, name, moved)
                else:
                    patch.setitem(vars(owner), name, moved)
