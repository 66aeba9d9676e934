"""The tools of a test pack. Each uses its client library as that library's own docs do."""

import asyncio
import multiprocessing
import os
import socket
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
    program = "import sys, urllib.request; print(urllib.request.urlopen(sys.argv[1]).read().decode(), end='')"
    return subprocess.run(
        [sys.executable, "-c", program, url], capture_output=True, text=True, check=True
    ).stdout


def with_fork(url):
    with multiprocessing.get_context("fork").Pool(1) as pool:
        return pool.apply(with_urllib, (url,))


def with_a_shrug(url):
    try:
        return with_urllib(url)
    except OSError:
        raise RuntimeError("something went wrong") from None


def with_no_relay(url):
    """Give the error number of a connection made as C code makes it."""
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
    """Give the first value of a query's result.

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
