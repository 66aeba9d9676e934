"""Giving a cell a cgroup of its own, for its limits on memory, CPU and processes.

It is only ever made beneath this process's own, beneath one delegated to toolpen, or by systemd.
"""

from __future__ import annotations

import errno
import functools
import os
import shutil
import subprocess
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from toolpen_runtime.executors.protocol import Limits
from toolpen_sdk.errors import ExecutorError

CONTROLLERS = ("memory", "cpu", "pids")
UNIFIED = ""
"""The key of cgroup v2's one hierarchy, beside those of v1's controllers."""

_PERIOD = 100_000
_SYSTEMD_ENVIRONMENT = ("XDG_RUNTIME_DIR", "DBUS_SESSION_BUS_ADDRESS")

# The shell moves itself and then becomes the cell, so that nothing runs outside the limits.
_JOIN = 'while [ "$1" != -- ]; do echo 0 >"$1" || exit; shift; done; shift; exec "$@"'


@dataclass(frozen=True)
class Cgroup:
    """The cgroup of one cell."""

    folders: Mapping[str, Path]
    """By controller, or under `UNIFIED`."""
    prefix: tuple[str, ...]
    """A command that runs the rest of its arguments inside the cgroup."""
    settings: Mapping[Path, int | str] = field(default_factory=dict)
    """The files to write, in order. Empty when systemd makes and removes the cgroup."""
    environment: Mapping[str, str] = field(default_factory=dict)

    @property
    def own_folders(self) -> list[Path]:
        """The folders that toolpen makes, and so must remove."""
        return sorted({path.parent for path in self.settings})

    def create(self) -> None:
        for folder in self.own_folders:
            folder.mkdir()
        for path, value in self.settings.items():
            if "sw" in path.name and not path.exists():
                continue  # This kernel does not count swap.
            try:
                path.write_text(str(value))
            except OSError as error:
                # Version 1 refuses a share larger than the parent's, which then is the limit.
                if (path.name, error.errno) != ("cpu.cfs_quota_us", errno.EINVAL):
                    raise

    def ran_out_of_memory(self) -> bool:
        if UNIFIED in self.folders:
            path = self.folders[UNIFIED] / "memory.events"
        else:
            path = self.folders["memory"] / "memory.oom_control"
        counts = dict(line.split() for line in _read(path).splitlines())
        return counts.get("oom_kill", "0") != "0"


CgroupSource = Callable[[Limits], Cgroup]


def find_cgroup_source() -> CgroupSource | None:
    """Return a way to get cgroups on this machine, if there is one."""
    delegated = os.environ.get("TOOLPEN_CGROUP")
    if delegated:
        if not _takes_children(Path(delegated)):
            raise ExecutorError(
                f"TOOLPEN_CGROUP is {delegated}, which is not a cgroup v2 folder that this user "
                f"may write to, with {', '.join(CONTROLLERS)} in its cgroup.subtree_control. "
                "Enable them there, or unset the variable."
            )
        return functools.partial(_version_2, Path(delegated).absolute())
    return _own_source()


@functools.cache
def _own_source() -> CgroupSource | None:
    mounts = _read(Path("/proc/self/mountinfo"))
    own = locate_cgroups(_read(Path("/proc/self/cgroup")), mounts)
    if all(name in own and os.access(own[name], os.W_OK) for name in CONTROLLERS):
        return functools.partial(_version_1, own)
    if UNIFIED not in own:
        return None
    if _takes_children(own[UNIFIED]):
        return functools.partial(_version_2, own[UNIFIED])
    return systemd_source(mounts)


def locate_cgroups(membership: str, mountinfo: str) -> dict[str, Path]:
    """Return the folders of a process's cgroups, from its /proc/PID/cgroup and mountinfo."""
    paths = {}
    for line in membership.splitlines():
        _, controllers, path = line.split(":", 2)
        paths.update(dict.fromkeys(controllers.split(","), Path(path)))
    folders = {}
    for line in mountinfo.splitlines():
        fields = line.split(" ")
        root, mount_point, kind, options = fields[3], fields[4], fields[-3], fields[-1]
        for name in {"cgroup": options.split(","), "cgroup2": [UNIFIED]}.get(kind, ()):
            if name in paths and paths[name].is_relative_to(root) and ".." not in paths[name].parts:
                folders[name] = mount_point / paths[name].relative_to(root)
    return folders


