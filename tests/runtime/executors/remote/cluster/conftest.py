"""These tests run beside the cluster that scripts/cluster/run starts: `make test-cluster`."""

import json
import os
import subprocess
from pathlib import Path

import pytest
import yaml

from tests.support.cells import eventually
from tests.support.command import REPOSITORY


class Cluster:
    """The tests act as its administrator, and toolpen as the service account of deploy/."""

    def __init__(self, state):
        self.kubeconfig = state / "kubeconfig"

    def kubectl(self, *arguments, input=None):
        command = [
            "kubectl",
            "--kubeconfig",
            self.kubeconfig,
            "--namespace",
            "toolpen-cells",
            *arguments,
        ]
        done = subprocess.run(command, input=input, capture_output=True, text=True)
        if done.returncode:
            raise RuntimeError(done.stderr)
        return done.stdout

    def apply(self, *resources):
        self.kubectl("apply", "--namespace=", "--filename=-", input=yaml.safe_dump_all(resources))

    def get(self, kinds, namespace="toolpen-cells"):
        return json.loads(self.kubectl("get", kinds, "--namespace", namespace, "--output=json"))[
            "items"
        ]

    def shipped(self, name):
        return list(yaml.safe_load_all((REPOSITORY / "deploy" / name).read_text()))


@pytest.fixture(scope="session")
def prepared_cluster():
    if not (state := os.environ.get("TOOLPEN_TEST_CLUSTER")):
        pytest.skip("run by `make test-cluster`")
    cluster = Cluster(Path(state))
    cluster.apply(
        *cluster.shipped("cells.yaml"),
        *(r for r in cluster.shipped("serve.yaml") if r["kind"] != "Deployment"),
    )
    settings = yaml.safe_load(cluster.kubeconfig.read_text())
    token = cluster.kubectl("create", "token", "toolpen", "--namespace=toolpen", "--duration=2h")
    settings["users"][0]["user"]["token"] = token.strip()
    settings["contexts"][0]["context"]["namespace"] = "toolpen-cells"
    (Path(state) / "least").write_text(yaml.safe_dump(settings))
    return cluster


@pytest.fixture
def cluster(prepared_cluster, use):
    use({"KUBECONFIG": prepared_cluster.kubeconfig.with_name("least")})
    yield prepared_cluster
    assert eventually(lambda: not prepared_cluster.get("jobs,pods"), 60)
