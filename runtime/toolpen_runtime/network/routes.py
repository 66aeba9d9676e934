"""Where a tool that asks for `host:port` is connected, if anywhere."""

from __future__ import annotations

import re
import socket
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, zip_longest

from toolpen_runtime.cell.network_wire import join_host_port, missing_grant
from toolpen_runtime.network.addresses import is_public, parse_address
from toolpen_runtime.network.proxies import HttpProxy
from toolpen_sdk.access.network_rules import HostRule, plain_host
from toolpen_sdk.errors import GrantError

Resolver = Callable[[str], Sequence[str]]
Endpoint = tuple[str, int]

MAX_ADDRESSES_TRIED = 6

_NAME = re.compile(r"[a-z0-9_-]{1,63}(\.[a-z0-9_-]{1,63})*")
_CONNECT_SECONDS = 30.0
_SECONDS_BEFORE_NEXT_ADDRESS = 3.0


class Refusal(PermissionError):
    """A connection or a request is not allowed. The message says why."""


def refusal_of(host: str, port: int, reason: str) -> Refusal:
    return Refusal(f"Network access to {join_host_port(host, port)} was refused: {reason}.")


def system_resolver(host: str) -> list[str]:
    return [str(entry[4][0]) for entry in socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)]


@dataclass(frozen=True)
class Route:
    """The addresses that passed the checks. Connect to these, and never look the name up again."""

    endpoints: list[Endpoint]
    is_users_own: bool = False
    """Whether whoever loaded the pack named the address."""
    proxy: HttpProxy | None = None

    def connect(self, timeout: float = _CONNECT_SECONDS) -> socket.socket:
        """Connect to the first that answers. IPv4 and IPv6 take turns, as one may lead nowhere."""
        families: dict[bool, list[Endpoint]] = {}
        for endpoint in self.endpoints:
            families.setdefault(":" in endpoint[0], []).append(endpoint)
        if self.proxy:
            # This machine's order of families says nothing of the proxy's.
            return self.proxy.open_tunnel(*families[min(families)][0], timeout)
        in_turn = [endpoint for endpoint in chain(*zip_longest(*families.values())) if endpoint]
        *others, last = in_turn[:MAX_ADDRESSES_TRIED]
        for endpoint in others:
            try:
                return socket.create_connection(
                    endpoint, min(timeout, _SECONDS_BEFORE_NEXT_ADDRESS)
                )
            except OSError:
                continue
        return socket.create_connection(last, timeout)


