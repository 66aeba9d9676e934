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


def container_settings(
    plan: CellPlan, image: str, volumes: Iterable[str], runtime: str | None
) -> dict[str, Any]:
    """Give the body of a request to create the container. All that the image could choose is overridden."""
    limits = plan.limits
    # A volume that the image declares would be a writable folder of any size on the engine's disk.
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
                "BindOptions": {
                    "NonRecursive": True
                },  # A mount inside it would not be made read-only.
            }
            for mount in plan.mounts
        ],
        "NetworkMode": "none",
        "PidsLimit": limits.processes,
        "ReadonlyRootfs": True,
        "SecurityOpt": ["no-new-privileges"],
        "ShmSize": min(limits.scratch, 16 * MEBIBYTE),
        "Tmpfs": dict.fromkeys(covered, "ro,size=4k")
        | {SCRATCH: f"rw,nosuid,nodev,mode=1777,size={limits.scratch}"},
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
        # The cgroup counts gVisor's own threads, so it is only a backstop. gVisor's kernel counts the cell's.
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
        # It spares the engine's network hook, which is much of a start. A tool cell needs the files that it writes.
        "NetworkDisabled": plan.role == "code",
        "Healthcheck": {"Test": ["NONE"]},
        "Labels": {ROLE_LABEL: plan.role, OWNER_LABEL: owner()},
        # With these and AutoRemove, the container is gone when its host's end of the stream is, however that happens.
        "OpenStdin": True,
        "StdinOnce": True,
        "AttachStdin": True,
        "AttachStdout": True,
        "AttachStderr": True,
        "HostConfig": host,
    }
