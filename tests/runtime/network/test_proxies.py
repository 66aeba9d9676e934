"""HTTPS_PROXY. The proxy is the test's own, and answers for every target itself."""

import os
import socket
import threading

import pytest

from toolpen_runtime.network.proxies import HttpProxy
from toolpen_runtime.network.routes import Refusal, Route, Routes

PROXY = HttpProxy("http://127.0.0.1:1")
NAMES = {"api.example": ["1.1.1.1"], "inside.example": ["10.0.0.5"]}


def resolve(name):
    if name not in NAMES:
        raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")
    return NAMES[name]


def route(host, **options):
    return Routes(["*.example"], proxy=PROXY, resolve=resolve, **options).route(host, 443)


def test_the_proxy_is_asked_for_the_checked_address_unless_the_user_listed_the_name():
    assert route("api.example", allowed=["*.example"]) == Route([("1.1.1.1", 443)], proxy=PROXY)
    for name in ("api.example", "unknown.example"):
        assert route(name, allowed=[name]) == Route([(name, 443)], proxy=PROXY)


def test_the_address_checks_apply_behind_a_proxy():
    with pytest.raises(Refusal, match="not a public address"):
        route("inside.example", allowed=["inside.example"])
    with pytest.raises(Refusal, match="cannot look it up"):
        route("unknown.example", allowed=["*.example"])


def test_an_address_of_the_users_own_is_reached_directly():
    assert route("api.example", hosts={"api.example": "127.0.0.1:8"}).proxy is None
    assert route("inside.example", allowed=["10.0.0.5"]).proxy is None


@pytest.mark.parametrize(
    ("exceptions", "host", "is_served"),
    [
        ("", "api.example", True),
        ("*", "api.example", False),
        ("a.test, API.example", "api.example", False),
        (".example", "api.example", False),
        ("*.example", "api.example", False),
        ("pi.example", "api.example", True),
        ("api.example:443", "api.example", False),
        ("api.example:8443", "api.example", True),
        ("1.1.0.0/16", "1.1.1.1", False),
    ],
)
def test_no_proxy_lists_the_hosts_to_reach_directly(monkeypatch, exceptions, host, is_served):
    monkeypatch.setattr(os, "environ", {"https_proxy": "proxy.test:3128", "NO_PROXY": exceptions})
    assert HttpProxy.from_environment().serves(host, 443) is is_served


def tunnel(answer):
    """Return the request that a proxy got, and the first bytes through its tunnel."""
    requests = []

    def serve():
        with listener.accept()[0] as connection:
            requests.append(connection.recv(4096))
            connection.sendall(answer)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=serve).start()
        proxy = HttpProxy(f"http://me:p%40ss@127.0.0.1:{listener.getsockname()[1]}")
        with Route([("api.example", 443)], proxy=proxy).connect() as connection:
            return requests[0], connection.recv(100)


def test_a_tunnel_has_the_credentials_and_loses_none_of_the_servers_words():
    request, words = tunnel(b"HTTP/1.1 200 OK\r\n\r\nhello")
    assert request.startswith(b"CONNECT api.example:443 HTTP/1.1\r\n")
    assert b"Proxy-Authorization: Basic bWU6cEBzcw==\r\n" in request
    assert words == b"hello"


def test_a_proxys_refusal_is_explained():
    with pytest.raises(OSError, match=r"answered 403\. .*NO_PROXY"):
        tunnel(b"HTTP/1.1 403 Forbidden\r\n\r\n")
