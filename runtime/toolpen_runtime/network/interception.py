"""What the inspected connections of one loaded pack share: its keys and its TLS settings."""

from __future__ import annotations

import threading
from collections.abc import Mapping
from typing import TYPE_CHECKING

from toolpen_runtime.network.keys import SealedKey, make_placeholder
from toolpen_sdk.access.grants import Grants, HostRule

if TYPE_CHECKING:
    import ssl

    from toolpen_runtime.network.authority import Authority


class Interception:
    """`secrets` has the real values, and `certificates` more authorities for real servers."""

    def __init__(self, secrets: Mapping[str, str], certificates: str = "") -> None:
        self.placeholders = {name: make_placeholder(value) for name, value in secrets.items()}
        self._secrets, self._certificates = secrets, certificates
        self._authorities: dict[frozenset[str], Authority] = {}
        self._client_context: ssl.SSLContext | None = None
        self._lock = threading.Lock()

    def keys_for(self, grants: Grants, host: str, port: int) -> tuple[SealedKey, ...]:
        return tuple(
            SealedKey(
                seal, self.placeholders[seal.name].encode(), self._secrets[seal.name].encode()
            )
            for seal in grants.seals_for(host, port)
            if self._secrets[seal.name]
        )

    def authority_for(self, grants: Grants) -> Authority:
        """Return the authority that a cell trusts, which is limited to its inspected hosts."""
        from toolpen_runtime.network.authority import Authority

        hosts = inspected_hosts(grants)
        with self._lock:
            if hosts not in self._authorities:
                self._authorities[hosts] = Authority(hosts)
            return self._authorities[hosts]

    def client_context(self) -> ssl.SSLContext:
        """Return the TLS settings towards real servers, whose certificates are verified."""
        import ssl

        import certifi

        with self._lock:
            if self._client_context is None:
                context = ssl.create_default_context()
                context.load_verify_locations(certifi.where(), cadata=self._certificates or None)
                context.set_alpn_protocols(["http/1.1"])
                self._client_context = context
            return self._client_context


def inspected_hosts(grants: Grants) -> frozenset[str]:
    """Return the hosts whose requests are read, for a sealed key or for methods and paths."""
    rules = [rule for rule in grants.rules if rule.methods]
    rules += [HostRule.parse(seal.host) for seal in grants.seals]
    return frozenset(rule.host for rule in rules)
