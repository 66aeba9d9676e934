"""A SOCKS 5 proxy on loopback, which holds a compiled client to the address rules."""

from __future__ import annotations

import selectors
import socket
import threading
from contextlib import suppress

from toolpen_runtime.network.routes import Routes
from toolpen_runtime.web.dialling import dial

_CONNECT = 1
_NAME, _IPV4, _IPV6 = 3, 1, 4
_CONNECTED, _NOT_ALLOWED = (bytes([5, code, 0, _IPV4]) + bytes(6) for code in (0, 2))


class Proxy:
    """Serves inside a `with` block. `problems` has the errors, which SOCKS cannot carry."""

    def __init__(self, routes: Routes, timeout: float) -> None:
        self._routes, self._timeout = routes, timeout
        self._listener = socket.create_server(("127.0.0.1", 0))
        # Closing one end makes the other readable, which wakes every thread.
        self._stop, self._stopped = socket.socketpair()
        self._thread = threading.Thread(target=self._serve, name="toolpen-proxy", daemon=True)
        self.url = f"socks5h://127.0.0.1:{self._listener.getsockname()[1]}"
        self.problems: list[OSError] = []

    def __enter__(self) -> Proxy:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stop.close()
        self._thread.join()

    def _serve(self) -> None:
        with self._listener, self._stopped:
            while _readable(self._stopped, self._listener):
                with suppress(OSError):
                    arguments = (self._listener.accept()[0], self._stopped.dup())
                    threading.Thread(
                        target=self._carry, args=arguments, name="toolpen-proxy", daemon=True
                    ).start()

    def _carry(self, client: socket.socket, stopped: socket.socket) -> None:
        with client, stopped, suppress(OSError, ValueError):
            client.settimeout(self._timeout)
            host, port = _read_request(client)
            try:
                server = dial(self._routes, host, port, self._timeout)
            except OSError as error:
                self.problems.append(error)
                client.sendall(_NOT_ALLOWED)
                return
            with server:
                client.sendall(_CONNECTED)
                other_end = {client: server, server: client}
                while source := _readable(stopped, client, server):
                    data = source.recv(1 << 16)
                    if not data:
                        break
                    other_end[source].sendall(data)


def _readable(stopped: socket.socket, *sources: socket.socket) -> socket.socket | None:
    with selectors.DefaultSelector() as selector:
        for source in (stopped, *sources):
            selector.register(source, selectors.EVENT_READ, source)
        ready: list[socket.socket] = [key.data for key, _ in selector.select()]
    return None if stopped in ready else ready[0]


def _read_request(client: socket.socket) -> tuple[str, int]:
    with client.makefile("rb") as stream:
        _, methods = stream.read(2)
        stream.read(methods)
        client.sendall(b"\x05\x00")  # Version 5, with no authentication.
        _, command, _, kind = stream.read(4)
        if command != _CONNECT:
            raise ValueError("only connections are proxied")
        if kind == _NAME:
            host = stream.read(int.from_bytes(stream.read(1))).decode("ascii")
        else:
            family, size = (socket.AF_INET6, 16) if kind == _IPV6 else (socket.AF_INET, 4)
            host = socket.inet_ntop(family, stream.read(size))
        return host, int.from_bytes(stream.read(2))
