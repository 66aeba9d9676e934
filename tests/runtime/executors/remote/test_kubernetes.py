"""What the kubernetes executor does with no cluster. cluster/ has the tests on a real one."""

import json
import socket
import threading
import time
from types import SimpleNamespace

import pytest
import yaml

from tests.support.command import REPOSITORY
from tests.support.needs import need_module
from toolpen import ExecutorError, open_executor
from toolpen_runtime.executors.kubernetes import pods
from toolpen_runtime.executors.kubernetes.manifests import ALLOW_PROBES, DENY_ALL
from toolpen_runtime.executors.kubernetes.pods import Pod
from toolpen_runtime.executors.kubernetes.policy import hole_in

COMPONENT = "app.kubernetes.io/component"


def refusal(**options):
    with pytest.raises(ExecutorError) as refused, open_executor("kubernetes", **options) as session:
        session.run("1")
    return str(refused.value)


@pytest.fixture
def kubeconfig(monkeypatch, tmp_path):
    need_module("kubernetes")
    monkeypatch.delenv("KUBERNETES_SERVICE_HOST", raising=False)
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "config"))
    return tmp_path / "config"


@pytest.mark.parametrize("content", [None, "", "clusters: [", "[1]"])
def test_a_missing_or_broken_kubeconfig_is_named(kubeconfig, content):
    if content is not None:
        kubeconfig.write_text(content)
    assert f"No cluster could be read from {kubeconfig}" in refusal()


def test_a_cluster_that_does_not_answer_and_an_unknown_context_are_named(kubeconfig):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        server = f"https://127.0.0.1:{unheard.getsockname()[1]}"
        clusters = [{"name": "one", "cluster": {"server": server}}]
        contexts = [{"name": "one", "context": {"cluster": "one"}}]
        kubeconfig.write_text(
            json.dumps({"current-context": "one", "clusters": clusters, "contexts": contexts})
        )
        assert f"No cluster answers at {server} (Connection refused)" in refusal()
        assert "two" in refusal(context="two")


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"namespace": "../kube-system"}, "no namespace's name"),
        ({"lifetime": 0.5}, "`lifetime`"),
        ({"allow_open_network": "no"}, "True or False"),
        ({"namspace": "a"}, "Did you mean `namespace`"),
    ],
)
def test_a_bad_option_is_refused_by_name(kubeconfig, options, named):
    assert named in refusal(**options)


def test_a_second_removal_of_a_pod_waits_for_the_first():
    begun, deleted = threading.Event(), []

    def delete_job(name):
        begun.set()
        time.sleep(0.3)
        deleted.append(name)

    slow_cluster = SimpleNamespace(create=lambda kind, job: job, delete_job=delete_job)
    pod = Pod(slow_cluster, {"metadata": {"name": "cell"}, "spec": {"activeDeadlineSeconds": 60}})
    threading.Thread(target=pod.remove).start()
    assert begun.wait(30)
    pod.remove()
    assert deleted == ["cell"]


def pod_after(*reasons):
    """Return a pod whose container waits for each reason in turn, and then runs."""
    states = [{"waiting": {"reason": reason, "message": "no route"}} for reason in reasons]
    states = iter([*states, {"running": {"startedAt": "now"}}])

    def find(kind, **selectors):
        container = {"name": "cell", "state": next(states)}
        status = {"phase": "Pending", "podIP": "192.0.2.1", "containerStatuses": [container]}
        return [{"metadata": {"name": "pod"}, "status": status}]

    stream = SimpleNamespace(close=lambda: None)
    cluster = SimpleNamespace(namespace="cells", create=lambda kind, job: job, find=find)
    cluster.stream, cluster.delete_job = lambda *_, **__: stream, lambda name: None
    job = {"metadata": {"name": "job", "uid": "1"}, "spec": {"activeDeadlineSeconds": 60}}
    return Pod(cluster, job)


def test_a_failed_pull_is_waited_out_but_not_for_ever(monkeypatch):
    pod = pod_after("ErrImagePull", "ImagePullBackOff")
    pod.attach()
    pod.remove()
    assert pod.name == "pod"
    monkeypatch.setattr(pods, "PULL_RETRY_SECONDS", 0.05)
    with pytest.raises(ExecutorError, match=r"no route.*pull secret"):
        pod_after("ErrImagePull", "ImagePullBackOff").attach()


def test_the_shipped_policies_are_those_that_the_executor_would_make():
    shipped = yaml.safe_load_all((REPOSITORY / "deploy" / "cells.yaml").read_text())
    policies = {
        one["metadata"]["name"]: one["spec"] for one in shipped if one["kind"] == "NetworkPolicy"
    }
    assert policies == {one["metadata"]["name"]: one["spec"] for one in (DENY_ALL, ALLOW_PROBES)}


def expression(key, operator, *values):
    return {"matchExpressions": [{"key": key, "operator": operator, "values": list(values)}]}


@pytest.mark.parametrize(
    ("selector", "selects"),
    [
        ({}, True),
        ({"matchLabels": {COMPONENT: "cell"}}, True),
        ({"matchLabels": {COMPONENT: "cell", "team": "a"}}, False),
        (expression(COMPONENT, "In", "web", "cell"), True),
        (expression(COMPONENT, "NotIn", "cell"), False),
        (expression("team", "NotIn", "a"), True),
        (expression("team", "Exists"), False),
        (expression("team", "DoesNotExist"), True),
        (expression("batch.kubernetes.io/job-name", "Exists"), True),
    ],
)
def test_another_policy_that_allows_traffic_is_a_hole_if_it_selects_cells(selector, selects):
    other = {
        "metadata": {"name": "dns"},
        "spec": {"podSelector": selector, "policyTypes": ["Egress"], "egress": [{}]},
    }
    assert (
        "`dns` selects cells too" in (hole_in([DENY_ALL, ALLOW_PROBES, other]) or "")
    ) == selects


def test_a_deny_all_policy_that_was_narrowed_is_a_hole():
    narrowed = DENY_ALL | {"spec": DENY_ALL["spec"] | {"policyTypes": ["Ingress"]}}
    assert hole_in([DENY_ALL]) is None
    assert "no longer denies all" in hole_in([narrowed])
