"""Who a sandboxed cell is, on the host.

An ordinary user's cell is that user, under another number. The same trick would leave root's cell
as root: the owner of the host's devices and of /proc, and exempt from the limit on processes. So
root's cells really become another user.
"""

from __future__ import annotations

import functools
import os
import shutil
import subprocess
from collections.abc import Iterable
from pathlib import Path

from toolpen_runtime.executors.protocol import USER_ID
from toolpen_sdk.errors import ExecutorError


def can_leave_root() -> bool:
    """Return whether this process is root and its namespace has another user to become."""
    if os.geteuid() != 0:
        return False
    ranges = (
        map(int, line.split()) for line in Path("/proc/self/uid_map").read_text().splitlines()
    )
    return any(first <= USER_ID < first + count for first, _, count in ranges)


def shedding_groups() -> list[str]:
    """Return the start of a command that drops root's other groups, as bubblewrap would not."""
    return [_find("setpriv"), "--clear-groups", "--"] if os.getgroups() and can_leave_root() else []


def open_user_namespace(user: int, group: int, sources: Iterable[Path], *, shared: bool) -> int:
    """Open a user namespace in which bubblewrap can become `user` and still mount `sources`.

    Its capabilities open only folders whose owners the namespace knows, so those are mapped. None
    is mapped to 0, since leaving user 0 would drop the capabilities before the mounts are made.

    A cell holds no capability there, so cells can share one and start sooner. Not so with rlimits,
    which count the processes of a whole namespace.
    """
    folders = [
        folder.stat()
        for folder in {step for source in sources for step in (source, *source.parents)}
    ]
    maps = (
        _map(user, {folder.st_uid for folder in folders}),
        _map(group, {folder.st_gid for folder in folders}),
    )
    return os.dup(_shared_namespace(*maps)) if shared else _new_namespace(*maps)


def _new_namespace(users: str, groups: str) -> int:
    command = [_find("unshare"), "--user", "/bin/sh", "-c", "echo; read _"]
    pipe = subprocess.PIPE
    with subprocess.Popen(
        command, env={}, stdin=pipe, stdout=pipe, stderr=subprocess.STDOUT
    ) as holder:
        assert holder.stdout is not None
        line = holder.stdout.readline().decode(errors="replace")
        if line != "\n":
            raise ExecutorError(
                f"The sandbox executor cannot make a user namespace ({line.strip()}). "
                "Allow user namespaces on this machine, or use the docker executor."
            )
        Path(f"/proc/{holder.pid}/uid_map").write_text(users)
        Path(f"/proc/{holder.pid}/gid_map").write_text(groups)
        descriptor = os.open(f"/proc/{holder.pid}/ns/user", os.O_RDONLY)
        holder.kill()
        return descriptor


_shared_namespace = functools.cache(_new_namespace)


def _map(own: int, owners: set[int]) -> str:
    """Keep the cell's own number, and return the folders' owners the ones after it."""
    return "".join(
        f"{inner} {outer} 1\n" for inner, outer in enumerate([own, *(owners - {own})], start=own)
    )


def _find(name: str) -> str:
    program = shutil.which(name)
    if program is None:
        raise ExecutorError(
            f"Run as root, the sandbox executor needs the `{name}` program. Install util-linux."
        )
    return os.path.abspath(program)
