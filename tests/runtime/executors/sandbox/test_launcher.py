"""What is special to the sandbox. The suite that every executor passes is in ../suite."""

import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.support.command import REPOSITORY
from tests.support.needs import missing, need_bubblewrap, need_program
from tests.support.packs import write_pack
from tests.support.websites import website
from toolpen import open_executor
from toolpen_runtime.executors.protocol import CellPlan, Mount
from toolpen_runtime.executors.sandbox import launcher
from toolpen_runtime.executors.sandbox.cgroups import find_cgroup_source
from toolpen_runtime.image.build.code import code_image
from toolpen_runtime.image.store.rootfs import unpacked
from toolpen_sdk.errors import ExecutorError

pytestmark = pytest.mark.slow

NOBODY = 65534
# An image's Python need not be toolpen's. This one ignores its pipes and leaves its process group.
STUBBORN = "import os, time; os.setsid(); os.fork(); os.write(1, b'.'); time.sleep(120)"
HOST = """
import os, sys, time
from tests.runtime.executors.sandbox.test_launcher import STUBBORN, launcher, plan
if sys.argv[1] == "rlimits":
    launcher.find_cgroup_source = lambda: None
cell = launcher.SandboxLauncher().start(plan(STUBBORN))
cell.read()
if (forked := os.fork()):
    print(cell.init, forked, *(cell._cgroup.own_folders if cell._cgroup else ()), flush=True)
time.sleep(120)
"""


@pytest.fixture(autouse=True)
def bubblewrap():
    need_bubblewrap()


def plan(program, image=None, **settings):
    class Plan(CellPlan):
        command = (code_image().python, "-I", "-S", "-c", program)

    return Plan("tool", image or code_image(), **settings)


def output(plan):
    cell = launcher.SandboxLauncher().start(plan)
    try:
        return b"".join(iter(cell.read, b"")).decode().strip() or cell.exit_reason()
    finally:
        cell.kill()


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False


def eventually(condition):
    deadline = time.monotonic() + 30
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.02)
    return condition()


@pytest.mark.parametrize("limits", ["cgroup", "rlimits"])
def test_a_stubborn_cell_and_its_cgroup_go_when_the_host_is_killed_although_its_fork_lives(limits):
    with subprocess.Popen(
        [sys.executable, "-c", HOST, limits], cwd=REPOSITORY, stdout=subprocess.PIPE
    ) as host:
        init, forked, *folders = host.stdout.readline().decode().split()
        try:
            assert is_running(init) and all(map(os.path.isdir, folders))
            host.kill()
            assert eventually(
                lambda: not is_running(init) and not any(map(os.path.exists, folders))
            )
        finally:
            host.kill()
            os.kill(int(forked), signal.SIGKILL)


def test_a_cell_outlives_the_thread_that_started_it_and_leaves_nothing_when_killed():
    cells = []
    starter = threading.Thread(
        target=lambda: cells.append(launcher.SandboxLauncher().start(plan(STUBBORN)))
    )
    starter.start(), starter.join()
    [cell] = cells
    assert cell.read().startswith(b".")
    user = Path(f"/proc/{cell.init}/status").read_text().partition("Uid:")[2].split()[0]
    cell.kill()
    assert int(user) == (os.geteuid() or 65532)
    assert not is_running(cell.init)
    assert not any(folder.exists() for folder in (cell._cgroup.own_folders if cell._cgroup else ()))


def test_a_cell_inherits_no_descriptor_and_its_init_shows_nothing_of_the_host(monkeypatch):
    monkeypatch.setenv("HOST_ONLY", "a-host-value")
    of_init = "[open(f'/proc/1/{name}').read() for name in ('environ', 'cmdline')]"
    shown = output(plan(f"import os; print(os.listdir('/proc/self/fd'), {of_init})"))
    assert shown.startswith("['0', '1', '2', '3']")
    assert "a-host-value" not in shown and str(unpacked(code_image().layers)) not in shown


def image_with(**changes):
    return SimpleNamespace(**{"layers": code_image().layers, "environment": {}, **changes})


def test_an_images_environment_cannot_add_an_option():
    with pytest.raises(ExecutorError, match="NUL"):
        launcher.SandboxLauncher().start(
            plan("", image_with(environment={"A": "b\0--hostname\0other"}))
        )


def test_an_images_links_are_not_followed_on_the_host_or_on_the_way_to_a_mount(
    tmp_path, monkeypatch
):
    for name in ("root", "outside", "given"):
        (tmp_path / name).mkdir()
        (tmp_path / name).chmod(0o755)
    subprocess.run(
        ["cp", "-a", "--link", f"{unpacked(code_image().layers)}/.", tmp_path / "root"], check=True
    )
    (tmp_path / "root/peek").symlink_to(tmp_path / "outside")
    (tmp_path / "root/srv").symlink_to(f"/oldroot{tmp_path}/outside")
    (tmp_path / "given/file").touch()
    mounts = (Mount(tmp_path / "given", "/srv/data"), Mount(tmp_path / "given/file", "/opt/one"))
    program = "import os; print(os.path.exists('/peek'), "
    program += "os.listdir('/srv/data'), sorted(os.listdir('/opt')))"
    monkeypatch.setattr(launcher, "unpacked", lambda layers: tmp_path / "root")
    shown = output(plan(program, mounts=mounts))
    assert shown == "False ['file'] ['one', 'toolpen']"
    assert list((tmp_path / "outside").iterdir()) == []


