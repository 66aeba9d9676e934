import json
import socket
from types import SimpleNamespace

import pytest

from tests.support.needs import missing, need_executor
from toolpen.cli import main
from toolpen_runtime.doctor import examination
from toolpen_runtime.doctor.controls import CONTROLS
from toolpen_runtime.doctor.examination import examine
from toolpen_runtime.executors.choice import Executor
from toolpen_runtime.executors.docker import launcher as docker
from toolpen_runtime.executors.sandbox import launcher as sandbox
from toolpen_runtime.executors.sandbox.cgroups import find_cgroup_source
from toolpen_runtime.session import session

pytestmark = pytest.mark.slow


def failing(capsys, executor):
    need_executor(executor)
    code = main(["doctor", "--executor", executor, "--json"])
    report = json.loads(capsys.readouterr().out)
    failed = {entry["control"] for entry in report["controls"] if not entry["holds"]}
    assert (code, report["passed"]) == ((1, False) if failed else (0, True))
    return failed


@pytest.fixture
def cgroup():
    need_executor("sandbox")
    if find_cgroup_source() is None:
        missing("no cgroup can be had: run as root or in a systemd session to run this test")


@pytest.mark.parametrize("executor", ["sandbox", pytest.param("docker", marks=pytest.mark.docker)])
def test_every_control_holds(executor, capsys, request):
    request.getfixturevalue("cgroup") if executor == "sandbox" else need_executor(executor)
    assert main(["doctor", "--executor", executor]) == 0
    lines = capsys.readouterr().out.splitlines()
    controls = [*CONTROLS, "sealed secret"]
    assert [line[6:].split("  ")[0] for line in lines if line.startswith("ok ")] == controls
    assert (lines[0], lines[-1]) == (f"Executor: {executor}", f"All {len(controls)} controls hold.")


@pytest.mark.parametrize(
    ("change", "controls"),
    [
        ({"User": "0"}, {"user"}),
        (
            {"CapDrop": [], "SecurityOpt": ["seccomp=unconfined"]},
            {"capabilities", "no-new-privileges", "seccomp"},
        ),
        (
            {"Memory": 0, "MemorySwap": 0, "CpuQuota": 0, "PidsLimit": -1},
            {"memory limit", "cpu limit", "process limit"},
        ),
        (
            {"ReadonlyRootfs": False, "Tmpfs": {"/tmp": "size=64m,mode=1777"}},
            {"read-only root", "scratch limit"},
        ),
    ],
)
@pytest.mark.docker
def test_a_container_with_controls_taken_away_fails_on_just_those(
    change, controls, capsys, monkeypatch
):
    real = docker.container_settings

    def weakened(*arguments, **keywords):
        settings = real(*arguments, **keywords)
        (settings if "User" in change else settings["HostConfig"]).update(change)
        return settings

    monkeypatch.setattr(docker, "container_settings", weakened)
    assert failing(capsys, "docker") == controls


def test_a_host_folder_with_a_shell_and_a_setuid_file_is_found(
    cgroup, capsys, monkeypatch, tmp_path
):
    (tmp_path / "sh").touch()
    (tmp_path / "sh").chmod(0o4644)
    tmp_path.chmod(0o755)
    real = sandbox.filesystem_arguments
    monkeypatch.setattr(
        sandbox,
        "filesystem_arguments",
        lambda *a: ["--ro-bind", str(tmp_path), "/busybox", *real(*a)],
    )
    assert failing(capsys, "sandbox") == {"host mounts", "shell", "setuid files"}


def test_a_mount_with_no_cap_is_reported(cgroup, capsys, monkeypatch):
    monkeypatch.setattr(sandbox, "with_disk_cap", lambda process, plan: process)
    monkeypatch.setattr(examination, "_SPIN_SECONDS", 2)
    assert failing(capsys, "sandbox") == {"disk limit"}


def test_a_sandbox_with_rlimits_alone_is_reported(capsys, monkeypatch):
    monkeypatch.setattr(sandbox, "find_cgroup_source", lambda: None)
    assert failing(capsys, "sandbox") == {"cpu limit"}


def test_a_deadline_that_is_not_kept_is_found(cgroup, capsys, monkeypatch):
    real = session.Stop
    monkeypatch.setattr(session, "Stop", lambda timeout=None, parent=None: real(None, parent))
    assert failing(capsys, "sandbox") == {"deadline"}


@pytest.mark.filterwarnings("ignore:.*sandbox")
def test_the_local_executor_is_shown_to_have_no_walls(capsys):
    with socket.create_server(("127.0.0.1", 0)):
        failed = failing(capsys, "local")
    assert failed >= {"ports", "host mounts", "shell", "process limit", "memory limit"}
    assert "deadline" not in failed


def test_an_interface_beside_loopback_fails():
    assert CONTROLS["interfaces"](SimpleNamespace(facts={"interfaces": ["lo", "eth0"]})) == (
        False,
        "eth0",
    )


def test_a_launcher_may_add_a_check_or_replace_one(cgroup):
    class Cluster(sandbox.SandboxLauncher):
        def extra_checks(self, image):
            return [
                ("interfaces", True, image.python),
                ("network policy", False, "one pod reached another"),
            ]

    examination = examine(Executor(Cluster()))
    observed = {finding.control: finding.observed for finding in examination.findings}
    assert list(observed) == [*CONTROLS, "network policy", "sealed secret"]
    assert "python" in observed["interfaces"]
    assert not examination.passed


def test_limits_of_the_callers_are_refused(capsys):
    assert main(["doctor", "--executor-option", "memory=1g"]) == 2
    assert "Leave out `memory`" in capsys.readouterr().err


@pytest.mark.parametrize("control", ["ports", "host mounts"])
def test_a_control_that_cannot_be_observed_does_not_hold(control):
    facts = {"sockets": {"tcp": ""}, "mounts": "", "host_paths": []}
    holds, observed = CONTROLS[control](SimpleNamespace(facts=facts))
    assert (holds, "cannot be read" in observed) == (False, True)
