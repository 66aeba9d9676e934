"""Starting cells as pods."""

from __future__ import annotations

import json
import os
import re
import threading
from functools import cached_property
from typing import TYPE_CHECKING

from toolpen_runtime.executors.kubernetes import manifests, policy
from toolpen_runtime.executors.kubernetes.cluster import Cluster, Resource
from toolpen_runtime.executors.kubernetes.pods import Pod
from toolpen_runtime.executors.kubernetes.streams import Stream
from toolpen_runtime.executors.mounts import refuse_mounts
from toolpen_runtime.executors.protocol import CellPlan, CellProcess
from toolpen_runtime.image.build.code import code_image
from toolpen_runtime.image.store.platforms import parse_platform
from toolpen_sdk.errors import ExecutorError

if TYPE_CHECKING:
    from toolpen_runtime.image.store.model import Image

_NAMESPACE = re.compile(r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?")
# Sets what a pod's spec cannot, and becomes the cell, without the kubelet's variables.
_ENTER = """\
import json, os, resource, sys
command, environment, limits = json.loads(sys.argv[1])
for name, value in limits.items():
    resource.setrlimit(getattr(resource, name), (value, value))
os.execve(command[0], command, environment)
"""


class KubernetesLauncher:
    """Runs each cell in a pod of its own, under a NetworkPolicy that denies all.

    Args:
        repository: Where images that are in no registry yet are pushed, for the nodes to pull.
        namespace: Where the pods go, by default the context's.
        context: A context of the kubeconfig, by default the current one.
        platform: That of the nodes, such as `linux/arm64`. By default, the API server's.
        runtime: A RuntimeClass, such as gVisor's.
        lifetime: The seconds after which the cluster ends a pod, whatever it is doing.
        allow_open_network: Run cells although the cluster may not keep them off its network.
    """

    name = "kubernetes"
    isolated = True

    def __init__(
        self,
        *,
        repository: str | None = None,
        namespace: str | None = None,
        context: str | None = None,
        platform: str | None = None,
        runtime: str | None = None,
        lifetime: int = 24 * 3600,
        allow_open_network: bool = False,
    ) -> None:
        self._repository = repository or os.environ.get("TOOLPEN_KUBERNETES_REPOSITORY", "")
        self._namespace = namespace or os.environ.get("TOOLPEN_KUBERNETES_NAMESPACE") or None
        if self._namespace and not _NAMESPACE.fullmatch(str(self._namespace)):
            raise ExecutorError(
                f"{self._namespace!r} is no namespace's name: "
                "use lower-case letters, digits and `-`."
            )
        if type(lifetime) is not int or lifetime < 1:
            raise ExecutorError(
                f"`lifetime` must be a whole number of seconds, 1 or more, not {lifetime!r}."
            )
        if not isinstance(allow_open_network, bool):
            raise ExecutorError(
                f"`allow_open_network` must be True or False, not {allow_open_network!r}."
            )
        self._context = context
        self._platform = platform and parse_platform(platform)
        self._settings = manifests.PodSettings(lifetime, runtime)
        self._allow_open_network = allow_open_network
        self._references: dict[str, str] = {}
        self._lock = threading.RLock()

    def platform(self) -> str:
        self._platform = self._platform or self._cluster.platform()
        return self._platform

    def start(self, plan: CellPlan) -> CellProcess:
        refuse_mounts(plan, "The `kubernetes` executor")
        self._require_closed_network()
        pod = self._create_pod(plan, manifests.CELL_LABELS)
        try:
            pod.attach()
            # A file's size is capped for /dev/termination-log, which is on the node's own disk.
            limits = {
                "RLIMIT_NPROC": plan.limits.processes,
                "RLIMIT_FSIZE": 2 * plan.limits.scratch,
                "RLIMIT_CORE": 0,
            }
            cell = json.dumps([plan.command, plan.environment, limits])
            return _PodCell(
                pod, pod.execute([plan.command[0], "-I", "-S", "-B", "-c", _ENTER, cell])
            )
        except BaseException:
            pod.remove()
            raise

    def extra_checks(self, image: Image) -> list[tuple[str, bool, str]]:
        """For `toolpen doctor`. A pod has an interface, so ask whether anything gets through."""
        verdict = self._judge_network(policy.put_policies_in_place(self._cluster), image)
        # The other controls can be seen only in a cell, and the doctor's runs only its own code.
        self._allow_open_network = True
        return [("interfaces", verdict.enforced, f"NetworkPolicy: {verdict.observed}")]

    @cached_property
    def _cluster(self) -> Cluster:
        return Cluster(self._context, self._namespace)

    def _require_closed_network(self) -> None:
        with self._lock:
            policies = policy.put_policies_in_place(self._cluster)
            if self._allow_open_network or policy.was_seen_enforced(self._cluster, policies):
                return
            # Never the pack's image, whose Python could say anything.
            verdict = self._judge_network(policies, code_image(platform=self.platform()))
        if not verdict.enforced:
            raise ExecutorError(
                f"Pods in the namespace `{self._cluster.namespace}` would not be cut off from the "
                f"network: {verdict.observed}. Use a namespace of their own, on a cluster whose "
                "network plugin enforces NetworkPolicy. To run them all the same, give the "
                "executor option `allow_open_network=True`."
            )

    def _judge_network(self, policies: list[Resource], image: Image) -> policy.Verdict:
        hole = policy.hole_in(policies)
        if hole:
            return policy.Verdict(False, hole)
        plan = CellPlan("code", image)
        return policy.check_enforcement(
            self._cluster, policies, lambda labels: self._create_pod(plan, labels), image.python
        )

    def _create_pod(self, plan: CellPlan, labels: dict[str, str]) -> Pod:
        assert plan.image is not None
        return Pod(
            self._cluster, manifests.job(plan, self._reference(plan.image), labels, self._settings)
        )

    def _reference(self, image: Image) -> str:
        """Return a name, by digest, under which the nodes can pull the image."""
        if image.reference:
            return image.reference
        if not self._repository:
            raise ExecutorError(
                "The kubernetes executor needs a repository that this machine can push to and the "
                "nodes can pull from. Set TOOLPEN_KUBERNETES_REPOSITORY, or the executor option "
                "`repository`, to one such as registry.example/team/toolpen-cells."
            )
        with self._lock:
            if image.digest not in self._references:
                from toolpen_runtime.image.registry.transfer import push

                # A tag keeps the registry from collecting the image as garbage.
                tag = image.digest.partition(":")[2][:32]
                self._references[image.digest] = push(image, f"{self._repository}:cell-{tag}")
            return self._references[image.digest]


class _PodCell:
    def __init__(self, pod: Pod, stream: Stream) -> None:
        self._pod, self._stream = pod, stream

    def read(self) -> bytes:
        return self._stream.read()

    def write(self, data: bytes) -> None:
        self._stream.write(data)

    def kill(self) -> None:
        self._pod.remove()

    def exit_reason(self) -> str:
        return (
            self._pod.ending()
            or self._stream.stderr.decode(errors="replace").strip()
            or self._stream.failure
        )
