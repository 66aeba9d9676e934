"""The files that a sandboxed cell sees, as arguments of bubblewrap."""

from __future__ import annotations

import os
from collections.abc import Callable, Collection, Iterator, Mapping
from pathlib import Path, PurePosixPath

from toolpen_runtime.executors.protocol import SCRATCH, CellPlan, Mount
from toolpen_sdk.errors import ExecutorError

_DEVICES = ("null", "zero", "full", "random", "urandom")
_DEVICE_LINKS = {
    "fd": "/proc/self/fd",
    "stdin": "/proc/self/fd/0",
    "stdout": "/proc/self/fd/1",
    "stderr": "/proc/self/fd/2",
    "shm": SCRATCH,  # One cap for all that a cell can write.
}
_CGROUPS = "/sys/fs/cgroup"


def filesystem_arguments(
    plan: CellPlan, root: Path, cgroups: Mapping[str, Path], descriptor: Callable[[bytes], str]
) -> list[str]:
    """Lay out the cell's root. `descriptor` turns bytes into a file that bubblewrap inherits."""
    targets = ["/proc", "/dev", "/sys", SCRATCH, *(mount.target for mount in plan.mounts)]
    arguments = list(
        _image(root, PurePosixPath("/"), {PurePosixPath(target) for target in targets})
    )
    if plan.role == "tool":
        # The relay listens on ports such as 443. While it sets up, bubblewrap may change the
        # settings of the cell's own network, so it is made to "copy a file" over this one. The
        # cell's /proc then covers the folder.
        arguments += ["--bind", "/proc/sys/net/ipv4", "/proc"]
        arguments += ["--file", descriptor(b"0"), "/proc/ip_unprivileged_port_start"]
    # Read-only, so that no process can write to the memory of another, such as the init.
    arguments += ["--proc", "/proc", "--remount-ro", "/proc"]
    # Not `--dev`: for its terminals bubblewrap would nest a second user namespace.
    for name in _DEVICES:
        arguments += ["--dev-bind", f"/dev/{name}", f"/dev/{name}"]
    for name, target in _DEVICE_LINKS.items():
        arguments += ["--symlink", target, f"/dev/{name}"]
    # As in a container. The doctor reads them, and joblib and its kin size their pools by them.
    for controller, folder in cgroups.items():
        arguments += ["--ro-bind", str(folder), f"{_CGROUPS}/{controller}"]
    arguments += ["--size", str(plan.limits.scratch), "--tmpfs", SCRATCH]
    for mount in sorted(plan.mounts, key=lambda mount: mount.target):
        _refuse_link_on_the_way(mount, plan.mounts)
        arguments += ["--bind" if mount.writable else "--ro-bind", str(mount.source), mount.target]
    return [*arguments, "--remount-ro", "/", "--chdir", SCRATCH]


def _refuse_link_on_the_way(mount: Mount, mounts: Collection[Mount]) -> None:
    """A mount point inside another mount is a path that a tool may have replaced with a link."""
    target = PurePosixPath(mount.target)
    for outer in mounts:
        if PurePosixPath(outer.target) in target.parents:
            point = outer.source.resolve() / target.relative_to(outer.target)
            if point.resolve() != point:
                raise ExecutorError(
                    f"Nothing can be mounted at {target}, as {point} leads through a symbolic link."
                )


def _image(
    folder: Path, inside: PurePosixPath, targets: Collection[PurePosixPath]
) -> Iterator[str]:
    """Show an image's folder entry by entry, leaving room for what is mounted at `targets`.

    The image may be hostile. Its links are made anew and never followed, and none is left on the
    way to a mount point.
    """
    with os.scandir(folder) as entries:
        for entry in sorted(entries, key=lambda entry: entry.name):
            path = inside / entry.name
            if path in targets:
                continue
            if any(path in target.parents for target in targets):
                if entry.is_dir(follow_symlinks=False):
                    yield from _image(Path(entry.path), path, targets)
            elif entry.is_symlink():
                yield from ("--symlink", os.readlink(entry.path), str(path))
            else:
                yield from ("--ro-bind", entry.path, str(path))
