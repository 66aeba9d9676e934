"""What do the relay and the reading of requests cost a tool, beside connecting directly?

The servers are on loopback, so these are the whole costs, with no network to hide behind.
"""

import http.client
import inspect
import multiprocessing
import os
import random
import socket
import ssl
import sys
import tempfile
import threading
import time
from pathlib import Path

os.environ.setdefault("TOOLPEN_CACHE_DIR", str(Path(__file__).parents[1] / ".cache" / "benchmarks"))

from toolpen import ExecutorError, load_pack
from toolpen_runtime.network.authority import Authority

ROUNDS = 7
DOWNLOAD = 20_000_000
MAX_ADDED_SECONDS = 0.002
MAX_DOWNLOAD_RATIO = 8
# Connections, exchanges on each, and the bytes of each answer.
CASES = {"new connection": (50, 1, 100), "round trip": (1, 200, 100), "download": (1, 1, DOWNLOAD)}
KEY = "made-up-key-7Hq2Lm9Xw4Rt6Yb1Nc8Vd3Fg5Jk0"


def exchange(host: str, port: int, connections: int, turns: int, size: int) -> float:
    """Return the seconds that one exchange of bare bytes takes.

    Args:
        host: The server.
        port: Its port.
        connections: How many to make.
        turns: How many exchanges each has.
        size: The bytes of each answer.
    """
    started = time.perf_counter()
    for _ in range(connections):
        with socket.create_connection((host, port)) as connection:
            for _ in range(turns):
                connection.sendall(size.to_bytes(4))
                left = size
                while left:
                    data = connection.recv(1 << 20)
                    assert data
                    left -= len(data)
    return (time.perf_counter() - started) / (connections * turns)


def request(host: str, port: int, turns: int, size: int, ca_file: str = "") -> float:
    """Return the seconds that one HTTPS request takes on an open connection.

    Args:
        host: The server.
        port: Its port.
        turns: How many requests to time.
        size: The bytes of each answer.
        ca_file: The authority to trust, if not the usual ones.
    """
    context = ssl.create_default_context(cafile=ca_file or None)
    client = http.client.HTTPConnection("server.test")
    connection = socket.create_connection((host, port))
    client.sock = context.wrap_socket(connection, server_hostname="server.test")

    def ask(size: int) -> None:
        client.request("GET", f"/{size}", headers={"Authorization": os.environ.get("KEY", "none")})
        assert len(client.getresponse().read()) == size

    ask(1)
    started = time.perf_counter()
    for _ in range(turns):
        ask(size)
    seconds = (time.perf_counter() - started) / turns
    client.close()
    return seconds


def serve(bare: socket.socket, secure: socket.socket, authority: Authority) -> None:
    content = memoryview(random.Random(0).randbytes(DOWNLOAD))

    def serve_bytes() -> None:
        while True:
            with bare.accept()[0] as connection:
                while asked := connection.recv(4):
                    connection.sendall(content[: int.from_bytes(asked)])

    threading.Thread(target=serve_bytes, daemon=True).start()
    context = authority.server_context("server.test")
    while True:
        with context.wrap_socket(secure.accept()[0], server_side=True) as connection:
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while head := connection.recv(4096):
                size = int(head.split()[1][1:])
                connection.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n" % size)
                connection.sendall(content[:size])


def write_pack(folder: Path) -> None:
    project = '[project]\nname = "relay"\nversion = "1"\n[tool.toolpen.pack]\n'
    (folder / "pyproject.toml").write_text(project)
    parts = [
        "import http.client, os, socket, ssl, time\nfrom toolpen import tool\n",
        '@tool(network=["server.test"])',
        inspect.getsource(exchange),
        '@tool(network=["server.test"])',
        inspect.getsource(request),
        '@tool(network=["GET server.test/*"], secrets={"KEY": {"host": "server.test"}})',
        inspect.getsource(request).replace("def request(", "def inspected("),
    ]
    (folder / "relay.py").write_text("\n".join(parts))


def fastest(*runs) -> list[float]:
    """Take turns at some measurements, and return the least time of each."""
    return list(map(min, zip(*([run() for run in runs] for _ in range(ROUNDS)), strict=True)))


def compare(folder: Path, executor: str, bare: int, secure: int) -> bool:
    """Print one executor's figures, and tell whether they meet the targets."""

    def show(name: str, seconds: float, direct: float) -> float:
        figures = (
            f"{seconds * 1e3:7.2f} ms, direct {direct * 1e3:.3f}: {seconds / direct:.1f} times"
        )
        print(f"{executor:8}{name:26}{figures}")
        return seconds / direct

    given = {
        "hosts": {"server.test:80": f"127.0.0.1:{bare}", "server.test": f"127.0.0.1:{secure}"},
        "secrets": {"KEY": KEY},
        "ca_file": folder.parent / "ca.pem",
    }
    with load_pack(folder, None, executor, allow_network=True, **given) as pack:

        def bare_times(*case: int) -> list[float]:
            return fastest(
                lambda: pack["exchange"]("server.test", 80, *case),
                lambda: exchange("127.0.0.1", bare, *case),
            )

        def https_times(*case: int) -> list[float]:
            return fastest(
                lambda: pack["request"]("server.test", 443, *case),
                lambda: pack["inspected"]("server.test", 443, *case),
                lambda: request("127.0.0.1", secure, *case, given["ca_file"]),
            )

        ratios = {name: show(name, *bare_times(*case)) for name, case in CASES.items()}
        relayed, inspected, direct = https_times(100, 100)
        show("HTTPS request", relayed, direct)
        show("HTTPS request, inspected", inspected, direct)
        added = inspected - relayed
        print(f"{executor:8}inspection adds {added * 1e3:.2f} ms to a request")
        relayed, inspected, direct = https_times(1, DOWNLOAD)
        downloads = [
            ratios["download"],
            show("HTTPS download", relayed, direct),
            show("HTTPS download, inspected", inspected, direct),
        ]
    is_fast = executor != "sandbox" or max(downloads) <= MAX_DOWNLOAD_RATIO
    return is_fast and added <= MAX_ADDED_SECONDS


def main(executors: list[str]) -> bool:
    authority, results = Authority(["server.test"]), []
    with (
        socket.create_server(("127.0.0.1", 0)) as bare,
        socket.create_server(("127.0.0.1", 0)) as secure,
        tempfile.TemporaryDirectory() as scratch,
    ):
        processes = multiprocessing.get_context("fork")
        processes.Process(target=serve, args=(bare, secure, authority), daemon=True).start()
        folder, certificate = Path(scratch, "pack"), Path(scratch, "ca.pem")
        folder.mkdir()
        write_pack(folder)
        certificate.write_text(authority.certificate)
        for executor in executors:
            try:
                ports = (bare.getsockname()[1], secure.getsockname()[1])
                results.append(compare(folder, executor, *ports))
            except ExecutorError as error:
                print(f"{executor:8}not measured: {error}")
    return all(results)


if __name__ == "__main__":
    sys.exit(0 if main(sys.argv[1:] or ["sandbox", "docker"]) else "A target was missed.")
