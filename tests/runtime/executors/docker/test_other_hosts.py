"""Windows and rootless engines, as far as they can be played on Linux."""

import threading
from types import SimpleNamespace

import pytest
from requests.adapters import HTTPAdapter

from toolpen_runtime.executors.docker.container import Container
from toolpen_runtime.executors.docker.podman import adapt_to_podman
from toolpen_runtime.executors.docker.settings import adapt_to_rootless_docker, container_settings
from toolpen_runtime.executors.docker.windows import PipeClient, PipeStream
from toolpen_runtime.executors.protocol import CellPlan, Mount

ROOTLESS = {"SecurityOptions": ["name=rootless"], "CgroupVersion": "2"}


class PipeError(Exception):
    """As pywintypes.error, which is no OSError."""

    winerror, strerror = 2, "The system cannot find the file specified."


def test_a_missing_pipe_is_an_ordinary_connection_error():
    class Stopped(HTTPAdapter):
        def send(self, *arguments, **options):
            raise PipeError(2, "CreateFile")

    api = PipeClient("tcp://127.0.0.1:1", "1.40")
    api.mount("http://", Stopped())
    with pytest.raises(ConnectionError, match="cannot find the file"):
        api.version()


def test_a_pipe_is_closed_only_after_its_container_has_gone_and_freed_the_reader():
    removed, order = threading.Event(), []

    def recv_into(buffer):
        removed.wait(30)
        raise PipeError(109, "ReadFile")

    response = SimpleNamespace(close=lambda: order.append(removed.is_set()))
    stream = PipeStream(SimpleNamespace(recv_into=recv_into), response)
    api = SimpleNamespace(remove_container=lambda *_, **__: removed.set())
    container = Container(SimpleNamespace(api=api), "id", stream)
    container.kill()
    assert order == [True]
    with pytest.raises(OSError):
        container.read()


def test_under_a_rootless_engine_a_cell_with_mounts_is_the_hosts_own_user(tmp_path):
    def adapted(adapt, info):
        image = SimpleNamespace(python="/python", environment={})
        plan = CellPlan("tool", image, mounts=(Mount(tmp_path, "/data", writable=True),))
        settings = container_settings(plan, "image", (), None)
        adapt(settings, info)
        return settings["User"] == "0:0", settings["HostConfig"].get("UsernsMode")

    assert adapted(adapt_to_rootless_docker, ROOTLESS) == (True, None)
    assert adapted(adapt_to_podman, ROOTLESS) == (False, "keep-id")
    assert adapted(adapt_to_rootless_docker, {}) == adapted(adapt_to_podman, {}) == (False, None)
