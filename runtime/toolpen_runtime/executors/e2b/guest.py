"""Runs as root inside an E2B sandbox, under the template's Python, to start a cell from an image.

The microVM keeps the cell from everything else. The walls built here keep it from the microVM's own
agent, network and root account. This file is uploaded alone, and imports only the standard library.
"""

from __future__ import annotations

import contextlib
import ctypes
import fcntl
import json
import os
import socket
import stat
import struct
import subprocess
import sys
from pathlib import Path
from typing import Any, NoReturn

_CGROUPS = Path("/sys/fs/cgroup")
_PERIOD = 100_000
# Mount, UTS, IPC, PID, network.
_NEW_NAMESPACES = 0x00020000 | 0x04000000 | 0x08000000 | 0x20000000 | 0x40000000
_READ_ONLY, _NO_SETUID, _NO_DEVICES, _REMOUNT = 1, 2, 4, 32
_BIND, _RECURSIVE, _PRIVATE = 1 << 12, 1 << 14, 1 << 18
_SET_SECCOMP, _DROP_CAPABILITY, _NO_NEW_PRIVILEGES = 22, 24, 38
_SET_INTERFACE_FLAGS = 0x8914
_DEVICES = {"null": 3, "zero": 5, "full": 7, "random": 8, "urandom": 9}

_libc = ctypes.CDLL(None, use_errno=True)


def main(folder: Path) -> int:
    plan = json.loads((folder / "plan.json").read_text())
    root = folder / "root"
    root.mkdir()
    subprocess.run(
        ["tar", "-xzf", folder / "image.tar.gz", "-C", root], check=True, stdin=subprocess.DEVNULL
    )
    cgroups = _make_cgroups(plan["limits"])
    _call("unshare", _NEW_NAMESPACES)
    reading, writing = os.pipe()
    cell = os.fork()
    if cell == 0:
        os.dup2(writing, 1)
        _become_cell(plan, root, cgroups)
    os.close(writing)
    while data := os.read(reading, 1 << 16):
        # E2B's SDK decodes output as UTF-8, so each byte goes as the character of its number.
        sys.stdout.buffer.write(data.decode("latin-1").encode())
        sys.stdout.buffer.flush()
    status = os.waitpid(cell, 0)[1]
    if _ran_out_of_memory(cgroups):
        print("it ran out of memory", file=sys.stderr)
    return 1 if status else 0


def _make_cgroups(limits: dict[str, Any]) -> list[Path]:
    quota = max(1000, round(limits["cpus"] * _PERIOD))
    if (_CGROUPS / "cgroup.controllers").exists():
        (_CGROUPS / "cgroup.subtree_control").write_text("+memory +cpu +pids")
        swap = "cell/memory.swap.max"
        settings = {
            "cell/memory.max": limits["memory"],
            swap: 0,
            "cell/cpu.max": f"{quota} {_PERIOD}",
        }
        settings["cell/pids.max"] = limits["processes"]
    else:
        swap = "memory/cell/memory.memsw.limit_in_bytes"
        settings = {"memory/cell/memory.limit_in_bytes": limits["memory"], swap: limits["memory"]}
        settings |= {"cpu/cell/cpu.cfs_quota_us": quota, "pids/cell/pids.max": limits["processes"]}
    for name, value in settings.items():
        path = _CGROUPS / name
        path.parent.mkdir(exist_ok=True)
        if name != swap or path.exists():  # Not every kernel counts swap.
            path.write_text(str(value))
    return sorted({(_CGROUPS / name).parent for name in settings})


def _ran_out_of_memory(cgroups: list[Path]) -> bool:
    files = [
        folder / name for folder in cgroups for name in ("memory.events", "memory.oom_control")
    ]
    lines = [line for file in files if file.exists() for line in file.read_text().splitlines()]
    return any(line.startswith("oom_kill ") and line != "oom_kill 0" for line in lines)


