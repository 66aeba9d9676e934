"""Connecting to a Docker or Podman engine, and attaching to its containers."""

from __future__ import annotations

import socket
import ssl
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Protocol

from toolpen_runtime.executors.connections import DuplexSocket
from toolpen_runtime.executors.docker.endpoints import Endpoint, find_endpoint
from toolpen_sdk.causes import root_cause
from toolpen_sdk.errors import ExecutorError
from toolpen_sdk.text import printable

_PATIENCE = 120
_OLDEST_API = "1.40"


class Stream(Protocol):
    """An attached container's stdin, and its multiplexed output. `close` wakes a blocked reader or writer."""

    def recv(self, size: int, /) -> bytes: ...

    def sendall(self, data: bytes, /) -> None: ...

    def close(self) -> None: ...


@dataclass(frozen=True)
class Engine:
    api: Any
    """A `docker.APIClient`."""
    address: str
    podman: dict[str, Any] | None
    """What the engine says of itself, if it is Podman."""

    @property
    def is_local(self) -> bool:
        """Whether it sees this machine's files. A port on loopback may be a tunnel, so only a socket file counts."""
        return self.address.startswith(("unix://", "npipe://"))

    def attach(self, container: str) -> Stream:
        # Podman takes Ctrl-P Ctrl-Q in any input as a wish to detach, unless it is told of no such keys.
        pipes = {"stdin": 1, "stdout": 1, "stderr": 1, "stream": 1, "detachKeys": ""}
        return _SocketStream(self.api.attach_socket(container, pipes))


def connect() -> Engine:
    from docker.errors import DockerException

    endpoint = find_endpoint()
    try:
        api = _client(endpoint)
        # A proxy, or a CA bundle for the web, that the environment names is not meant for the engine.
        api.trust_env = False
        version = api.version(api_version=False)
        api._version = version["ApiVersion"]
        is_podman = any("Podman" in part["Name"] for part in version.get("Components") or ())
        return Engine(api, endpoint.address, api.info() if is_podman else None)
    except (DockerException, OSError, ValueError, KeyError) as error:
        raise ExecutorError(
            f"No Docker engine answers at {printable(endpoint.address)} ({root_cause(error)}). "
            "Start Docker, check DOCKER_HOST and `docker context ls`, or use the `sandbox` executor."
        ) from None


def _client(endpoint: Endpoint) -> Any:
    from docker import APIClient

    if endpoint.address.startswith("ssh://"):
        from toolpen_runtime.executors.docker.ssh import SshAdapter, ssh_command

        adapter = SshAdapter(ssh_command(endpoint.address))
        api = APIClient("tcp://docker.invalid:2375", _OLDEST_API, _PATIENCE)
        api.mount("http://", adapter)
        return api
    is_secure = endpoint.certificates is not None and endpoint.address.startswith(
        ("tcp://", "https://")
    )
    api = APIClient(endpoint.address, _OLDEST_API, _PATIENCE, tls=is_secure)
    if is_secure and (folder := endpoint.certificates):
        authority, certificate, key = (folder / f"{name}.pem" for name in ("ca", "cert", "key"))
        api.verify = endpoint.verify and (str(authority) if authority.exists() else True)
        api.cert = (str(certificate), str(key)) if certificate.exists() else None
    return api


class _SocketStream:
    def __init__(self, attached: Any) -> None:
        self._attached = attached  # It keeps the HTTP response, and so the socket, open.
        connection = getattr(attached, "_sock", attached)
        connection.settimeout(None)
        self._socket: Any = (
            DuplexSocket(connection) if isinstance(connection, ssl.SSLSocket) else connection
        )
        self.recv, self.sendall = self._socket.recv, self._socket.sendall

    def close(self) -> None:
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)
        self._attached._response.close()
        self._socket.close()
