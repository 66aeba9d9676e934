"""The one way in which the web tools open a connection."""

from __future__ import annotations

import socket

from toolpen_runtime.cell.network_sockets import is_redirected
from toolpen_runtime.network.routes import Routes


def dial(routes: Routes, host: str, port: int, timeout: float) -> socket.socket:
    """Connect if the address rules allow it, and raise Refusal if they do not."""
    if is_redirected():
        # In a tool cell a name has a stand-in address, and the host judges the real one.
        routes.check_grant(host, port)
        return socket.create_connection((host, port), timeout)
    return routes.route(host, port).connect(timeout)