def _become_cell(plan: dict[str, Any], root: Path, cgroups: list[Path]) -> NoReturn:
    try:
        for cgroup in cgroups:
            (cgroup / "cgroup.procs").write_text("0")
        _set_up_loopback(plan["role"])
        _enter_root(plan, root, cgroups)
        _give_up_privileges(plan["user"], bytes.fromhex(plan["seccomp"]))
        os.execve(plan["command"][0], plan["command"], plan["environment"])
    except OSError as error:
        print(f"its walls could not be built in the sandbox: {error}", file=sys.stderr, flush=True)
    finally:
        os._exit(1)


def _set_up_loopback(role: str) -> None:
    socket.sethostname("cell")
    with socket.socket() as handle:
        fcntl.ioctl(handle, _SET_INTERFACE_FLAGS, struct.pack("16sH22x", b"lo", 1))
    if role == "tool":
        Path("/proc/sys/net/ipv4/ip_unprivileged_port_start").write_text("0")


def _enter_root(plan: dict[str, Any], root: Path, cgroups: list[Path]) -> None:
    """The archive has none of the folders made here, so no link can be in their place."""
    os.umask(0o022)
    _mount("", "/", "", _RECURSIVE | _PRIVATE)
    _mount(root, root, "", _BIND)
    for cgroup in cgroups:
        # Numerical libraries size their thread pools by these, as they do in a container.
        target = root / cgroup.parent.relative_to("/")
        target.mkdir(parents=True)
        _mount(cgroup, target, "", _BIND)
        _mount("", target, "", _REMOUNT | _BIND | _READ_ONLY)
    os.chroot(root)
    for name in ("/proc", "/dev", "/tmp"):
        os.mkdir(name)
    _mount("proc", "/proc", "proc", _READ_ONLY | _NO_SETUID | _NO_DEVICES)
    scratch = f"mode=1777,size={plan['limits']['scratch']}"
    _mount("tmpfs", "/tmp", "tmpfs", _NO_SETUID | _NO_DEVICES, scratch)
    _mount("tmpfs", "/dev", "tmpfs", _NO_SETUID, "mode=755")
    for name, minor in _DEVICES.items():
        os.mknod(f"/dev/{name}", stat.S_IFCHR, os.makedev(1, minor))
        os.chmod(f"/dev/{name}", 0o666)
    for name, place in {"fd": "", "stdin": "/0", "stdout": "/1", "stderr": "/2"}.items():
        os.symlink(f"/proc/self/fd{place}", f"/dev/{name}")
    os.symlink("/tmp", "/dev/shm")
    Path("/etc/hosts").write_bytes(b"127.0.0.1 localhost cell\n")
    _mount("", "/", "", _REMOUNT | _BIND | _READ_ONLY | _NO_SETUID | _NO_DEVICES)
    os.chdir("/tmp")


def _give_up_privileges(user: int, seccomp: bytes) -> None:
    # The first number that the kernel does not know ends the loop.
    with contextlib.suppress(OSError):
        for capability in range(64):
            _call("prctl", _DROP_CAPABILITY, capability, 0, 0, 0)
    os.setgroups([])
    os.setgid(user)
    os.setuid(user)
    _call("prctl", _NO_NEW_PRIVILEGES, 1, 0, 0, 0)
    program = ctypes.create_string_buffer(seccomp)
    description = struct.pack("HP", len(seccomp) // 8, ctypes.addressof(program))
    _call("prctl", _SET_SECCOMP, 2, description, 0, 0)


def _mount(
    source: str | Path, target: str | Path, kind: str, flags: int, options: str = ""
) -> None:
    _call("mount", os.fsencode(source), os.fsencode(target), kind.encode(), flags, options.encode())


def _call(name: str, *arguments: int | bytes) -> None:
    values = [ctypes.c_ulong(value) if isinstance(value, int) else value for value in arguments]
    if getattr(_libc, name)(*values):
        raise OSError(ctypes.get_errno(), f"{name}: {os.strerror(ctypes.get_errno())}")


if __name__ == "__main__":
    sys.exit(main(Path(__file__).parent))