def _takes_children(folder: Path) -> bool:
    enabled = _read(folder / "cgroup.subtree_control").split()
    return all(name in enabled for name in CONTROLLERS) and os.access(folder, os.W_OK)


def _version_1(parents: Mapping[str, Path], limits: Limits) -> Cgroup:
    name = _new_name()
    folders = {controller: parents[controller] / name for controller in CONTROLLERS}
    memory, cpu, pids = folders.values()
    settings = {
        memory / "memory.limit_in_bytes": limits.memory,
        memory / "memory.memsw.limit_in_bytes": limits.memory,
        memory / "memory.swappiness": 0,
        cpu / "cpu.cfs_period_us": _PERIOD,
        cpu / "cpu.cfs_quota_us": _quota(limits),
        pids / "pids.max": limits.processes,
    }
    # Moving one thread, through `tasks`, skips a machine-wide lock that is slow to take.
    return Cgroup(folders, _joining(*(folder / "tasks" for folder in folders.values())), settings)


def _version_2(parent: Path, limits: Limits) -> Cgroup:
    folder = parent / _new_name()
    settings: dict[Path, int | str] = {
        folder / "memory.max": limits.memory,
        folder / "memory.swap.max": 0,
        folder / "cpu.max": f"{_quota(limits)} {_PERIOD}",
        folder / "pids.max": limits.processes,
    }
    return Cgroup({UNIFIED: folder}, _joining(folder / "cgroup.procs"), settings)


def systemd_source(mountinfo: str) -> CgroupSource | None:
    """Try one scope from within: systemd silently drops a limit that was not delegated to it."""
    program = shutil.which("systemd-run")
    if program is None:
        return None
    trial = _scope(program, Path(), Limits())
    try:
        with subprocess.Popen(
            [*trial.prefix, "/bin/sh", "-c", "cat /proc/self/cgroup; exec >&-; read _"],
            env={**trial.environment, "PATH": os.defpath},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            text=True,
        ) as process:
            assert process.stdout is not None
            folder = locate_cgroups(process.stdout.read(), mountinfo).get(UNIFIED)
            if folder is None or folder.name != trial.folders[UNIFIED].name:
                return None
            limits = [_read(folder / f"{controller}.max") for controller in CONTROLLERS]
    except OSError:
        return None
    if not all(text[:1].isdigit() for text in limits):
        return None
    return functools.partial(_scope, program, folder.parent)


def _scope(program: str, slice_folder: Path, limits: Limits) -> Cgroup:
    unit = f"{_new_name()}.scope"
    properties = {
        "MemoryMax": limits.memory,
        "MemorySwapMax": 0,
        "CPUQuota": f"{_quota(limits) * 100 // _PERIOD}%",
        "TasksMax": limits.processes,
    }
    prefix = [program, "--user"] if os.geteuid() else [program]
    prefix += ["--scope", "--quiet", "--collect", f"--unit={unit}"]
    prefix += [f"--property={name}={value}" for name, value in properties.items()]
    environment = {name: os.environ[name] for name in _SYSTEMD_ENVIRONMENT if name in os.environ}
    return Cgroup({UNIFIED: slice_folder / unit}, (*prefix, "--"), environment=environment)


def _joining(*files: Path) -> tuple[str, ...]:
    return ("/bin/sh", "-c", _JOIN, "toolpen-cell", *map(str, files), "--")


def _new_name() -> str:
    return f"toolpen-{os.getpid()}-{os.urandom(6).hex()}"


def _quota(limits: Limits) -> int:
    return max(1000, round(limits.cpus * _PERIOD))  # The kernel takes no less than a millisecond.


def _read(path: Path) -> str:
    try:
        return path.read_text(errors="surrogateescape")
    except OSError:
        return ""
