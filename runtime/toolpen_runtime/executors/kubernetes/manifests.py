"""What the executor asks a cluster for."""

from __future__ import annotations

import secrets
from dataclasses import dataclass

from toolpen_runtime.executors.kubernetes.cluster import Resource
from toolpen_runtime.executors.protocol import SCRATCH, CellPlan

CONTAINER = "cell"
CELL_LABELS = {"app.kubernetes.io/managed-by": "toolpen", "app.kubernetes.io/component": "cell"}
PROBE_LABELS = {**CELL_LABELS, "app.kubernetes.io/component": "probe"}
SILENCE_SECONDS = 60

_LOW_PORTS = {"name": "net.ipv4.ip_unprivileged_port_start", "value": "0"}

# The pod's first process. It ends the pod when its owner hangs up or falls silent. With
# prctl(PR_SET_DUMPABLE, 0) the cell, which has the same user, cannot hold this one's pipes open.
_KEEPER = f"""\
import ctypes, os, select, signal
ctypes.CDLL(None).prctl(4, 0, 0, 0, 0)
signal.signal(signal.SIGINT, signal.SIG_DFL)
signal.signal(signal.SIGCHLD, signal.SIG_IGN)
while select.select([0], [], [], {SILENCE_SECONDS})[0] and os.read(0, 4096):
    pass
"""


@dataclass(frozen=True)
class PodSettings:
    """What is the same for every pod of a launcher."""

    lifetime: int
    runtime: str | None


def job(plan: CellPlan, image: str, labels: dict[str, str], settings: PodSettings) -> Resource:
    """Return a job of one pod. Unlike a bare pod, it is swept up after its owner has died."""
    return {
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": {"name": f"toolpen-{plan.role}-{secrets.token_hex(6)}", "labels": labels},
        "spec": {
            "backoffLimit": 0,
            "activeDeadlineSeconds": settings.lifetime,
            "ttlSecondsAfterFinished": 2,
            "template": {"metadata": {"labels": labels}, "spec": _pod(plan, image, settings)},
        },
    }


def _pod(plan: CellPlan, image: str, settings: PodSettings) -> Resource:
    assert plan.image is not None
    system, _, architecture = plan.image.platform.partition("/")
    # A pod has no process limit, and the kernel's counts by user, so each cell has its own user.
    user = 20_000 + secrets.randbelow(40_000)
    size = {"memory": str(plan.limits.memory), "cpu": f"{max(1, round(plan.limits.cpus * 1000))}m"}
    # A cell waits for most of its life, so it reserves less than it may use.
    reserved = {
        "memory": str(plan.limits.memory // 4),
        "cpu": f"{max(1, round(plan.limits.cpus * 50))}m",
    }
    return {
        "restartPolicy": "Never",
        "activeDeadlineSeconds": settings.lifetime,
        "terminationGracePeriodSeconds": 1,
        "runtimeClassName": settings.runtime,
        "nodeSelector": {"kubernetes.io/os": system, "kubernetes.io/arch": architecture},
        "automountServiceAccountToken": False,
        "enableServiceLinks": False,
        "hostname": "cell",
        "dnsPolicy": "None",
        "dnsConfig": {"nameservers": ["127.0.0.1"]},
        "securityContext": {
            "runAsNonRoot": True,
            "runAsUser": user,
            "runAsGroup": user,
            "seccompProfile": {"type": "RuntimeDefault"},
            "sysctls": [_LOW_PORTS] if plan.role == "tool" else [],
        },
        "containers": [
            {
                "name": CONTAINER,
                "image": image,
                "command": [plan.image.python, "-I", "-S", "-B", "-c", _KEEPER],
                "workingDir": SCRATCH,
                "stdin": True,
                "stdinOnce": True,
                "resources": {"limits": size, "requests": reserved},
                "volumeMounts": [{"name": "scratch", "mountPath": SCRATCH}],
                "securityContext": {
                    "allowPrivilegeEscalation": False,
                    "capabilities": {"drop": ["ALL"]},
                    "readOnlyRootFilesystem": True,
                },
            }
        ],
        "volumes": [
            {
                "name": "scratch",
                "emptyDir": {"medium": "Memory", "sizeLimit": str(plan.limits.scratch)},
            }
        ],
    }


def _policy(name: str, labels: dict[str, str], **rules: list[Resource]) -> Resource:
    return {
        "apiVersion": "networking.k8s.io/v1",
        "kind": "NetworkPolicy",
        "metadata": {"name": name},
        "spec": {
            "podSelector": {"matchLabels": labels},
            "policyTypes": ["Ingress", "Egress"],
            **rules,
        },
    }


DENY_ALL = _policy("toolpen-cells", CELL_LABELS)

# The check of a cluster needs two pods that can talk, also in a namespace that denies by default.
_OUR_PODS = [{"podSelector": {"matchLabels": {"app.kubernetes.io/managed-by": "toolpen"}}}]
ALLOW_PROBES = _policy(
    "toolpen-probes", PROBE_LABELS, ingress=[{"from": _OUR_PODS}], egress=[{"to": _OUR_PODS}]
)
