"""Starting a cell under bubblewrap."""

from __future__ import annotations

import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path

from toolpen_runtime.executors.mounts import with_disk_cap
from toolpen_runtime.executors.process import ChildProcess
from toolpen_runtime.executors.protocol import CellPlan, CellProcess, Limits
from toolpen_runtime.executors.sandbox import identity
from toolpen_runtime.executors.sandbox.cgroups import Cgroup, find_cgroup_source
from toolpen_runtime.executors.sandbox.filesystem import filesystem_arguments
from toolpen_runtime.executors.sandbox.janitor import Janitor
from toolpen_runtime.executors.sandbox.seccomp import compile_filter
from toolpen_runtime.image.store.cache import cache_section
from toolpen_runtime.image.store.rootfs import unpacked
from toolpen_sdk.errors import ExecutorError

# No `--new-session`: the process has a session of its own, and one signal to its group ends it all.
# No `--as-pid-1`: bubblewrap's own init, which an image cannot replace, stays in that group.
WALLS = (
    *("--unshare-net", "--unshare-pid", "--unshare-ipc", "--unshare-uts", "--unshare-cgroup-try"),
    *("--cap-drop", "ALL", "--hostname", "cell", "--clearenv"),
)
_OPEN_FILES = 4096

# What bubblewrap says, and what to do about it.
_ADVICE = {
    r"Unknown option": "Install bubblewrap 0.7 or later.",
    r"Exec format error": (
        "The image is for another architecture. Build it with this machine's `--platform`."
    ),
    r"namespace|uid map|RTM_NEWADDR|Can't mount proc|make / slave|pivot_root": (
        "This machine does not let bubblewrap make namespaces. Allow unprivileged user namespaces "
        "(on Ubuntu, by an AppArmor profile for bwrap), or use the docker executor."
    ),
}


class SandboxLauncher:
    """Runs a cell from its unpacked image, in namespaces of its own, under a seccomp filter.

    Its limits are a cgroup's where there is one, and else rlimits, unless `require_cgroup` is set.
    """

    name = "sandbox"
    isolated = True

    def __init__(self, *, require_cgroup: bool = False) -> None:
        self._require_cgroup = require_cgroup

    def start(self, plan: CellPlan) -> CellProcess:
        program = _find_bubblewrap()
        source = find_cgroup_source()
        if source is None and self._require_cgroup:
            raise ExecutorError(
                "No cgroup can be had for the sandbox's limits. Run in a systemd session that "
                "delegates the memory, cpu and pids controllers, or name a delegated cgroup in "
                "TOOLPEN_CGROUP."
            )
        try:
            cgroup = source(plan.limits) if source else None
            return with_disk_cap(_start(program, plan, cgroup), plan)
        except OSError as error:
            raise ExecutorError(f"The sandbox could not be set up: {error}") from error


def _find_bubblewrap() -> str:
    if sys.platform != "linux":
        raise ExecutorError("The sandbox executor needs Linux. Use the docker executor.")
    program = shutil.which("bwrap")
    if program is None:
        raise ExecutorError(
            "bubblewrap was not found. Install it, for example with `apt install bubblewrap`."
        )
    return os.path.abspath(program)


def _start(program: str, plan: CellPlan, cgroup: Cgroup | None) -> CellProcess:
    assert plan.image is not None
    root = unpacked(plan.image.layers).resolve()
    with _Descriptors() as descriptors, ExitStack() as on_failure:
        janitor = Janitor(cgroup.own_folders if cgroup else [])
        on_failure.callback(janitor.dismiss)
        if cgroup:
            cgroup.create()
        options = descriptors.holding(_joined(_options(plan, root, cgroup, descriptors)))
        # bubblewrap names its init on one pipe, and waits until the other is written to.
        info, their_info = descriptors.pipe_from_child()
        release, their_release = descriptors.pipe_to_child()
        command = [*identity.shedding_groups(), program, "--args", options]
        command += ["--info-fd", their_info, "--block-fd", their_release, "--", *plan.command]
        process = _Sandbox(command, cgroup, descriptors.inherited, janitor)
        on_failure.callback(process.kill)
        janitor.watch(process.pid)
        descriptors.close_inherited()
        process.init = _read_pid(info)
        # If bubblewrap has failed already, `exit_reason` will say why.
        with suppress(ProcessLookupError, BrokenPipeError):
            if process.init:
                _set_rlimits(process.init, plan.limits, has_cgroup=cgroup is not None)
                os.write(release, b".")
        on_failure.pop_all()
    return process


