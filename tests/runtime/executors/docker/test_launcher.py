import contextlib
import json
import os
import socket
import subprocess
import tempfile
import threading

import pytest

from tests.support.cells import SECRET, Marker, containers_of, eventually, sample_pack
from tests.support.needs import need_docker
from toolpen import ExecutorError, load_pack, open_executor
from toolpen_runtime.image.store import blobs, layout
from toolpen_runtime.image.store.documents import Descriptor
from toolpen_runtime.image.store.model import Image
from toolpen_runtime.packs.references import open_image

pytestmark = [pytest.mark.docker, pytest.mark.slow]


class Relay:
    """A second socket for the engine. Closing it is, to a client, the engine going away."""

    def __init__(self, path, engine):
        self.path, self.engine, self.sockets = path, engine, []

    def open(self):
        listener = socket.socket(socket.AF_UNIX)
        listener.bind(self.path)
        listener.listen()
        self.sockets.append(listener)
        threading.Thread(target=self._accept, args=(listener,), daemon=True).start()

    def close(self):
        while self.sockets:
            with self.sockets.pop(0) as end, contextlib.suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)
        with contextlib.suppress(FileNotFoundError):
            os.unlink(self.path)

    def _accept(self, listener):
        with contextlib.suppress(OSError):
            while True:
                ends = [listener.accept()[0], socket.socket(socket.AF_UNIX)]
                ends[1].connect(self.engine)
                self.sockets += ends
                for pair in (ends, ends[::-1]):
                    threading.Thread(target=self._pump, args=pair, daemon=True).start()

    def _pump(self, source, target):
        with contextlib.suppress(OSError):
            while data := source.recv(1 << 16):
                target.sendall(data)
            target.shutdown(socket.SHUT_WR)


@pytest.fixture
def relay(monkeypatch):
    need_docker()
    asked = ["docker", "context", "inspect", "--format", "{{.Endpoints.docker.Host}}"]
    engine = os.environ.get("DOCKER_HOST") or subprocess.check_output(asked, text=True).strip()
    if not engine.startswith("unix://"):
        pytest.skip("the engine is not on a local socket")
    with tempfile.TemporaryDirectory() as folder:  # A socket's path must be short.
        monkeypatch.setenv("DOCKER_HOST", f"unix://{folder}/engine")
        with contextlib.closing(
            Relay(f"{folder}/engine", engine.removeprefix("unix://"))
        ) as opened:
            yield opened


def test_an_engine_that_is_missing_or_goes_away_is_named_and_may_come_back(relay):
    marker = Marker()
    with open_executor("docker", additional_authorized_imports=["ctypes"]) as session:
        with pytest.raises(ExecutorError, match="Docker"):
            session.run("1")
        relay.open()
        assert session.run("1").output == 1

        closing = threading.Thread(target=lambda: eventually(marker.processes) and relay.close())
        closing.start()
        result = session.run(marker.code + "import time; time.sleep(600)")
        closing.join()
        assert "the Docker engine went away" in result.error and result.variables_lost
        assert eventually(lambda: not marker.processes())
        with pytest.raises(ExecutorError, match="Docker"):
            session.run("1")
        relay.open()
        assert session.run("2").output == 2


def test_the_code_cannot_take_hold_of_the_supervisor_to_outlive_its_host():
    need_docker()
    with open_executor("docker", additional_authorized_imports=["os"]) as session:
        for path in ("/proc/1/fd/0", "/proc/1/mem"):
            assert "PermissionError" in session.run(f"open({path!r}, 'wb')").error
        assert session.run(
            "import os, time; os.kill(1, 19); os.kill(1, 9); time.sleep(0.1); 'still here'"
        ).output


def test_an_images_user_entrypoint_volumes_and_health_check_are_overridden():
    need_docker()
    honest = open_image(sample_pack())
    wishes = {
        "User": "0",
        "Entrypoint": ["/absent"],
        "Cmd": ["x"],
        "Volumes": {"/hoard": {}},
        "Healthcheck": {"Test": ["CMD", "/absent"]},
    }
    config = json.dumps(honest.config | {"config": honest.config["config"] | wishes}).encode()
    forged = Image.store(Descriptor(layout.CONFIG_TYPE, *blobs.add([config])), list(honest.layers))
    before = set(containers_of(os.getpid()))
    with load_pack(forged, ["plain"], "docker") as pack:
        assert pack["plain"]("import os; result = os.getuid(), os.access('/hoard', os.W_OK)") == (
            65532,
            False,
        )
        [container] = set(containers_of(os.getpid())) - before
        [found] = json.loads(subprocess.check_output(["docker", "inspect", container]))
    subprocess.run(["docker", "rmi", found["Image"]], capture_output=True)
    assert "Health" not in found["State"] and "volume" not in [
        mount["Type"] for mount in found["Mounts"]
    ]


def test_the_engine_sees_a_hardened_container_and_no_secret():
    need_docker()
    before = set(containers_of(os.getpid()))
    with load_pack(
        sample_pack(), ["keeper"], "docker", secrets={"TOKEN": SECRET}, env={"REGION": "north"}
    ) as pack:
        assert pack["keeper"]("import os; result = len(os.environ['TOKEN'])") == len(SECRET)
        [container] = set(containers_of(os.getpid())) - before
        text = subprocess.check_output(["docker", "inspect", container], text=True)
    assert container not in containers_of(os.getpid())
    assert "v4lue" not in text
    [found] = json.loads(text)
    host = found["HostConfig"]
    assert (found["Config"]["User"], found["Mounts"], host["LogConfig"]["Type"]) == (
        "65532:65532",
        [],
        "none",
    )
    assert (host["NetworkMode"], host["ReadonlyRootfs"], host["CapDrop"]) == ("none", True, ["ALL"])
    assert (host["Memory"], host["MemorySwap"], host["PidsLimit"]) == (1 << 30, 1 << 30, 128)
