"""The container that a cell runs in, as the Engine API spells it."""

from __future__ import annotations

import os
import socket
from collections.abc import Iterable
from typing import Any

from toolpen_runtime.executors.protocol import MEBIBYTE, SCRATCH, CellPlan

ROLE_LABEL = "toolpen.cell"
OWNER_LABEL = "toolpen.owner"

_ULIMITS = {"core": 0, "nofile": 4096}


def owner() -> str:
    return f"{socket.gethostname()}:{os.getpid()}"


def is_rootless(info: dict[str, Any]) -> bool:
    """Return whether an engine runs as an ordinary user, going by what it says of itself."""
    return "name=rootless" in (info.get("SecurityOptions") or ())


def adapt_to_rootless_docker(settings: dict[str, Any], info: dict[str, Any]) -> None:
    """Let a container use its mounts. Only its user 0 is the host's ordinary user who owns them."""
    if is_rootless(info):
        settings["User"] = "0:0"  # It still has no capability.


def container_settings(
    plan: CellPlan, image: str, volumes: Iterable[str], runtime: str | None
) -> dict[str, Any]:
    """Return the request that creates the container. It leaves no choice to the image."""
    limits = plan.limits
    # A volume that the image declares would be a writable folder of any size.
    covered = set(volumes) - {mount.target for mount in plan.mounts}
    host: dict[str, Any] = {
        "AutoRemove": True,
        "CapDrop": ["ALL"],
        "CpuPeriod": 100_000,
        "CpuQuota": round(limits.cpus * 100_000),
        "Init": False,
        "IpcMode": "private",
        "LogConfig": {"Type": "none"},
        "Memory": limits.memory,
        "MemorySwap": limits.memory,
        "Mounts": [
            {
                "Type": "bind",
                "Source": str(mount.source),
                "Target": mount.target,
                "ReadOnly": not mount.writable,
                # A mount inside it would not be made read-only.
                "BindOptions": {"NonRecursive": True},
            }
            for mount in plan.mounts
        ],
        "NetworkMode": "none",
        "PidsLimit": limits.processes,
        "ReadonlyRootfs": True,
        "SecurityOpt": ["no-new-privileges"],
        "ShmSize": min(limits.scratch, 16 * MEBIBYTE),
        "Tmpfs": {
            **dict.fromkeys(covered, "ro,size=4k"),
            SCRATCH: f"rw,nosuid,nodev,mode=1777,size={limits.scratch}",
        },
        "Ulimits": [{"Name": name, "Soft": most, "Hard": most} for name, most in _ULIMITS.items()],
    }
    if plan.role == "tool":
        # The relay answers DNS and takes connections on the cell's own loopback interface.
        host |= {
            "Dns": ["127.0.0.1"],
            "DnsSearch": ["."],
            "Sysctls": {"net.ipv4.ip_unprivileged_port_start": "0"},
        }
    if runtime:
        host["Runtime"] = runtime
    if runtime and ("runsc" in runtime or "gvisor" in runtime):
        # The cgroup counts gVisor's threads, so it is only a backstop. gVisor counts the cell's.
        host["PidsLimit"] = 64 + 3 * limits.processes
        host["Ulimits"].append(
            {"Name": "nproc", "Soft": limits.processes, "Hard": limits.processes}
        )
    return {
        "Image": image,
        "Entrypoint": plan.command[:1],
        "Cmd": plan.command[1:],
        "Env": [f"{name}={value}" for name, value in plan.environment.items()],
        "User": "{}:{}".format(*plan.user),
        "WorkingDir": SCRATCH,
        "Hostname": "cell",
        # The engine's network hook is much of a start, and only a tool cell needs its files.
        "NetworkDisabled": plan.role == "code",
        "Healthcheck": {"Test": ["NONE"]},
        "Labels": {ROLE_LABEL: plan.role, OWNER_LABEL: owner()},
        # With these and AutoRemove, the container goes whenever the host's end of the stream does.
        "OpenStdin": True,
        "StdinOnce": True,
        "AttachStdin": True,
        "AttachStdout": True,
        "AttachStderr": True,
        "HostConfig": host,
    }
