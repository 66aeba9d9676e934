"""Where the Docker engine is, by the rules of the `docker` command.

The library's own look-up falls back to the local engine when a context is missing, and skips the
check of the server's certificate unless DOCKER_TLS_VERIFY is set.
"""

from __future__ import annotations

import hashlib
import json
import os
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from toolpen_sdk.errors import ExecutorError

_TLS_VARIABLES = ("DOCKER_TLS_VERIFY", "DOCKER_TLS", "DOCKER_CERT_PATH")
_USUAL_SOCKET = "/var/run/docker.sock"


@dataclass(frozen=True)
class Endpoint:
    address: str
    certificates: Path | None = None
    """The folder that may hold ca.pem, cert.pem and key.pem. None for no TLS."""
    verify: bool = True


def find_endpoint() -> Endpoint:
    settings = Path(os.environ.get("DOCKER_CONFIG") or os.path.expanduser("~/.docker"))
    address = os.environ.get("DOCKER_HOST")
    if address and any(map(os.environ.get, _TLS_VARIABLES)):
        return Endpoint(address, Path(os.environ.get("DOCKER_CERT_PATH") or settings))
    if address:
        return Endpoint(address)
    context = os.environ.get("DOCKER_CONTEXT")
    context = context or _read(settings / "config.json").get("currentContext")
    if context and context != "default":
        return _of_context(settings, str(context))
    return Endpoint(_local_address())


def _of_context(settings: Path, name: str) -> Endpoint:
    key = hashlib.sha256(name.encode(errors="replace")).hexdigest()
    try:
        entry = _read(settings / "contexts" / "meta" / key / "meta.json")["Endpoints"]["docker"]
        address, verify = str(entry["Host"]), not entry.get("SkipTLSVerify")
    except (KeyError, TypeError):
        raise ExecutorError(
            f"There is no Docker context `{name}` in {settings}. "
            "Choose one that `docker context ls` shows."
        ) from None
    certificates = settings / "contexts" / "tls" / key / "docker"
    uses_tls = certificates.is_dir() or not verify
    return Endpoint(address, certificates if uses_tls else None, verify)


def _local_address() -> str:
    if sys.platform == "win32":
        return "npipe:////./pipe/docker_engine"
    own = os.environ.get("XDG_RUNTIME_DIR") or f"/run/user/{os.getuid()}"
    sockets = (
        _USUAL_SOCKET,
        f"{own}/docker.sock",
        f"{own}/podman/podman.sock",
        "/run/podman/podman.sock",
    )
    return f"unix://{next(filter(os.path.exists, sockets), _USUAL_SOCKET)}"


def _read(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes().strip() or b"{}"))
    except (FileNotFoundError, NotADirectoryError, PermissionError):
        return {}
    except (OSError, ValueError, TypeError) as error:
        raise ExecutorError(
            f"Docker's settings in {path} cannot be read: {error}. Correct or remove the file."
        ) from None
