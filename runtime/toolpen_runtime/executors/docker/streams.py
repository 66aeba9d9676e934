"""Attaching to a container."""

from __future__ import annotations

import socket
import ssl
from contextlib import suppress
from typing import Protocol

from docker.errors import APIError, DockerException
from requests import Response

from toolpen_runtime.executors.connections import DuplexSocket
from toolpen_runtime.executors.docker.engine import Engine
from toolpen_runtime.executors.docker.windows import PipeStream


class Stream(Protocol):
    """An attached container's stdin, and its multiplexed output."""

    def recv(self, size: int, /) -> bytes: ...

    def sendall(self, data: bytes, /) -> None: ...

    def interrupt(self) -> None:
        """Wake a blocked reader or writer, if that can be done from this side."""

    def close(self) -> None: ...


def attach(engine: Engine, container: str) -> Stream:
    api = engine.api
    response = api.post(
        f"{api.base_url}/v{api.api_version}/containers/{container}/attach",
        # Podman takes Ctrl-P Ctrl-Q in any input as a wish to detach, unless it has no such keys.
        params={"stdin": 1, "stdout": 1, "stderr": 1, "stream": 1, "detachKeys": ""},
        headers={"Connection": "Upgrade", "Upgrade": "tcp"},
        stream=True,
        timeout=api.timeout,
    )
    if not response.ok:
        raise APIError("attach", response, response.text)
    if response.status_code != 101:
        response.close()
        raise DockerException("the engine, or a proxy before it, does not upgrade connections")
    connection = response.raw.connection.sock
    connection.settimeout(None)
    if isinstance(connection, socket.socket):
        return _SocketStream(connection, response)
    return PipeStream(connection, response)


class _SocketStream:
    def __init__(self, connection: socket.socket, response: Response) -> None:
        self._response = response
        is_secure = isinstance(connection, ssl.SSLSocket)
        self._socket = DuplexSocket(connection) if is_secure else connection

    def recv(self, size: int) -> bytes:
        return self._socket.recv(size)

    def sendall(self, data: bytes) -> None:
        self._socket.sendall(data)

    def interrupt(self) -> None:
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)

    def close(self) -> None:
        with suppress(OSError):
            self._socket.close()
            self._response.close()