def test_a_mount_point_that_is_a_link_inside_another_mount_is_refused(tmp_path):
    (tmp_path / "inner").symlink_to("elsewhere")
    mounts = (Mount(tmp_path, "/data", writable=True), Mount(tmp_path, "/data/inner/more"))
    with pytest.raises(ExecutorError, match="symbolic link"):
        launcher.SandboxLauncher().start(plan("", mounts=mounts))


def test_low_ports_are_opened_in_the_cell_and_not_on_the_host():
    setting = Path("/proc/sys/net/ipv4/ip_unprivileged_port_start")
    before = setting.read_text()
    assert (
        output(
            plan("import socket; print(socket.create_server(('127.0.0.1', 443)).getsockname()[1])")
        )
        == "443"
    )
    assert setting.read_text() == before


def test_missing_bubblewrap_and_a_missing_cgroup_each_come_with_advice(monkeypatch):
    monkeypatch.setattr(launcher, "find_cgroup_source", lambda: None)
    with pytest.raises(ExecutorError, match="TOOLPEN_CGROUP"):
        launcher.SandboxLauncher(require_cgroup=True).start(plan(""))
    monkeypatch.setenv("PATH", "")
    with pytest.raises(ExecutorError, match="apt install bubblewrap"):
        launcher.SandboxLauncher().start(plan(""))


@pytest.mark.parametrize(
    ("complaint", "advice"),
    [
        ("Unknown option --size", r"0\.7 or later"),
        ("setting up uid map: Permission denied", "AppArmor"),
        ("execvp python: Exec format error", "--platform"),
    ],
)
def test_bubblewraps_complaint_comes_with_advice(complaint, advice, tmp_path, monkeypatch):
    (tmp_path / "bwrap").write_text(f"#!/bin/sh\necho 'bwrap: {complaint}' >&2\nexit 1\n")
    (tmp_path / "bwrap").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    with (
        pytest.raises(ExecutorError, match=f"{complaint}.*{advice}"),
        open_executor("sandbox") as cell,
    ):
        cell.run("1")


def test_the_cgroup_bounds_the_sum_of_a_cells_processes():
    if find_cgroup_source() is None:
        missing("no cgroup can be had: run as root or in a systemd session to run this test")
    code = """
import os, time
for _ in range(4):
    if os.fork() == 0:
        held = b"x" * (40 << 20)
        time.sleep(20)
        os._exit(0)
os.wait()[1]
"""
    with open_executor("sandbox", additional_authorized_imports=["os"], memory="96m") as cell:
        assert cell.run(code).output == signal.SIGKILL


@pytest.fixture(scope="module")
def ordinary_user():
    """Return a home folder, and a function that runs `toolpen` there as a user who is not root."""
    with tempfile.TemporaryDirectory() as home:
        prefix, environment = [], dict(os.environ)
        if os.geteuid() == 0:
            os.chown(home, NOBODY, NOBODY)
            environment = {"PATH": os.environ["PATH"], "HOME": home}
            # Python or the checkout may be in a folder that is root's alone. A mount opens the way.
            sources = (
                REPOSITORY / name
                for name in ("lint_rules", "runtime", "sdk", "templates", "toolpen")
            )
            needed = sorted({Path(sys.base_prefix), Path(sys.prefix), *sources})
            for path in needed:
                if not path.stat().st_mode & 1:
                    missing(
                        f"only its owner can read {path}: open it to all to run this test as root"
                    )
            closed = {
                parent
                for path in needed
                for parent in path.parents
                if not parent.stat().st_mode & 1
            }
            prefix = [shutil.which("bwrap"), "--dev-bind", "/", "/"]
            for folder in sorted(closed):
                prefix += ["--tmpfs", folder]
            for path in needed:
                prefix += ["--dir", path, "--ro-bind", path, path]
            prefix += [
                need_program("setpriv"),
                f"--reuid={NOBODY}",
                f"--regid={NOBODY}",
                "--clear-groups",
            ]

        def run(*arguments):
            command = [*prefix, sys.executable, "-P", "-m", "toolpen", *arguments]
            return subprocess.run(
                command, cwd=home, env=environment, capture_output=True, text=True
            )

        yield Path(home), run


def test_an_ordinary_user_gets_the_walls_with_mounts_and_network(ordinary_user):
    home, toolpen = ordinary_user
    done = toolpen("doctor", "--executor", "sandbox", "--json")
    assert done.stdout, done.stderr
    failed = [entry for entry in json.loads(done.stdout)["controls"] if not entry["holds"]]
    assert [entry["control"] for entry in failed] in ([], ["cpu limit"]), failed

    tools = '''
        import subprocess, sys
        from toolpen import tool

        @tool(network=["api.test"], files={"/out": "rw"})
        def save() -> int:
            """Have a child process save a page."""
            program = "import urllib.request as web; "
            program += "web.urlretrieve('http://api.test/', '/out/page')"
            return subprocess.run([sys.executable, "-c", program]).returncode
    '''
    write_pack(home / "pack", {"tools.py": tools})
    with website() as site:
        grants = [
            "--mount",
            f"/out={home}",
            "--host",
            f"api.test={site.address}",
            "--allow-network",
        ]
        done = toolpen("call", "pack", "save", "{}", "--executor", "sandbox", *grants)
    assert done.stdout.strip() == "0", done.stderr
    assert (home / "page").read_text() == "hello from api.test"
    assert (home / "page").stat().st_uid == home.stat().st_uid
