"""Connecting to a Docker or Podman engine."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from toolpen_runtime.executors.docker.endpoints import Endpoint, find_endpoint
from toolpen_runtime.image.store.platforms import host_platform, platform_of
from toolpen_sdk.causes import root_cause
from toolpen_sdk.errors import ExecutorError
from toolpen_sdk.progress import waiting
from toolpen_sdk.text import printable

_TIMEOUT_SECONDS = 120
_OLDEST_API = "1.40"


@dataclass(frozen=True)
class Engine:
    api: Any
    """A `docker.APIClient`."""
    address: str
    platform: str
    is_podman: bool

    @property
    def is_local(self) -> bool:
        """Whether it sees this machine's files. A port on loopback may be a tunnel."""
        return self.address.startswith(("unix://", "npipe://"))


def connect() -> Engine:
    from docker.errors import DockerException

    endpoint = find_endpoint()
    try:
        with waiting("Connecting to Docker"), _client(endpoint, _OLDEST_API) as first:
            version = first.version(api_version=False)
        api = _client(endpoint, version["ApiVersion"])
        is_podman = any("Podman" in part["Name"] for part in version.get("Components") or ())
    except (DockerException, OSError, ValueError, KeyError) as error:
        raise ExecutorError(
            f"No Docker engine answers at {printable(endpoint.address)} ({root_cause(error)}). "
            "Start Docker, check DOCKER_HOST and `docker context ls`, or use the `sandbox` "
            "executor."
        ) from None
    platform = platform_of(version["Arch"]) if version.get("Arch") else host_platform()
    return Engine(api, endpoint.address, platform, is_podman)


def _client(endpoint: Endpoint, version: str) -> Any:
    from docker import APIClient

    address, folder = endpoint.address, endpoint.certificates
    if address.startswith("ssh://"):
        from toolpen_runtime.executors.docker.ssh import SshAdapter, ssh_command

        api = APIClient("tcp://docker.invalid:2375", version, _TIMEOUT_SECONDS)
        api.mount("http://", SshAdapter(ssh_command(address)))
    elif address.startswith("npipe://"):
        from toolpen_runtime.executors.docker.windows import PipeClient

        api = PipeClient(address, version, _TIMEOUT_SECONDS)
    elif folder and address.startswith(("tcp://", "https://")):
        api = APIClient(address, version, _TIMEOUT_SECONDS, tls=True)
        authority, certificate, key = (folder / f"{name}.pem" for name in ("ca", "cert", "key"))
        api.verify = str(authority) if endpoint.verify and authority.exists() else endpoint.verify
        api.cert = (str(certificate), str(key)) if certificate.exists() else None
    else:
        api = APIClient(address, version, _TIMEOUT_SECONDS)
    # A proxy, or a CA bundle for the web, that the environment names is not meant for the engine.
    api.trust_env = False
    return api