class Routes:
    """The address rules of one cell. Only the resolver does I/O.

    `rules` is what its tools declared. `allowed` is what the user who loads the pack listed by
    hand, and `hosts` that user's overrides. Only these two can open an address that is not public.
    """

    def __init__(
        self,
        rules: Iterable[str],
        *,
        allowed: Iterable[str] = (),
        hosts: Mapping[str, str] | None = None,
        proxy: HttpProxy | None = None,
        resolve: Resolver = system_resolver,
    ) -> None:
        self._rules = _without_requests(rules)
        self._allowed = _without_requests(allowed)
        self._overrides = parse_hosts(hosts)
        self._proxy = proxy
        self._resolve = resolve

    def check_grant(self, host: str, port: int) -> None:
        """Raise Refusal unless a rule covers the host. No lookup is made: it could leak data."""
        host = plain_host(host)
        is_address = parse_address(host) is not None and "%" not in host
        if len(host) > 253 or not (is_address or _NAME.fullmatch(host)):
            raise refusal_of(ascii(host[:80]), 0, "it is not a host name or an address")
        if not any(rule.matches(host, port) for rule in self._rules):
            raise Refusal(missing_grant(host, port))

    def route(self, host: str, port: int) -> Route:
        """Resolve a name once, and return those of its addresses that pass."""
        self.check_grant(host, port)
        host = plain_host(host)
        for name, target in self._overrides:
            if name.port in (None, port) and HostRule(name.host, port).matches(host, port):
                endpoints = [(found, target.port or port) for found in self._addresses(target.host)]
                return Route(endpoints, is_users_own=True)
        if self._proxy and self._proxy.serves(host, port):
            return self._route_by_proxy(host, port)
        return self._checked_route(host, port)

    def _checked_route(self, host: str, port: int) -> Route:
        # `*` means public, even where a private address was opened for the sake of another tool.
        is_specific = any(rule.matches(host, port) for rule in self._rules if rule.host != "*")
        passing = [
            address
            for address in self._addresses(host)
            if is_public(address) or (is_specific and self._is_listed_address(address, port))
        ]
        if not passing:
            # What the name resolved to is left out: it would let a model map the host's network.
            there = join_host_port(host, port)
            reason = (
                "it is not a public address. Only whoever loads the pack can allow it, "
                f'with --host {there}=ADDRESS:PORT or hosts={{"{there}": "ADDRESS:PORT"}}'
            )
            if is_specific:
                reason += ", or by listing the address among the allowed hosts"
            raise refusal_of(host, port, reason)
        is_users_own = not any(map(is_public, passing))
        return Route([(address, port) for address in passing], is_users_own)

    def _route_by_proxy(self, host: str, port: int) -> Route:
        """A proxy looks a name up for itself, so it is given only names that the user listed."""
        is_listed = any(rule.matches(host, port) and not rule.is_wildcard for rule in self._allowed)
        by_name = Route([(host, port)], proxy=self._proxy)
        try:
            checked = self._checked_route(host, port)
        except socket.gaierror:
            if is_listed:
                return by_name
            raise refusal_of(
                host,
                port,
                "this machine cannot look it up, and so cannot tell that it is public. "
                "To leave that to the proxy, list the host after --allow-network",
            ) from None
        if checked.is_users_own:
            return checked
        return by_name if is_listed else Route(checked.endpoints, proxy=self._proxy)

    def _addresses(self, host: str) -> list[str]:
        return [host] if parse_address(host) else list(dict.fromkeys(self._resolve(host)))

    def _is_listed_address(self, text: str, port: int) -> bool:
        address = parse_address(text)
        return address is not None and any(
            parse_address(rule.host) == address
            or (rule.host == "localhost" and str(address) in ("127.0.0.1", "::1"))
            for rule in self._allowed
            if port in rule.ports
        )


def is_same_host(header: bytes, host: str, port: int) -> bool:
    """Tell whether a `Host` header names this host, and no other port."""
    named = header.decode("latin-1").lower().removesuffix(f":{port}").removesuffix(".")
    return named == join_host_port(host, 0)


def parse_hosts(hosts: Mapping[str, str] | None) -> list[tuple[HostRule, HostRule]]:
    """Return `hosts=` as pairs of name and target, the narrowest name first."""
    example = '{"api.example": "127.0.0.1:8080"}'
    if hosts is None:
        return []
    if not isinstance(hosts, Mapping):
        raise GrantError(f"`hosts` takes a mapping of name to address, such as {example}.")
    pairs = []
    for name, target in hosts.items():
        try:
            pair = HostRule.parse(name), HostRule.parse(target)
        except (GrantError, TypeError):
            pair = None
        if pair is None or pair[1].is_wildcard or any(rule.methods for rule in pair):
            raise GrantError(
                f"The host {name!r} cannot be pointed at {target!r}. Write `name` or `name:port`, "
                "and `address:port`, with no scheme or path, as in api.example and 127.0.0.1:8080."
            )
        pairs.append(pair)
    return sorted(pairs, key=lambda pair: _breadth(pair[0]))


def _breadth(name: HostRule) -> tuple[bool, int, bool]:
    return name.is_wildcard, -len(name.host), name.port is None


def _without_requests(rules: Iterable[str]) -> set[HostRule]:
    return {HostRule(rule.host, rule.port) for rule in map(HostRule.parse, rules)}
