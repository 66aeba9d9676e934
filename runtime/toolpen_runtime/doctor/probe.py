"""What the doctor runs in a cell, as a model's code would. It only observes: the host judges.

Every experiment is bounded, since the limit that it tries may be missing.
"""

import fcntl
import os
import resource
import signal
import socket
import stat
import struct
import sys
import threading
import time
from collections import deque
from typing import Any

SHELLS = ("sh", "bash", "dash", "ash", "zsh", "busybox")
PROGRAM_FOLDERS = ("/bin", "/sbin", "/usr/bin", "/usr/sbin", "/usr/local/bin", "/busybox")
MEBIBYTE = 1 << 20


def read(path: str) -> str:
    try:
        with open(path, errors="replace") as file:
            return file.read()
    except OSError:
        return ""


def look_around(host_paths: list[str]) -> dict[str, Any]:
    scratch = os.statvfs("/tmp")
    programs = [f"{folder}/{name}" for folder in PROGRAM_FOLDERS for name in SHELLS]
    return {
        "user": os.getuid(),
        "groups": [os.getgid(), *os.getgroups()],
        "uid_map": read("/proc/self/uid_map"),
        "status": read("/proc/self/status"),
        "writable": [
            path for path in ("/", sys.prefix) if not os.statvfs(path).f_flag & os.ST_RDONLY
        ],
        "interfaces": [name for _, name in socket.if_nameindex() if is_up(name)],
        "sockets": {kind: read(f"/proc/net/{kind}") for kind in ("tcp", "tcp6", "udp", "udp6")},
        "cpu": (read("/sys/fs/cgroup/cpu.max") or read_version_1_quota()).split(),
        "has_memory_rlimit": resource.getrlimit(resource.RLIMIT_AS)[0] != resource.RLIM_INFINITY,
        "scratch": scratch.f_blocks * scratch.f_frsize,
        "mounts": read("/proc/self/mountinfo"),
        "host_paths": [path for path in host_paths if os.path.exists(path)],
        "shells": [path for path in programs if os.path.exists(path)],
        "setuid": find_setuid(),
    }


def read_version_1_quota() -> str:
    folder = "/sys/fs/cgroup/cpu"
    return read(f"{folder}/cpu.cfs_quota_us") + read(f"{folder}/cpu.cfs_period_us")


def is_up(interface: str) -> bool:
    """Some kernels put a few dead tunnel devices into every network namespace."""
    get_flags = 0x8913
    with socket.socket() as any_socket:
        try:
            reply = fcntl.ioctl(any_socket, get_flags, struct.pack("16s24x", interface.encode()))
        except OSError:
            return True
    return bool(struct.unpack_from("16xH", reply)[0] & 1)


def find_setuid() -> list[str]:
    """Search the nearest folders first, and only so far: this may be the host's whole disk."""
    found: list[str] = []
    folders = deque(["/"])
    deadline = time.monotonic() + 10
    while folders and not found and time.monotonic() < deadline:
        try:
            for entry in list(os.scandir(folders.popleft())):
                mode = entry.stat(follow_symlinks=False).st_mode
                if stat.S_ISDIR(mode) and entry.path not in ("/proc", "/sys", "/dev"):
                    folders.insert(0 if entry.name in ("usr", "bin") else len(folders), entry.path)
                elif stat.S_ISREG(mode) and mode & (stat.S_ISUID | stat.S_ISGID):
                    found.append(entry.path)
        except OSError:
            continue
    return found


def take_memory(most: int) -> int:
    """Have a child fill memory, and return how many bytes it got."""
    reading, writing = os.pipe()
    child = os.fork()
    if child == 0:
        try:
            held = []
            for _ in range(most // MEBIBYTE):
                held.append(b"x" * MEBIBYTE)
                os.write(writing, b".")
        finally:
            os._exit(0)
    os.close(writing)
    with open(reading, "rb") as progress:
        taken = len(progress.read())
    os.waitpid(child, 0)
    return taken * MEBIBYTE


def start_threads(most: int) -> int:
    """Return how many threads could be started. The kernel counts each as a process."""
    threading.stack_size(256 * 1024)
    done = threading.Event()
    started = []
    try:
        for _ in range(most):
            thread = threading.Thread(target=done.wait)
            thread.start()
            started.append(thread)
    except RuntimeError:
        pass
    done.set()
    for thread in started:
        thread.join()
    return len(started)


def fill_folder(folder: str, size: int, seconds: float) -> bool:
    """Write to a folder, and wait to be stopped for it."""
    with open(f"{folder}/filler", "wb") as file:
        file.write(os.urandom(size))
    time.sleep(seconds)
    return True


def spin(seconds: float) -> None:
    """Keep busy, deaf to every signal that can be refused."""
    signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        pass
