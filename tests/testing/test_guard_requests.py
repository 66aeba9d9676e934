"""The guard compares the requests that a tool really sends with its grants and hints."""

import pytest

from tests.testing.inner import run_pytest, write_pack

pytestmark = pytest.mark.slow

TOOLS = '''
import asyncio
import ipaddress
import os
import socket
import urllib.request

import httpx
from toolpen import tool

IMPORTS = ["asyncio", "httpx", "os", "socket", "urllib"]


def send(client, method, url, **options):
    if client == "urllib":
        request = urllib.request.Request(url, method=method, **options)
        return urllib.request.urlopen(request, timeout=9).status
    if client == "httpx":
        return httpx.request(method, url, **options).status_code
    return asyncio.run(httpx.AsyncClient().request(method, url, **options)).status_code


@tool(imports=IMPORTS, network=["GET desk.example/tickets/*"])
def limited(client: str, method: str, url: str) -> int:
    """Make a request.

    Args:
        client: Its library.
        method: Its method.
        url: Its URL.
    """
    return send(client, method, url)


@tool(imports=IMPORTS, network=["desk.example"], read_only=True)
def reader(method: str, path: str) -> int:
    """Make a request to an address that is public.

    Args:
        method: Its method.
        path: Its path.
    """
    assert ipaddress.ip_address(socket.gethostbyname("desk.example")).is_global
    return send("httpx", method, f"https://desk.example{path}")


@tool(imports=IMPORTS, network=["desk.example"], secrets={"KEY": {"host": "desk.example"}})
def keyed(place: str) -> int:
    """Send the key.

    Args:
        place: Where in the request.
    """
    key = os.environ["KEY"]
    options = {
        "bearer": {"headers": {"Authorization": f"Bearer {key}"}},
        "basic": {"auth": ("me", key)},
        "params": {"params": {"key": key}},
        "body": {"json": {"key": key}},
    }
    return send("httpx", "POST", "https://desk.example/", **options[place])
'''
CASES = {
    "limited('urllib', 'GET', 'https://desk.example/tickets/7?a=b')": "passed",
    "limited('urllib', 'PUT', 'http://desk.example/tickets/7')": "sent PUT desk.example/tickets/7,",
    "limited('httpx', 'GET', 'https://desk.example/users')": 'network=["GET desk.example/users"]',
    "limited('async', 'GET', 'https://desk.example/tickets/7')": "passed",
    "limited('async', 'GET', 'https://desk.example/users')": "sent GET desk.example/users,",
    "reader('POST', '/v1/search')": "passed",
    "reader('POST', '/v1/orders')": "is declared read_only, and sent POST",
    "reader('DELETE', '/v1/search')": "is declared read_only, and sent DELETE",
    "keyed('bearer')": "passed",
    "keyed('basic')": "passed",
    "keyed('params')": "sent the sealed secret KEY outside the header Authorization",
    "keyed('body')": "sent the sealed secret KEY outside the header Authorization",
}
TEST = """
def test_{number}(toolpen_host, toolpen_secret):
    toolpen_secret("KEY")
    toolpen_host("desk.example", lambda request: "fine")
    assert {call} == 200
"""


def test_a_request_beyond_the_grants_or_hints_fails_its_test(tmp_path):
    tests = [TEST.format(number=number, call=call) for number, call in enumerate(CASES)]
    files = {
        "demo/desk.py": TOOLS,
        "tests/test_desk.py": "from demo.desk import *" + "".join(tests),
    }

    run = run_pytest(write_pack(tmp_path / "pack", files), "tests")

    for number, (call, expected) in enumerate(CASES.items()):
        assert expected in run.results[f"test_{number}"], call
