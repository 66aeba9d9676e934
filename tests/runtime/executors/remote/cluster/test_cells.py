import json
import os
import re
import signal
import subprocess
import sys
import threading
from dataclasses import replace

import pytest

from tests.support.cells import SECRET, eventually, sample_pack
from tests.support.executor_suite import assert_the_broker_carries_connections, run_suite
from toolpen import CellPool, ExecutorError, load_pack, open_executor
from toolpen.cli import main
from toolpen_runtime.executors.kubernetes import pods
from toolpen_runtime.packs.references import open_image

pytestmark = pytest.mark.slow

HOST = """
from toolpen import open_executor
session = open_executor("kubernetes", timeout=None)
print(session.run("1").output, flush=True)
session.run("sum(range(10**18))")
"""


def start_host():
    return subprocess.Popen([sys.executable, "-c", HOST], stdout=subprocess.PIPE)


def refusal(**options):
    with pytest.raises(ExecutorError) as refused, open_executor("kubernetes", **options) as session:
        session.run("1")
    return str(refused.value)


@pytest.fixture
def namespace(cluster, use):
    """Yield a maker of bare namespaces, which toolpen administers as on a developer's cluster."""

    def make(name):
        cluster.kubectl("create", "namespace", name)
        use({"KUBECONFIG": cluster.kubeconfig, "TOOLPEN_KUBERNETES_NAMESPACE": name})
        assert eventually(lambda: cluster.get("serviceaccounts", name))

    return make


@pytest.mark.timeout(1800)
def test_the_suite_passes_with_the_shipped_role_alone(cluster):
    run_suite("kubernetes", whole=True)


def test_every_control_holds(cluster, capsys):
    assert main(["doctor", "--executor", "kubernetes"]) == 0
    assert "neither way once one was under the deny-all policy" in capsys.readouterr().out


def test_a_tools_connections_pass_the_broker(cluster):
    assert_the_broker_carries_connections("kubernetes")


def test_a_pod_is_restricted_and_pinned_and_the_cluster_keeps_no_frame_or_secret(cluster):
    with pytest.raises(RuntimeError, match='violates PodSecurity "restricted'):
        cluster.kubectl("run", "plain", "--image=localhost/pause:local")
    grants = {"secrets": {"TOKEN": SECRET}, "env": {"REGION": "north"}}
    with load_pack(sample_pack(), ["keeper"], "kubernetes", lifetime=600, **grants) as pack:
        assert (
            pack["keeper"]("import os; print('said'); result = os.path.exists('/var/run/secrets')")
            is False
        )
        (pod,) = (
            one for one in cluster.get("pods") if not one["metadata"].get("deletionTimestamp")
        )
        (container,) = pod["spec"]["containers"]
        assert container["image"].endswith(f"@{open_image(sample_pack()).digest}")
        assert container["resources"]["limits"] == {"cpu": "1", "memory": str(1 << 30)}
        assert pod["spec"]["activeDeadlineSeconds"] == 600
        assert [volume["name"] for volume in pod["spec"]["volumes"]] == ["scratch"]
        assert SECRET not in json.dumps(cluster.get("jobs,pods"))
        assert cluster.kubectl("logs", pod["metadata"]["name"]) == ""


def test_the_pod_and_job_of_a_killed_owner_go(cluster):
    with start_host() as host:
        assert host.stdout.readline() == b"1\n" and cluster.get("jobs")
        host.kill()
    assert eventually(lambda: not cluster.get("jobs,pods"))


def test_a_pod_goes_when_its_owner_falls_silent_and_stays_while_it_only_idles(cluster):
    with open_executor("kubernetes") as idle, start_host() as host:
        try:
            idle.run("kept = 1")
            assert host.stdout.readline() == b"1\n" and len(cluster.get("jobs")) == 2
            host.send_signal(signal.SIGSTOP)
            assert eventually(lambda: len(cluster.get("jobs")) == 1, 120)
            assert idle.run("kept").output == 1
        finally:
            host.kill()


