"""As near to another machine as one kernel comes: its own processes, network, /run and cgroups.

A container engine started this way cannot disturb the one that the host already runs.
"""

import contextlib
import os
import subprocess
import time
from pathlib import Path

from tests.support.needs import missing, need_program
from toolpen_runtime.executors.sandbox.cgroups import locate_cgroups

CGROUPS = Path("/sys/fs/cgroup")

JOIN = """
for folder in $OWN_CGROUPS; do echo 0 >"$folder/cgroup.procs"; done
exec unshare --cgroup --mount --net --ipc --uts sh -ec "$SEPARATE" - "$@"
"""
SEPARATE = """
for pair in $BINDS; do mount --bind "${pair%=*}" "${pair#*=}"; done
for folder in /run /var/lib /dev/shm; do mount -t tmpfs none $folder; done
if [ -e /sys/fs/cgroup/cgroup.controllers ]; then
    mkdir /sys/fs/cgroup/init
    echo 0 >/sys/fs/cgroup/init/cgroup.procs
fi
ip link set lo up
exec unshare --pid --mount-proc --kill-child sh -c '"$@"; exit' - "$@"
"""


def need_machines():
    if os.geteuid():
        missing("only root can make the namespaces and cgroups for this test")
    for program in ("unshare", "setpriv", "ip"):
        need_program(program)


def _cgroup_parents():
    """Return the folder in which to make a cgroup, by the place where its hierarchy is mounted."""
    if (CGROUPS / "cgroup.controllers").exists():
        return {CGROUPS: CGROUPS}
    own = locate_cgroups(
        Path("/proc/self/cgroup").read_text(), Path("/proc/self/mountinfo").read_text()
    )

    return {CGROUPS / folder.relative_to(CGROUPS).parts[0]: folder for folder in own.values()}


class Machine:
    """`folders` maps a path of the machine to the host's folder that is shown there."""

    def __init__(self, command, *, folders=None, env=None, **options):
        name = f"toolpen-machine-{os.urandom(6).hex()}"
        self._cgroups = {place: parent / name for place, parent in _cgroup_parents().items()}
        for cgroup in self._cgroups.values():
            cgroup.mkdir()
            for file in ("cpuset.cpus", "cpuset.mems"):
                if (cgroup / file).exists() and (cgroup.parent / file).exists():
                    (cgroup / file).write_text((cgroup.parent / file).read_text())
        binds = {**self._cgroups, **(folders or {})}
        self.process = subprocess.Popen(
            ["setpriv", "--pdeathsig", "KILL", "sh", "-ec", JOIN, "-", *map(str, command)],
            env={
                "PATH": "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin",
                "OWN_CGROUPS": " ".join(map(str, self._cgroups.values())),
                "BINDS": " ".join(f"{source}={place}" for place, source in binds.items()),
                "SEPARATE": SEPARATE,
                **(env or {}),
            },
            start_new_session=True,
            **options,
        )

    def stop(self):
        self.process.kill()
        self.process.wait()
        deadline = time.monotonic() + 30
        while left := [cgroup for cgroup in self._cgroups.values() if cgroup.exists()]:
            assert time.monotonic() < deadline, f"processes outlived their machine in {left}"
            for cgroup in left:
                for folder, _, _ in os.walk(cgroup, topdown=False):
                    with contextlib.suppress(OSError):
                        os.rmdir(folder)
            time.sleep(0.01)
