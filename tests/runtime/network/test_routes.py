"""The address rules, with an injected resolver. Only the last test connects, to its own socket."""

import socket

import pytest

from toolpen_runtime.network.routes import Refusal, Route, Routes, parse_hosts
from toolpen_sdk.errors import GrantError

NAMES = {
    "api.example": ["1.1.1.1"],
    "a.b.wild.example": ["1.1.1.2"],
    "xn--bcher-kva.example": ["1.1.1.3"],
    "inside.example": ["10.0.0.5"],
    "mapped.example": ["::ffff:127.0.0.1"],
    "mixed.example": ["127.0.0.1", "1.1.1.4"],
    "localhost": ["::1", "127.0.0.1"],
    "2130706433": ["127.0.0.1"],
}


@pytest.fixture
def lookups():
    return []


@pytest.fixture
def routes(lookups):
    def resolve(name):
        lookups.append(name)
        return NAMES[name]

    return lambda *rules, **loader: Routes(rules, resolve=resolve, **loader)


@pytest.mark.parametrize(
    ("rule", "host", "port", "address"),
    [
        ("api.example", "api.example", 443, "1.1.1.1"),
        ("api.example", "API.Example.", 80, "1.1.1.1"),
        ("api.example:5432", "api.example", 5432, "1.1.1.1"),
        ("*.wild.example", "a.b.wild.example", 443, "1.1.1.2"),
        ("bücher.example", "bücher.example", 443, "1.1.1.3"),
        ("*", "api.example", 443, "1.1.1.1"),
        ("*", "mixed.example", 443, "1.1.1.4"),
    ],
)
def test_a_granted_name_is_resolved_once_to_its_public_addresses(
    routes, lookups, rule, host, port, address
):
    assert routes(rule).route(host, port).endpoints == [(address, port)]
    assert len(lookups) == 1


@pytest.mark.parametrize(
    ("rule", "host", "port", "grant"),
    [
        ("api.example", "other.example", 443, "other.example"),
        ("api.example", "api.example", 22, "api.example:22"),
        ("api.example", "1.1.1.1", 443, "1.1.1.1"),
        ("*.wild.example", "wild.example", 443, "wild.example"),
        ("*.wild.example", "notwild.example", 443, "notwild.example"),
        ("*", "2606:4700::1", 25, "[2606:4700::1]:25"),
    ],
)
def test_an_ungranted_host_is_refused_with_the_grant_and_never_looked_up(
    routes, lookups, rule, host, port, grant
):
    with pytest.raises(Refusal) as refusal:
        routes(rule).route(host, port)
    assert f'network=["{grant}"]' in str(refusal.value)
    assert lookups == []


@pytest.mark.parametrize(
    "host", ["", "a b.example", "x.test\0.example", "x.test/.example", "a..example", "fe80::1%1"]
)
def test_what_is_no_host_name_is_refused_even_by_a_wildcard(routes, host):
    with pytest.raises(Refusal, match="not a host name"):
        routes("*").route(host, 443)


@pytest.mark.parametrize(
    "host", ["inside.example", "mapped.example", "localhost", "2130706433", "10.0.0.5", "::1"]
)
def test_a_wildcard_reaches_no_private_address(routes, host):
    with pytest.raises(Refusal, match="not a public address"):
        routes("*", allowed=["*", "localhost", "10.0.0.5"]).route(host, 443)


def test_a_refusal_does_not_tell_what_the_name_resolved_to(routes):
    with pytest.raises(Refusal) as refusal:
        routes("inside.example", allowed=["inside.example"]).route("inside.example", 443)
    assert "10.0.0.5" not in str(refusal.value)
    assert "hosts=" in str(refusal.value)


def test_a_pack_cannot_open_a_private_address_by_declaring_it(routes):
    with pytest.raises(Refusal, match="Only whoever loads"):
        routes("10.0.0.5:5432").route("10.0.0.5", 5432)


def test_the_loader_opens_a_private_address_on_the_port_that_it_names(routes):
    named = routes("inside.example:5432", "inside.example:22", allowed=["10.0.0.5:5432"])
    assert named.route("inside.example", 5432).endpoints == [("10.0.0.5", 5432)]
    with pytest.raises(Refusal):
        named.route("inside.example", 22)


def test_the_loader_may_name_localhost(routes):
    found = routes("localhost:81", allowed=["localhost:81"]).route("localhost", 81).endpoints
    assert found == [("::1", 81), ("127.0.0.1", 81)]


def test_the_narrowest_override_decides(routes):
    hosts = {
        "*.example": "127.0.0.3:3",
        "api.example": "inside.example",
        "api.example:443": "[::1]:1",
    }
    pointed = routes("*.example", hosts=hosts)
    assert pointed.route("api.example", 443).endpoints == [("::1", 1)]
    assert pointed.route("api.example", 80).endpoints == [("10.0.0.5", 80)]
    assert pointed.route("other.example", 80).endpoints == [("127.0.0.3", 3)]


def test_an_override_grants_nothing(routes):
    with pytest.raises(Refusal, match="lacks the grant"):
        routes("api.example", hosts={"other.example": "127.0.0.1:1"}).route("other.example", 443)


@pytest.mark.parametrize(
    "hosts",
    [
        ["a"],
        {"a": "http://b"},
        {"a": "b:0"},
        {"a": "*"},
        {"a": ("b", 1)},
        {"https://a": "b"},
        {1: "b"},
    ],
)
def test_malformed_overrides_are_refused_with_an_example(hosts):
    with pytest.raises(GrantError, match=r"127\.0\.0\.1:8080"):
        parse_hosts(hosts)


def test_the_next_address_is_tried_when_one_does_not_answer():
    with socket.socket() as deaf, socket.create_server(("127.0.0.1", 0)) as listener:
        deaf.bind(("127.0.0.1", 0))
        with Route([deaf.getsockname(), listener.getsockname()]).connect() as connection:
            assert connection.getpeername() == listener.getsockname()
