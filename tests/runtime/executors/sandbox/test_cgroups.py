"""Finding and writing cgroups. Version 2 and systemd are played by folders and a script.

The launcher's tests use whichever kind this machine really has.
"""

import os
import subprocess
from pathlib import Path

import pytest

from toolpen_runtime.executors.protocol import Limits
from toolpen_runtime.executors.sandbox import cgroups
from toolpen_sdk.errors import ExecutorError

LIMITS = Limits(memory=1 << 28, cpus=1.5, processes=40)


def mount(root, point, kind, options):
    return f"30 20 0:26 {root} {point} rw,nosuid shared:4 - {kind} {kind} {options}\n"


def test_version_1_controllers_are_found_although_mounted_together_or_from_below_the_root():
    membership = "4:cpu,cpuacct:/box/job\n3:memory:/other\n1:name=systemd:/box\n"
    mounts = mount("/box", "/cg/cpu", "cgroup", "rw,cpu,cpuacct") + mount(
        "/box", "/cg/memory", "cgroup", "rw,memory"
    )
    assert cgroups.locate_cgroups(membership, mounts) == {
        "cpu": Path("/cg/cpu/job"),
        "cpuacct": Path("/cg/cpu/job"),
    }


def test_version_2_is_found_unless_the_process_is_outside_its_namespace():
    mounts = mount("/", "/", "ext4", "rw") + mount("/", "/cg", "cgroup2", "rw,nsdelegate")
    assert cgroups.locate_cgroups("0::/user.slice/a:b.scope\n", mounts) == {
        "": Path("/cg/user.slice/a:b.scope")
    }
    assert cgroups.locate_cgroups("0::/../outside\n", mounts) == {}


def test_a_delegated_cgroup_gets_a_child_with_the_limits_which_the_command_joins(
    tmp_path, monkeypatch
):
    (tmp_path / "cgroup.subtree_control").write_text("cpu io memory pids\n")
    monkeypatch.setenv("TOOLPEN_CGROUP", str(tmp_path))
    cgroup = cgroups.find_cgroup_source()(LIMITS)
    cgroup.create()
    assert subprocess.check_output([*cgroup.prefix, "echo", "$0 --"]) == b"$0 --\n"
    [folder] = cgroup.own_folders
    assert folder.parent == tmp_path
    assert {path.name: path.read_text() for path in folder.iterdir()} == {
        "memory.max": str(1 << 28),
        "cpu.max": "150000 100000",
        "pids.max": "40",
        "cgroup.procs": "0\n",
    }
    assert not cgroup.ran_out_of_memory()
    (folder / "memory.events").write_text("oom 1\noom_kill 1\n")
    assert cgroup.ran_out_of_memory()


def test_a_command_that_cannot_join_its_cgroup_does_not_run(tmp_path, monkeypatch):
    (tmp_path / "cgroup.subtree_control").write_text("cpu memory pids\n")
    monkeypatch.setenv("TOOLPEN_CGROUP", str(tmp_path))
    done = subprocess.run(
        [*cgroups.find_cgroup_source()(LIMITS).prefix, "echo", "ran"], capture_output=True
    )
    assert done.returncode and not done.stdout


def test_a_delegated_cgroup_that_lacks_a_controller_is_refused(tmp_path, monkeypatch):
    (tmp_path / "cgroup.subtree_control").write_text("memory pids\n")
    monkeypatch.setenv("TOOLPEN_CGROUP", str(tmp_path))
    with pytest.raises(ExecutorError, match="subtree_control"):
        cgroups.find_cgroup_source()


@pytest.mark.parametrize("delegated", ["memory cpu pids", "memory pids", None])
def test_a_systemd_scope_is_taken_only_if_every_limit_shows_in_it(delegated, tmp_path, monkeypatch):
    script = f"""#!/bin/sh
        for word; do case $word in --unit=*) unit=${{word#*=}};; esac; done
        mkdir -p {tmp_path}/app.slice/$unit
        for controller in {delegated}; do echo 100 >{tmp_path}/app.slice/$unit/$controller.max; done
        echo 0::/app.slice/$unit
    """
    (tmp_path / "systemd-run").write_text(script if delegated else "#!/bin/sh\nexit 1\n")
    (tmp_path / "systemd-run").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.defpath}")
    source = cgroups.systemd_source(mount("/", tmp_path, "cgroup2", "rw"))
    assert bool(source) == (delegated == "memory cpu pids")
    if source:
        scope = source(LIMITS)
        assert {
            "--property=MemoryMax=268435456",
            "--property=CPUQuota=150%",
            "--property=TasksMax=40",
        } < {*scope.prefix}
        assert (scope.folders[""].parent, scope.own_folders) == (tmp_path / "app.slice", [])
