"""One pod, from its job's creation to its removal."""

from __future__ import annotations

import contextlib
import math
import threading
import time
from collections.abc import Iterator

from toolpen_runtime.executors.kubernetes.cluster import Cluster, ClusterError, Resource
from toolpen_runtime.executors.kubernetes.manifests import CONTAINER, SILENCE_SECONDS
from toolpen_runtime.executors.kubernetes.streams import Stream
from toolpen_runtime.executors.starting import stop_if_abandoned
from toolpen_sdk.errors import ExecutorError
from toolpen_sdk.progress import waiting

START_SECONDS = 300

# The kubelet tries a failed pull again after 10 seconds, and again 20 seconds later.
PULL_RETRY_SECONDS = 45

_PULL_FAILURES = ("ErrImagePull", "ImagePullBackOff")
_FATAL = ("InvalidImageName", "CreateContainerConfigError", "CreateContainerError")
_PULL_ADVICE = (
    "The nodes must reach that registry, with a pull secret on the namespace's default service "
    "account."
)
_ENDINGS = {
    "OOMKilled": "it ran out of memory",
    "Evicted": "its pod was evicted",
}


class Pod:
    """The pod lives while its owner stays attached to it.

    A cluster keeps what a pod's first process prints as its log. So the attachment is only a
    lifeline, and commands run by `exec`, whose input and output are kept nowhere.
    """

    def __init__(self, cluster: Cluster, job: Resource) -> None:
        self._cluster = cluster
        # The cluster rounds a job's start down to the second.
        self._expiry = time.monotonic() + job["spec"]["activeDeadlineSeconds"] - 1
        self._job = cluster.create("jobs", job)["metadata"]
        self._streams: list[Stream] = []
        self._removing, self._removed = threading.Lock(), threading.Event()
        self.name = self.address = ""

    def attach(self) -> None:
        """Wait until the pod runs, and take hold of it."""
        with waiting("Waiting for the cluster to start a pod"):
            pod = self._wait_until_running()
        self.name, self.address = pod["metadata"]["name"], pod["status"]["podIP"]
        self._streams.append(
            self._cluster.stream(self.name, "attach", container=CONTAINER, stdin=True, stderr=True)
        )
        threading.Thread(target=self._hold, name="toolpen-pod", daemon=True).start()

    def execute(self, command: list[str]) -> Stream:
        pipes = {"stdin": True, "stdout": True, "stderr": True}
        stream = self._cluster.stream(
            self.name, "exec", container=CONTAINER, command=command, **pipes
        )
        self._streams.append(stream)
        return stream

    def ending(self) -> str:
        """End the pod, and return the cluster's reason, which it gives only once the pod ends."""
        if time.monotonic() > self._expiry:
            return "its pod reached the end of its `lifetime`"
        self._streams[0].close()
        with contextlib.suppress(ClusterError):
            for _ in _polls(3):
                pod = self._look()
                if pod is None or pod["metadata"].get("deletionTimestamp"):
                    return "its pod was deleted"
                if pod["status"]["phase"] != "Running":
                    reason = _state(pod, "terminated").get("reason", "")
                    return _ENDINGS.get(pod["status"].get("reason") or reason, "")
        return ""

    def remove(self) -> None:
        with self._removing:
            if self._removed.is_set():
                return
            self._removed.set()
            for stream in self._streams:
                stream.close()
            # Should this fail, the closed lifeline still ends the pod, and so its job.
            with contextlib.suppress(ClusterError):
                self._cluster.delete_job(self._job["name"])

    def _hold(self) -> None:
        with contextlib.suppress(OSError):
            while not self._removed.wait(SILENCE_SECONDS / 6):
                self._streams[0].write(b".")
                for stream in self._streams[1:]:
                    with contextlib.suppress(OSError):
                        stream.keep_open()

    def _look(self) -> Resource | None:
        pods = self._cluster.find(
            "pods", labelSelector=f"batch.kubernetes.io/controller-uid={self._job['uid']}"
        )
        return pods[0] if pods else None

    def _wait_until_running(self) -> Resource:
        subject = f"A pod in the namespace `{self._cluster.namespace}`"
        obstacle, pull_deadline = "no pod was made", math.inf
        for waited in _polls(START_SECONDS):
            stop_if_abandoned()
            pod = self._look()
            if pod is None:
                refusal = self._warning(self._job["uid"]) if waited > 1 else ""
                if refusal:
                    raise ExecutorError(
                        "The cluster would not admit a pod in the namespace "
                        f"`{self._cluster.namespace}`: {refusal}"
                    )
                continue
            status, state = pod["status"], _state(pod, "waiting")
            if _state(pod, "running") and status.get("podIP"):
                return pod
            reason = state.get("reason", "")
            problem = f"{subject} cannot start: {reason}: {state.get('message', '').strip(' .')}."
            if reason in _FATAL:
                raise ExecutorError(problem)
            if reason in _PULL_FAILURES:
                pull_deadline = min(pull_deadline, waited + PULL_RETRY_SECONDS)
                if waited >= pull_deadline:
                    raise ExecutorError(f"{problem} {_PULL_ADVICE}")
            if status["phase"] in ("Failed", "Succeeded"):
                ended = {**_state(pod, "terminated"), **status}
                exit_text = f"its Python exited with code {ended.get('exitCode')}"
                raise ExecutorError(
                    f"{subject} ended as it started: {ended.get('message') or exit_text}"
                )
            obstacle = reason or "it is pending"
            if waited > START_SECONDS - 5:
                obstacle = self._warning(pod["metadata"]["uid"]) or obstacle
        raise ExecutorError(f"{subject} did not start within {START_SECONDS} seconds: {obstacle}")

    def _warning(self, uid: str) -> str:
        events = self._cluster.find(
            "events", fieldSelector=f"involvedObject.uid={uid},type=Warning"
        )
        return str(events[-1]["message"]) if events else ""


def _state(pod: Resource, name: str) -> Resource:
    statuses = pod["status"].get("containerStatuses", [])
    return next(
        (dict(status["state"].get(name, {})) for status in statuses if status["name"] == CONTAINER),
        {},
    )


def _polls(seconds: float) -> Iterator[float]:
    """Yield the time waited so far, often at first and then more seldom, for `seconds`."""
    start = time.monotonic()
    while (waited := time.monotonic() - start) < seconds:
        yield waited
        time.sleep(min(2.0, 0.1 + waited / 20))
