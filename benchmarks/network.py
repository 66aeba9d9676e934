"""What does the broker's relay cost a tool, beside the same code connecting directly?

The server is on loopback, so this is the relay's whole cost with no network to hide behind.
"""

import inspect
import multiprocessing
import os
import socket
import tempfile
import time
from pathlib import Path

os.environ.setdefault("TOOLPEN_CACHE_DIR", str(Path(__file__).parents[1] / ".cache" / "benchmarks"))

from toolpen import ExecutorError, load_pack

ROUNDS = 5
# Connections, exchanges on each, and the bytes of each answer.
CASES = {
    "new connection": (50, 1, 100),
    "round trip": (1, 200, 100),
    "download of 20 MB": (1, 1, 20_000_000),
}


def exchange(host: str, port: int, connections: int, turns: int, size: int) -> float:
    """Give the seconds that one exchange takes.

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
                    left -= len(data := connection.recv(1 << 20))
                    assert data
    return (time.perf_counter() - started) / (connections * turns)


def serve(listener: socket.socket) -> None:
    zeros = memoryview(bytes(max(size for *_, size in CASES.values())))
    while True:
        with listener.accept()[0] as connection:
            while request := connection.recv(4):
                connection.sendall(zeros[: int.from_bytes(request)])


def write_pack(folder: Path) -> None:
    (folder / "pyproject.toml").write_text(
        '[project]\nname = "relay"\nversion = "1"\n[tool.toolpen.pack]\n'
    )
    header = 'import socket, time\nfrom toolpen import tool\n@tool(network=["server.test"])\n'
    (folder / "relay.py").write_text(header + inspect.getsource(exchange))


def compare(folder: str, executor: str, port: int) -> None:
    with load_pack(
        folder, None, executor, allow_network=True, hosts={"server.test": f"127.0.0.1:{port}"}
    ) as pack:
        for name, case in CASES.items():
            pairs = [
                (pack["exchange"]("server.test", 80, *case), exchange("127.0.0.1", port, *case))
                for _ in range(ROUNDS)
            ]
            relayed, direct = map(min, zip(*pairs, strict=True))
            print(
                f"{executor:8}{name:20}{relayed * 1e3:8.2f} ms, direct {direct * 1e3:.3f}: {relayed / direct:.0f} times"
            )


if __name__ == "__main__":
    with (
        socket.create_server(("127.0.0.1", 0)) as listener,
        tempfile.TemporaryDirectory() as folder,
    ):
        multiprocessing.Process(target=serve, args=(listener,), daemon=True).start()
        write_pack(Path(folder))
        for executor in ("sandbox", "docker"):
            try:
                compare(folder, executor, listener.getsockname()[1])
            except ExecutorError as error:
                print(f"{executor:8}not measured: {error}")
