"""Starting the network of a tool cell.

The relay hands the tools' connections to the host. Python's sockets are redirected to it, and C
code and child processes find it through DNS. None of this is a wall: code that goes round the relay
finds a network with nothing on it.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from toolpen_runtime.cell.network_relay import Relay
from toolpen_runtime.cell.network_sockets import redirect
from toolpen_runtime.cell.network_wire import WINDOW
from toolpen_sdk.access.network_rules import HostRule

__all__ = ["Relay", "start"]


def start(settings: Mapping[str, Any], send: Callable[[bytes], None]) -> Relay:
    """Route this process's connections through `send`. Call the relay with each frame in reply."""
    rules = [HostRule.parse(rule) for rule in settings["rules"]]
    relay = Relay(rules, send, settings.get("window", WINDOW))
    if settings["isolated"]:
        relay.serve_own_network()
    redirect(relay)
    return relay
