"""Where a tool that asks for `host:port` is connected, if anywhere. Only the resolver, which is passed in, does I/O."""

from __future__ import annotations

import re
import socket
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import chain, zip_longest

from toolpen_runtime.cell.network_wire import missing_grant, plain_host, spell
from toolpen_runtime.network.addresses import is_public, parse_address
from toolpen_sdk.errors import GrantError
from toolpen_sdk.grants import HostRule

Resolver = Callable[[str], Sequence[str]]
Endpoint = tuple[str, int]

_NAME = re.compile(r"[a-z0-9_-]{1,63}(\.[a-z0-9_-]{1,63})*")
_MAX_ADDRESSES = 6
_SECONDS_FOR_THE_LAST = 30.0
_SECONDS_FOR_EACH_OTHER = 3.0


class Refusal(PermissionError):
    """A connection is not allowed. The message says what would allow it."""


def system_resolver(host: str) -> list[str]:
    return [str(entry[4][0]) for entry in socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)]


class Routes:
    """The address rules of one cell.

    `rules` is what its tools declared. `allowed` is what the loader listed by hand, and `hosts` the loader's overrides.
    Only the last two can open an address that is not public, since only they are the loader's own words.
    """

    def __init__(
        self,
        rules: Iterable[str],
        *,
        allowed: Iterable[str] = (),
        hosts: Mapping[str, str] | None = None,
        resolve: Resolver = system_resolver,
    ) -> None:
        self._rules = [HostRule.parse(rule) for rule in rules]
        self._allowed = [HostRule.parse(rule) for rule in allowed]
        self._overrides = parse_hosts(hosts)
        self._resolve = resolve

    def check_grant(self, host: str, port: int) -> None:
        """Raise Refusal unless a rule covers the host. Nothing is looked up, as a lookup can itself carry data out."""
        host = plain_host(host)
        if len(host) > 253 or not (
            _NAME.fullmatch(host) or (parse_address(host) and "%" not in host)
        ):
            raise Refusal(
                f"Network access to {host[:80]!a} was refused: it is not a host name or an address."
            )
        if not any(rule.matches(host, port) for rule in self._rules):
            raise Refusal(missing_grant(host, port))

    def route(self, host: str, port: int) -> list[Endpoint]:
        """Resolve a name once, and give those of its addresses that pass. Connect to these, never to the name."""
        self.check_grant(host, port)
        host = plain_host(host)
        for name, target in self._overrides:
            if name.port in (None, port) and HostRule(name.host, port).matches(host, port):
                return [(address, target.port or port) for address in self._addresses(target.host)]
        # `*` means public, even where the loader has opened a private address for the sake of another tool.
        is_specific = any(rule.matches(host, port) for rule in self._rules if rule.host != "*")
        passing = [
            address
            for address in self._addresses(host)
            if is_public(address) or (is_specific and self._is_named(address, port))
        ]
        if not passing:
            # What the name resolved to is left out: it would let a model map the host's network.
            there = spell(host, port)
            also = " or by listing the address in allow_network" if is_specific else ""
            raise Refusal(
                f"Network access to {there} was refused: it is not a public address. Only the loader can allow it, "
                f'with hosts={{"{there}": "ADDRESS:PORT"}}{also}.'
            )
        return [(address, port) for address in passing]

    def _addresses(self, host: str) -> list[str]:
        return [host] if parse_address(host) else list(dict.fromkeys(self._resolve(host)))

    def _is_named(self, text: str, port: int) -> bool:
        address = parse_address(text)
        return address is not None and any(
            parse_address(rule.host) == address
            or (rule.host == "localhost" and str(address) in ("127.0.0.1", "::1"))
            for rule in self._allowed
            if port in rule.ports
        )


def parse_hosts(hosts: Mapping[str, str] | None) -> list[tuple[HostRule, HostRule]]:
    """Read a loader's `hosts=` as pairs of name and target, the narrowest name first."""
    example = '{"api.example": "127.0.0.1:8080"}'
    if hosts is None:
        return []
    if not isinstance(hosts, Mapping):
        raise GrantError(f"`hosts` takes a mapping of name to address, such as {example}.")
    pairs = []
    for name, target in hosts.items():
        try:
            pair = HostRule.parse(name), HostRule.parse(target)
        except (GrantError, AttributeError, TypeError):
            pair = None
        if pair is None or pair[1].is_wildcard:
            raise GrantError(
                f"`hosts` cannot point {name!r} at {target!r}. Write `name` or `name:port`, and `address:port`, "
                f"with no scheme or path: {example}."
            )
        pairs.append(pair)
    return sorted(
        pairs, key=lambda pair: (pair[0].is_wildcard, -len(pair[0].host), pair[0].port is None)
    )


def connect(endpoints: Sequence[Endpoint], timeout: float = _SECONDS_FOR_THE_LAST) -> socket.socket:
    """Connect to the first that answers. The families take turns, since one of them may lead nowhere."""
    families: dict[bool, list[Endpoint]] = {}
    for endpoint in endpoints:
        families.setdefault(":" in endpoint[0], []).append(endpoint)
    *others, last = [endpoint for endpoint in chain(*zip_longest(*families.values())) if endpoint][
        :_MAX_ADDRESSES
    ]
    for endpoint in others:
        try:
            return socket.create_connection(endpoint, min(timeout, _SECONDS_FOR_EACH_OTHER))
        except OSError:
            continue
    return socket.create_connection(last, timeout)
