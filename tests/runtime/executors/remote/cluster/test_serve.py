"""deploy/serve.yaml, with the cluster's own registry in place of the example's."""

import json
import os
import urllib.request

import pytest
import yaml

from tests.support.cells import sample_pack
from tests.support.command import REPOSITORY
from toolpen.cli import main
from toolpen_runtime.image.base.bases import choose_base, with_libraries
from toolpen_runtime.image.build.assembly import assemble, code_layer
from toolpen_runtime.image.build.authorized import authorized_layer
from toolpen_runtime.image.build.installation import toolpen_layer
from toolpen_runtime.image.registry.transfer import push
from toolpen_runtime.image.store import layout
from toolpen_runtime.image.store.platforms import host_platform

pytestmark = pytest.mark.slow

TOKEN = "0123456789abcdef0123"


def server_image():
    """Return an image with toolpen's command and what `serve` imports, with no base to pull."""
    base = choose_base(None, host_platform())
    libraries = authorized_layer(
        ["kubernetes", "mcp", "docker", "packaging", "rich", "toolpen"], base.target
    )
    command = {
        f"{layout.LIB}/{file.relative_to(REPOSITORY)}": file
        for file in REPOSITORY.glob("toolpen/**/*.py")
    }
    parts = {
        "libraries": libraries,
        "toolpen": toolpen_layer(base, with_sdk=True),
        "command": code_layer(command, base.target),
    }
    return assemble(with_libraries(base, libraries["needs"]), parts)


def test_the_shipped_manifest_serves_a_published_pack_from_pods(cluster):
    registry = os.environ["TOOLPEN_INSECURE_REGISTRIES"]
    push(server_image(), f"{registry}/team/toolpen:1")
    assert main(["publish", "--force", str(sample_pack()), f"{registry}/team/pack:1.0"]) == 0
    (deployment,) = (one for one in cluster.shipped("serve.yaml") if one["kind"] == "Deployment")
    deployment = yaml.safe_load(yaml.safe_dump(deployment).replace("registry.example", registry))
    (container,) = deployment["spec"]["template"]["spec"]["containers"]
    container["args"].append("--tool=plain")
    container["env"].append({"name": "TOOLPEN_INSECURE_REGISTRIES", "value": registry})
    cluster.kubectl(
        "create",
        "secret",
        "generic",
        "toolpen",
        f"--from-literal=token={TOKEN}",
        "--namespace=toolpen",
    )
    cluster.apply(deployment)
    try:
        cluster.kubectl(
            "rollout", "status", "deployment/toolpen", "--namespace=toolpen", "--timeout=120s"
        )
        (server,) = cluster.get("pods", "toolpen")
        arguments = {"code": "import socket; result = f'in the {socket.gethostname()}'"}
        call = {
            "jsonrpc": "2.0",
            "id": 1,
            "method": "tools/call",
            "params": {"name": "plain", "arguments": arguments},
        }
        headers = {
            "Authorization": f"Bearer {TOKEN}",
            "Content-Type": "application/json",
            "Accept": "application/json, text/event-stream",
        }
        request = urllib.request.Request(
            f"http://{server['status']['podIP']}:8000/mcp", json.dumps(call).encode(), headers
        )
        with urllib.request.urlopen(request, timeout=300) as response:
            assert "in the cell" in response.read().decode()
        (cell,) = (
            one for one in cluster.get("pods") if one["metadata"]["name"].startswith("toolpen-tool")
        )
        assert cell["spec"]["containers"][0]["image"].startswith(f"{registry}/team/pack@sha256:")
    finally:
        print(cluster.kubectl("logs", "deployment/toolpen", "--namespace=toolpen"))
        cluster.kubectl("delete", "deployment", "toolpen", "--namespace=toolpen")