def test_a_pod_that_is_deleted_in_a_step_is_named_and_replaced(cluster):
    with open_executor("kubernetes", additional_authorized_imports=["time"]) as session:
        session.run("import time")
        threading.Timer(0.2, cluster.kubectl, ["delete", "pods", "--all", "--wait=false"]).start()
        assert "its pod was deleted" in session.run("time.sleep(50)").error
        assert session.run("6 * 7").output == 42


def test_the_cluster_ends_a_pod_after_its_lifetime(cluster):
    with open_executor(
        "kubernetes", additional_authorized_imports=["time"], timeout=100, lifetime=25
    ) as session:
        assert "`lifetime`" in session.run("import time; time.sleep(90)").error


def test_a_pool_keeps_pods_ready(cluster):
    with CellPool("kubernetes", size=2, limit=2) as pool:
        ahead = {job["metadata"]["name"] for job in cluster.get("jobs")}
        with open_executor(pool) as session:
            assert session.run("6 * 7").output == 42
            assert (
                len(ahead) == 2
                and {job["metadata"]["name"] for job in cluster.get("jobs")} == ahead
            )


def test_a_cluster_that_ignores_the_policy_fails_the_doctor_and_runs_cells_only_when_told(
    cluster, namespace, capsys
):
    namespace("unenforced")
    assert main(["doctor", "--executor", "kubernetes"]) == 1
    assert re.findall(r"FAIL +(\w+) +(.*)", capsys.readouterr().out) == [
        (
            "interfaces",
            "NetworkPolicy: connections still pass out of and into a pod under the deny-all policy",
        )
    ]
    assert "allow_open_network=True" in refusal()
    with open_executor("kubernetes", allow_open_network=True) as session:
        assert session.run("6 * 7").output == 42


def test_a_policy_that_lets_cells_through_stops_them_even_after_a_good_check(cluster, namespace):
    namespace("shared")
    with open_executor("kubernetes") as session:
        assert session.run("6 * 7").output == 42
    spec = {"podSelector": {}, "policyTypes": ["Egress"], "egress": [{"ports": [{"port": 53}]}]}
    metadata = {"name": "allow-dns", "namespace": "shared"}
    cluster.apply(
        {
            "apiVersion": "networking.k8s.io/v1",
            "kind": "NetworkPolicy",
            "metadata": metadata,
            "spec": spec,
        }
    )
    assert "`allow-dns` selects cells too" in refusal()


def test_a_quota_that_is_used_up_is_named(cluster, namespace):
    namespace("full")
    cluster.kubectl("create", "quota", "none", "--hard=pods=0", "--namespace=full")
    assert re.search("would not admit.*quota", refusal())
    assert not cluster.get("jobs", "full")


def test_a_missing_right_is_named_with_the_remedy(cluster):
    assert re.search(
        "would not list networkpolicies .*`default`.*deploy/cells.yaml",
        refusal(namespace="default"),
    )


def test_a_missing_repository_or_runtime_is_named(cluster, use):
    assert 'RuntimeClass "gvisor" not found' in refusal(runtime="gvisor")
    use({"TOOLPEN_KUBERNETES_REPOSITORY": ""})
    assert "Set TOOLPEN_KUBERNETES_REPOSITORY" in refusal()


def test_a_pod_that_fits_no_node_says_why(cluster, monkeypatch):
    monkeypatch.setattr(pods, "START_SECONDS", 4)
    assert "Insufficient memory" in refusal(memory="4000g", allow_open_network=True)


def test_an_image_that_the_node_cannot_pull_is_named(cluster):
    image = open_image(sample_pack())
    registry = os.environ["TOOLPEN_INSECURE_REGISTRIES"]
    absent = replace(image, reference=f"{registry}/absent@{image.digest}")
    with (
        load_pack(absent, ["plain"], "kubernetes") as pack,
        pytest.raises(ExecutorError, match="pull secret"),
    ):
        pack["plain"]("")
