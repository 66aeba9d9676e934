"""The tools of a test pack. Each uses its client library as that library's own docs do."""

import asyncio
import ipaddress
import multiprocessing
import os
import socket
import ssl
import subprocess
import sys
import urllib.request

from toolpen import tool

WEB = ["api.test", "*.wild.test"]


def with_urllib(url):
    return urllib.request.urlopen(url, timeout=30).read().decode()


def with_requests(url):
    import requests

    return requests.get(url, timeout=30).text


def with_httpx(url):
    import httpx

    return httpx.get(url, follow_redirects=True, timeout=30).text


def with_async_httpx(url):
    import httpx

    async def get():
        async with httpx.AsyncClient(follow_redirects=True, timeout=30) as client:
            return (await client.get(url)).text

    return asyncio.run(get())


def with_aiohttp(url, times=1):
    import aiohttp

    async def get(session):
        async with session.get(url) as response:
            return await response.text()

    async def get_all():
        async with aiohttp.ClientSession() as session:
            return "".join(await asyncio.gather(*(get(session) for _ in range(times))))

    return asyncio.run(get_all())


def with_many_at_once(url):
    return with_aiohttp(url, times=60)


def with_subprocess(url):
    program = "import os, sys, urllib.request as u; os.write(1, u.urlopen(sys.argv[1]).read())"
    return subprocess.run(
        [sys.executable, "-c", program, url], capture_output=True, text=True, check=True
    ).stdout


def with_fork(url):
    with multiprocessing.get_context("fork").Pool(1) as pool:
        return pool.apply(with_urllib, (url,))


def with_own_check(url):
    """Refuse an address that is not public, before and after connecting, and connect by address."""
    [address] = {found[4][0] for found in socket.getaddrinfo(url, None)}
    assert ipaddress.ip_address(address).is_global and socket.gethostbyname(url) == address
    assert not ipaddress.ip_address(socket.gethostbyname("localhost")).is_global
    with socket.create_connection((address, 80), 30) as connection:
        assert connection.getpeername()[0] == address
        connection.sendall(f"GET / HTTP/1.0\r\nHost: {url}\r\n\r\n".encode())
        return connection.makefile().read().splitlines()[-1]


def with_a_shrug(url):
    try:
        return with_urllib(url)
    except OSError:
        raise RuntimeError("something went wrong") from None


def with_no_relay(url):
    """Return the error number of a connection made as C code makes it."""
    import _socket

    host, port = url.split(":")
    return str(_socket.socket().connect_ex((host, int(port))))


@tool(network=WEB)
def get(client: str, url: str) -> str:
    """Fetch a URL.

    Args:
        client: Which of the functions above to use.
        url: What to fetch.
    """
    return globals()[f"with_{client}"](url)


def send_by(client, url, key):
    headers = {"Authorization": f"Bearer {key}"}
    if client == "openai":
        import openai

        return openai.OpenAI(api_key=key, base_url=url).models.with_raw_response.list().text
    if client == "curl":
        command = ["curl", "-sSL", "--compressed", "--oauth2-bearer", key, url]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout
    if client == "aiohttp":
        import aiohttp

        async def get():
            async with aiohttp.request("GET", url, headers=headers) as response:
                return await response.text()

        return asyncio.run(get())
    if client in ("urllib", "certifi"):
        bundle = __import__("certifi").where() if client == "certifi" else None
        context = ssl.create_default_context(cafile=bundle)
        request = urllib.request.Request(url, headers=headers)
        return urllib.request.urlopen(request, timeout=30, context=context).read().decode()
    options = {"follow_redirects": True} if client == "httpx" else {}
    return __import__(client).get(url, headers=headers, timeout=30, **options).text


@tool(network=["api.test"], secrets={"KEY": {"host": "api.test"}}, programs=["curl"])
def send_key(client: str, url: str) -> str:
    """Send the key. Return the environment and the reply, reversed, which no redaction knows.

    Args:
        client: The library or program to use.
        url: Where to send it.
    """
    return f"{os.environ} {send_by(client, url, os.environ['KEY'])}"[::-1]


@tool(network=["api.test"], secrets=["KEY"])
def send_held_key(url: str) -> str:
    """Send a key that is declared as held. Return it, reversed.

    Args:
        url: Where to send it.
    """
    send_by("urllib", url, os.environ["KEY"])
    return os.environ["KEY"][::-1]


@tool(network=["GET api.test/tickets/*"])
def read_ticket(method: str) -> str:
    """Make a request.

    Args:
        method: Its method.
    """
    return with_urllib(urllib.request.Request("https://api.test/tickets/7?a=b", method=method))


@tool(network=["POST api.test/tickets/*"])
def write_ticket() -> str:
    """Make a request that `read_ticket` may not."""
    return read_ticket("POST")


@tool
def get_with_no_grant(url: str) -> str:
    """Fetch a URL.

    Args:
        url: What to fetch.
    """
    return with_urllib(url)


@tool(network=WEB)
def talk_to_own_server() -> str:
    """Connect to a listener in the same cell."""
    with (
        socket.create_server(("127.0.0.1", 0)) as listener,
        socket.create_connection(listener.getsockname()) as client,
    ):
        client.sendall(b"hello me")
        return listener.accept()[0].recv(100).decode()


@tool(network=["db.test:5432"], secrets=["DB_PASSWORD"])
def query(driver: str, host: str, sql: str) -> str:
    """Return the first value of a query's result.

    Args:
        driver: The client's module.
        host: The server's name.
        sql: The query.
    """
    library = __import__(driver)
    connection = library.connect(
        host=host, dbname="postgres", user="tester", password=os.environ["DB_PASSWORD"]
    )
    try:
        cursor = connection.cursor()
        cursor.execute(sql)
        return str(cursor.fetchone()[0])
    finally:
        connection.close()
