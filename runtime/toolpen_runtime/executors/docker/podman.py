"""Where Podman would make another container than Docker does from the same request."""

from __future__ import annotations

import hashlib
import os
from contextlib import suppress
from typing import Any

from toolpen_runtime.executors.docker.settings import is_rootless
from toolpen_sdk.errors import ExecutorError
from toolpen_sdk.storage import cache_folder

_PROXY_VARIABLES = [
    spell(f"{kind}_proxy")
    for kind in ("http", "https", "ftp", "no")
    for spell in (str.lower, str.upper)
]


def adapt_to_podman(settings: dict[str, Any], info: dict[str, Any]) -> None:
    """Change a container's settings in place. `info` is what the engine says of itself."""
    host = settings["HostConfig"]
    if "Runtime" in host:
        raise ExecutorError(
            "Podman ignores a container's `runtime`. Leave the option out, and start its service "
            f"with `podman --runtime {host['Runtime']} system service`."
        )
    if not is_rootless(info):
        # Its default is more than an engine that itself runs in a container may grant.
        host["Ulimits"].append({"Name": "nproc", "Soft": 32768, "Hard": 32768})
    elif info.get("CgroupVersion") == "1":
        raise ExecutorError(
            "Rootless Podman cannot enforce limits on memory, CPU and processes on cgroup v1. "
            "Switch the machine to cgroup v2, or use the `sandbox` executor."
        )
    elif host["Mounts"]:
        # Otherwise the cell's user would be a subordinate one, who may not touch the mounts.
        host["UsernsMode"] = "keep-id"
    # It joins a mount's parts and splits them again, so a path could pass for options.
    mounts = {mount["Target"]: mount for mount in host.pop("Mounts")}
    for path in (*mounts, *host["Tmpfs"]):
        if ":" in path:
            raise ExecutorError(
                f"Podman cannot mount anything at {path!r}, as it has a `:`. Use another executor."
            )
    host["Binds"] = [_bind(mount) for mount in mounts.values()]
    # It makes these writable in a read-only container.
    host["Tmpfs"] |= {
        folder: "ro,size=4k" for folder in ("/run", "/var/tmp") if folder not in mounts
    }
    # It refuses these without a network. The image's empty resolv.conf means loopback as well.
    for name in ("Dns", "DnsSearch"):
        host.pop(name, None)
    # It would hand on its own, which may hold a password.
    settings["Env"] = [*(f"{name}=" for name in _PROXY_VARIABLES), *settings["Env"]]


def _bind(mount: dict[str, Any]) -> str:
    mode = "ro" if mount["ReadOnly"] else "rw"
    return f"{_without_colon(mount['Source'])}:{mount['Target']}:bind,{mode}"


def _without_colon(folder: str) -> str:
    if ":" not in folder:
        return folder
    link = cache_folder("mounts") / hashlib.sha256(os.fsencode(folder)).hexdigest()
    with suppress(FileExistsError):
        link.symlink_to(folder)
    return str(link)
