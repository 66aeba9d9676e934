"""Where Podman, behind Docker's API, would build another container than Docker does from the same request."""

from __future__ import annotations

import hashlib
import os
from contextlib import suppress
from typing import Any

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
    if runtime := host.get("Runtime"):
        raise ExecutorError(
            f"Podman ignores a container's `runtime`. Leave the option out, and start its service with "
            f"`podman --runtime {runtime} system service`."
        )
    if "name=rootless" not in (info.get("SecurityOptions") or ()):
        # Its default is more than an engine that itself runs in a container may grant.
        host["Ulimits"].append({"Name": "nproc", "Soft": 32768, "Hard": 32768})
    elif info.get("CgroupVersion") == "1":
        raise ExecutorError(
            "Rootless Podman cannot enforce a cell's memory, CPU and process limits on cgroup v1. "
            "Switch the machine to cgroup v2, or use the `sandbox` executor."
        )
    # It joins a mount's parts into one text and splits that again, so a path could pass for options.
    mounts = {mount["Target"]: mount for mount in host.pop("Mounts")}
    for path in (*mounts, *host["Tmpfs"]):
        if ":" in path:
            raise ExecutorError(
                f"Podman cannot mount anything at {path!r}, as it has a `:`. Use another executor."
            )
    host["Binds"] = [
        f"{_without_colon(mount['Source'])}:{target}:bind,{'ro' if mount['ReadOnly'] else 'rw'}"
        for target, mount in mounts.items()
    ]
    # It makes these writable in a read-only container.
    host["Tmpfs"] |= {
        folder: "ro,size=4k" for folder in ("/run", "/var/tmp") if folder not in mounts
    }
    # It refuses these without a network. The image's empty resolv.conf means loopback as well.
    for name in ("Dns", "DnsSearch"):
        host.pop(name, None)
    # It would hand on its own, which may hold a password.
    settings["Env"] = [*(f"{name}=" for name in _PROXY_VARIABLES), *settings["Env"]]


def _without_colon(folder: str) -> str:
    if ":" not in folder:
        return folder
    link = cache_folder("mounts") / hashlib.sha256(os.fsencode(folder)).hexdigest()
    with suppress(FileExistsError):
        link.symlink_to(folder)
    return str(link)