def _options(
    plan: CellPlan, root: Path, cgroup: Cgroup | None, descriptors: _Descriptors
) -> list[str]:
    user, group = plan.user
    if identity.can_leave_root():
        sources = [root, *(mount.source.resolve() for mount in plan.mounts)]
        namespace = descriptors.inherit(
            identity.open_user_namespace(user, group, sources, shared=cgroup is not None)
        )
        # The second option keeps the descriptor from the cell.
        options = ["--userns", namespace, "--sync-fd", namespace]
    else:
        options = ["--unshare-user"]
    options += ["--uid", str(user), "--gid", str(group), *WALLS]
    seccomp = compile_filter(os.uname().machine, has_cgroup=cgroup is not None)
    options += ["--seccomp", descriptors.holding(seccomp)]
    cgroups = cgroup.folders if cgroup else {}
    options += filesystem_arguments(plan, root, cgroups, descriptors.holding)
    environment = plan.environment
    if cgroup is None:
        # glibc reserves 64 MB of address space for each thread, which an rlimit counts as used.
        environment["MALLOC_ARENA_MAX"] = "1"
    for name, value in environment.items():
        options += ["--setenv", name, value]
    return options


def _joined(options: list[str]) -> bytes:
    if any("\0" in option for option in options):
        # It would split in two, and the second half would be an option of the image's choosing.
        raise ExecutorError(
            "The image's environment, or a mount's path, has a NUL character in it."
        )
    return b"".join(os.fsencode(option) + b"\0" for option in options)


def _read_pid(info: int) -> int | None:
    with open(info, "rb", closefd=False) as stream:
        found = re.search(rb'"child-pid": (\d+)', stream.read())
    return int(found[1]) if found else None


def _set_rlimits(pid: int, limits: Limits, *, has_cgroup: bool) -> None:
    """Limit the sandbox's first process. Any sooner, all of the user's processes would count."""
    import resource

    wanted = {resource.RLIMIT_CORE: 0, resource.RLIMIT_NOFILE: _OPEN_FILES}
    if not has_cgroup:
        wanted |= {resource.RLIMIT_AS: limits.memory, resource.RLIMIT_NPROC: limits.processes}
    for kind, value in wanted.items():
        ceiling = resource.getrlimit(kind)[1]
        allowed = value if ceiling == resource.RLIM_INFINITY else min(value, ceiling)
        resource.prlimit(pid, kind, (allowed, allowed))


class _Sandbox(ChildProcess):
    init: int | None = None
    """The first process of the cell's PID namespace, with which the kernel ends all the others."""

    def __init__(
        self, command: list[str], cgroup: Cgroup | None, descriptors: list[int], janitor: Janitor
    ) -> None:
        self._cgroup = cgroup
        super().__init__(
            [*(cgroup.prefix if cgroup else ()), *command],
            env=cgroup.environment if cgroup else {},
            cwd="/",
            pass_fds=descriptors,
            cleanup=janitor.dismiss,
        )

    def _stop(self) -> None:
        # Left alive, bubblewrap reaps its init, and so ends only when the whole cell has.
        with suppress(OSError, subprocess.TimeoutExpired):
            if self.init and os.getpgid(self.init) == self.pid:
                os.kill(self.init, signal.SIGKILL)
                self._process.wait(timeout=1)
                return
        super()._stop()

    def exit_reason(self) -> str:
        if self._cgroup and self._cgroup.ran_out_of_memory():
            return "it ran out of memory"
        stderr = super().exit_reason()
        for sign, advice in _ADVICE.items():
            if stderr.startswith("bwrap:") and re.search(sign, stderr):
                return f"{stderr.rstrip('.')}. {advice}"
        return stderr


class _Descriptors(ExitStack):
    """The file descriptors that bubblewrap is handed, and the host's ends of its pipes."""

    def __init__(self) -> None:
        super().__init__()
        self.inherited: list[int] = []
        self.callback(self.close_inherited)

    def inherit(self, descriptor: int) -> str:
        self.inherited.append(descriptor)
        return str(descriptor)

    def holding(self, content: bytes) -> str:
        # Not `os.memfd_create`, which conda's builds of Python lack.
        with tempfile.TemporaryFile(dir=cache_section("drafts")) as file:
            file.write(content)
            file.seek(0)
            return self.inherit(os.dup(file.fileno()))

    def pipe_from_child(self) -> tuple[int, str]:
        ours, theirs = os.pipe()
        self.callback(os.close, ours)
        return ours, self.inherit(theirs)

    def pipe_to_child(self) -> tuple[int, str]:
        theirs, ours = os.pipe()
        self.callback(os.close, ours)
        return ours, self.inherit(theirs)

    def close_inherited(self) -> None:
        while self.inherited:
            with suppress(OSError):
                os.close(self.inherited.pop())
