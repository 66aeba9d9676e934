"""Finding a Docker engine, and attaching to its containers."""

from __future__ import annotations

import socket
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Protocol

from toolpen_sdk.errors import ExecutorError

_PATIENCE = 120


class Stream(Protocol):
    """An attached container's stdin, and its multiplexed output. `close` wakes a blocked reader or writer."""

    def recv(self, size: int, /) -> bytes: ...

    def sendall(self, data: bytes, /) -> None: ...

    def close(self) -> None: ...


@dataclass(frozen=True)
class Engine:
    api: Any
    """A `docker.APIClient`."""
    is_local: bool
    """Whether it sees this machine's files, so that folders can be mounted."""

    def attach(self, container: str) -> Stream:
        return _SocketStream(self.api.attach_socket(container, {"stdin": 1, "stdout": 1, "stderr": 1, "stream": 1}))


def connect() -> Engine:
    import docker

    try:
        api = docker.from_env(timeout=_PATIENCE).api
    except docker.errors.DockerException as error:
        raise ExecutorError(
            f"No Docker engine answers ({error}). Start Docker, check DOCKER_HOST, or use the `sandbox` executor."
        ) from None
    return Engine(api, is_local=api.base_url.startswith("http+docker://local"))


class _SocketStream:
    def __init__(self, attached: Any) -> None:
        self._attached = attached  # It keeps the HTTP response, and so the socket, open.
        self._socket: socket.socket = getattr(attached, "_sock", attached)
        self._socket.settimeout(None)
        self.recv, self.sendall = self._socket.recv, self._socket.sendall

    def close(self) -> None:
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)
        self._attached._response.close()
        self._socket.close()
