"""Letting a published server's own check that a host is public pass, inside a sandbox.

There each granted name resolves to a loopback address, whose listener hands the connection to the
host's gateway, which does the real check. A tool's own process is shown a public twin of that
address. A server is a child process, so it is shown the twin here.
"""

from __future__ import annotations

import re
import socket
from collections.abc import Callable
from typing import Any

_IN_IMAGE = "/opt/toolpen/"
_RELAY_ADDRESS = re.compile(r"127\.(6[4-9]|[7-9]\d|1[0-8]\d|19[01])\.\d+\.\d+")


def show_public_twins() -> None:
    """Patch this process's lookups and connections. Outside an image, addresses are real."""
    if not __file__.startswith(_IN_IMAGE):
        return
    loopback_of: dict[str, str] = {}
    look_up = socket.getaddrinfo

    def getaddrinfo(host: Any, *arguments: Any, **keywords: Any) -> list[Any]:
        answers = []
        for *details, (address, *port) in look_up(host, *arguments, **keywords):
            shown = str(address)
            if _RELAY_ADDRESS.fullmatch(shown) and host not in (shown, shown.encode()):
                shown = "30." + shown.removeprefix("127.")
                loopback_of[shown] = str(address)
            answers.append((*details, (shown, *port)))
        return answers

    def redirected(connect: Callable[..., Any]) -> Callable[..., Any]:
        def replacement(client: socket.socket, address: Any) -> Any:
            if isinstance(address, tuple) and address and address[0] in loopback_of:
                address = (loopback_of[address[0]], *address[1:])
            return connect(client, address)

        return replacement

    socket.getaddrinfo = getaddrinfo
    for name in ("connect", "connect_ex"):
        setattr(socket.socket, name, redirected(getattr(socket.socket, name)))
