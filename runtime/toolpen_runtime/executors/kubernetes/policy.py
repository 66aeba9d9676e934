"""Whether a cell is really cut off. Any cluster accepts a NetworkPolicy, but not all enforce it."""

from __future__ import annotations

import contextlib
import hashlib
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from toolpen_runtime.executors.kubernetes.cluster import Cluster, ClusterError, Resource
from toolpen_runtime.executors.kubernetes.manifests import (
    ALLOW_PROBES,
    CELL_LABELS,
    DENY_ALL,
    PROBE_LABELS,
)
from toolpen_runtime.executors.kubernetes.pods import Pod
from toolpen_runtime.executors.kubernetes.streams import Stream
from toolpen_sdk.errors import ExecutorError
from toolpen_sdk.storage import cache_folder

SETTLE_SECONDS = 8
TRUSTED_SECONDS = 3600

# Listens, and says for each address that it reads whether the same port there can be reached.
_PROBE = """\
import socket, sys
family = socket.AF_INET6 if ":" in sys.argv[1] else socket.AF_INET
listener = socket.create_server(("", 7357), family=family, backlog=512)
for line in sys.stdin:
    try:
        socket.create_connection((line.strip(), 7357), timeout=1).close()
        print(end="y")
    except OSError:
        print(end="n")
"""


@dataclass(frozen=True)
class Verdict:
    enforced: bool
    observed: str


def put_policies_in_place(cluster: Cluster) -> list[Resource]:
    """Make the executor's two policies if they are missing, and return all of the namespace's."""
    policies = cluster.find("networkpolicies")
    present = {policy["metadata"]["name"] for policy in policies}
    missing = [
        policy for policy in (DENY_ALL, ALLOW_PROBES) if policy["metadata"]["name"] not in present
    ]
    for policy in missing:
        try:
            cluster.create("networkpolicies", policy)
        except ClusterError as error:
            if error.status != 409:  # Another process has just made it.
                raise
    return cluster.find("networkpolicies") if missing else policies


def hole_in(policies: list[Resource]) -> str | None:
    """Say how the policies let a cell's traffic through. They add up, so one is enough."""
    closed: set[str] = set()
    for policy in policies:
        spec = policy["spec"]
        if _may_select_cells(spec.get("podSelector", {})):
            directions = spec.get("policyTypes", [])
            if any(spec.get(direction.lower()) for direction in directions):
                name = policy["metadata"]["name"]
                return f"the NetworkPolicy `{name}` selects cells too, and allows some traffic"
            if spec.get("podSelector") == DENY_ALL["spec"]["podSelector"]:
                closed.update(directions)
    if closed != {"Ingress", "Egress"}:
        name = DENY_ALL["metadata"]["name"]
        return f"the NetworkPolicy `{name}` has been changed, and no longer denies all"
    return None


def _may_select_cells(selector: Resource) -> bool:
    def holds(key: str, operator: str, values: list[str]) -> bool:
        # A job adds these to its pod, with values of its own.
        if key.endswith(("job-name", "controller-uid")):
            return operator in ("Exists", "NotIn")
        found = key in CELL_LABELS if "Exist" in operator else CELL_LABELS.get(key) in values
        return found == (operator in ("In", "Exists"))

    terms = [(key, "In", [value]) for key, value in selector.get("matchLabels", {}).items()]
    terms += [
        (term["key"], term["operator"], term.get("values", []))
        for term in selector.get("matchExpressions", [])
    ]
    return all(holds(*term) for term in terms)


def was_seen_enforced(cluster: Cluster, policies: list[Resource]) -> bool:
    """Whether the check passed within the last hour, for these very policies."""
    try:
        return 0 <= time.time() - _record(cluster, policies).stat().st_mtime < TRUSTED_SECONDS
    except FileNotFoundError:
        return False


def check_enforcement(
    cluster: Cluster,
    policies: list[Resource],
    create_pod: Callable[[dict[str, str]], Pod],
    python: str,
) -> Verdict:
    """Connect two pods of our own, label one as a cell, and see whether they can still connect."""
    _record(cluster, policies).unlink(missing_ok=True)
    with contextlib.ExitStack() as stack:
        pods, probes = [], []
        for _ in range(2):
            pod = create_pod(PROBE_LABELS)
            stack.callback(pod.remove)
            pod.attach()
            pods.append(pod)
            probes.append(pod.execute([python, "-I", "-S", "-u", "-c", _PROBE, pod.address]))
        cell, peer = pods

        def open_ways() -> list[str]:
            ways = {"out of": (probes[0], peer), "into": (probes[1], cell)}
            for probe, target in ways.values():
                probe.write(f"{target.address}\n".encode())
            return [way for way, (probe, _) in ways.items() if _connected(probe)]

        if len(_settle(open_ways, 2)) != 2:
            return Verdict(
                False,
                "two pods could not connect even without the deny-all policy, so it was not proved",
            )
        cluster.relabel_pod(cell.name, CELL_LABELS)
        ways = _settle(open_ways, 0)
        if ways:
            return Verdict(
                False,
                f"connections still pass {' and '.join(ways)} a pod under the deny-all policy",
            )
    _record(cluster, policies).touch()
    return Verdict(
        True, "two pods connected both ways, and neither way once one was under the deny-all policy"
    )


def _connected(probe: Stream) -> bool:
    answer = probe.read()
    if answer:
        return answer == b"y"
    problem = probe.stderr.decode(errors="replace").strip() or probe.failure
    raise ExecutorError(f"The check of the cluster's NetworkPolicy ended early: {problem}")


def _settle(open_ways: Callable[[], list[str]], wanted: int) -> list[str]:
    """A plugin is slow to follow a change, so look until `wanted` ways are open, or time is up."""
    deadline = time.monotonic() + SETTLE_SECONDS
    while len(ways := open_ways()) != wanted and time.monotonic() < deadline:
        time.sleep(0.25)
    return ways


def _record(cluster: Cluster, policies: list[Resource]) -> Path:
    versions = sorted(
        (policy["metadata"]["uid"], policy["metadata"].get("generation")) for policy in policies
    )
    name = hashlib.sha256(repr((cluster.server, versions)).encode()).hexdigest()
    return cache_folder("kubernetes") / name
