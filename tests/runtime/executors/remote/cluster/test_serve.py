"""deploy/serve.yaml, with the cluster's own registry in place of the example's."""

import json
import os
import urllib.request

import yaml

from tests.support.cells import sample_pack
from toolpen.cli import main
from toolpen_runtime.image.code import code_image
from toolpen_runtime.image.transfer import push

TOKEN = "0123456789abcdef0123"


def test_the_shipped_manifest_serves_a_published_pack_from_pods(cluster):
    registry = os.environ["TOOLPEN_INSECURE_REGISTRIES"]
    push(code_image(["toolpen", "kubernetes", "mcp"]), f"{registry}/team/toolpen:1")
    assert main(["publish", str(sample_pack()), f"{registry}/team/pack:1.0"]) == 0
    (deployment,) = (one for one in cluster.shipped("serve.yaml") if one["kind"] == "Deployment")
    deployment = yaml.safe_load(yaml.safe_dump(deployment).replace("registry.example", registry))
    (container,) = deployment["spec"]["template"]["spec"]["containers"]
    container["args"].append("--tool=plain")
    container["env"].append({"name": "TOOLPEN_INSECURE_REGISTRIES", "value": registry})
    cluster.kubectl("create", "secret", "generic", "toolpen", f"--from-literal=token={TOKEN}", "--namespace=toolpen")
    cluster.apply(deployment)
    try:
        cluster.kubectl("rollout", "status", "deployment/toolpen", "--namespace=toolpen", "--timeout=120s")
        (server,) = cluster.get("pods", "toolpen")
        arguments = {"code": "import socket; result = f'in the {socket.gethostname()}'"}
        call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "plain", "arguments": arguments}}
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
        (cell,) = (one for one in cluster.get("pods") if one["metadata"]["name"].startswith("toolpen-tool"))
        assert cell["spec"]["containers"][0]["image"].startswith(f"{registry}/team/pack@sha256:")
    finally:
        print(cluster.kubectl("logs", "deployment/toolpen", "--namespace=toolpen"))
        cluster.kubectl("delete", "deployment", "toolpen", "--namespace=toolpen")
