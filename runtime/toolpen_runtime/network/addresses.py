"""Which addresses are public, the same on every Python: `is_global` differs between versions."""

from __future__ import annotations

from ipaddress import IPv4Address, IPv4Network, IPv6Network

from toolpen_runtime.cell.network_relay import parse_address

__all__ = ["is_public", "parse_address"]

# IANA's special-purpose registries.
_SPECIAL_V4 = tuple(
    map(
        IPv4Network,
        (
            "0.0.0.0/8",  # This network
            "10.0.0.0/8",  # Private
            "100.64.0.0/10",  # Carriers' NAT
            "127.0.0.0/8",  # Loopback
            "168.63.129.16/32",  # Public on paper, but on Azure the machine's own control plane
            "169.254.0.0/16",  # Link-local, where clouds keep their metadata
            "172.16.0.0/12",  # Private
            "192.0.0.0/24",  # Protocol assignments
            "192.0.2.0/24",  # Documentation
            "192.88.99.0/24",  # 6to4 relays
            "192.168.0.0/16",  # Private
            "198.18.0.0/15",  # Benchmarks
            "198.51.100.0/24",  # Documentation
            "203.0.113.0/24",  # Documentation
            "224.0.0.0/3",  # Multicast, reserved and broadcast
        ),
    )
)
_GLOBAL_V6 = IPv6Network("2000::/3")
_SPECIAL_V6 = tuple(
    map(
        IPv6Network,
        (
            "2001::/23",  # Protocol assignments, Teredo among them
            "2001:db8::/32",  # Documentation
            "2002::/16",  # 6to4, which can wrap any IPv4 address
            "3fff::/20",  # Documentation
        ),
    )
)
_NAT64 = IPv6Network("64:ff9b::/96")


def is_public(text: str) -> bool:
    """Tell whether a text is a globally routable address of one machine."""
    address = parse_address(text)
    if address is None:
        return False
    if isinstance(address, IPv4Address):
        return not any(address in network for network in _SPECIAL_V4)
    if address.scope_id is not None:
        return False
    if address in _NAT64:
        return is_public(str(IPv4Address(address.packed[-4:])))
    return address in _GLOBAL_V6 and not any(address in network for network in _SPECIAL_V6)
