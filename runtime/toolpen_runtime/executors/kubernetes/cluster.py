"""One namespace of a cluster, reached through the official client."""

from __future__ import annotations

import json
import os
from pathlib import Path
from typing import Any

from toolpen_runtime.executors.kubernetes.streams import Stream
from toolpen_sdk.causes import root_cause
from toolpen_sdk.errors import ExecutorError, MissingExtraError
from toolpen_sdk.text import shorten

Resource = dict[str, Any]

_GROUPS = {
    "events": "/api/v1",
    "jobs": "/apis/batch/v1",
    "networkpolicies": "/apis/networking.k8s.io/v1",
    "pods": "/api/v1",
}
_ADVICE = {
    401: " Log in to the cluster again.",
    403: " deploy/cells.yaml in toolpen's source has the role that the executor needs.",
}
_OWN_NAMESPACE = Path("/var/run/secrets/kubernetes.io/serviceaccount/namespace")
_REQUEST_SECONDS = 20


class ClusterError(ExecutorError):
    """The cluster refused a request, or gave no answer, in which case `status` is 0."""

    def __init__(self, message: str, status: int = 0) -> None:
        super().__init__(message)
        self.status = status


class Cluster:
    """Resources are plain dictionaries here: the client's typed models take seconds to import."""

    def __init__(self, context: str | None, namespace: str | None) -> None:
        try:
            from kubernetes import client
        except ImportError as error:
            raise MissingExtraError(
                "The kubernetes executor", "kubernetes", "kubernetes"
            ) from error
        self._settings = client.Configuration(retries=1)
        usual_namespace = _load_settings(self._settings, context)
        self._client = client.ApiClient(self._settings)
        self.server: str = self._settings.host
        self.namespace = namespace or usual_namespace

    def platform(self) -> str:
        """Return the API server's platform. A role for cells may not list the nodes."""
        return str(self._request("tell its version", "GET", "/version")["platform"])

    def create(self, kind: str, resource: Resource) -> Resource:
        return self._request(f"create {kind}", "POST", kind, body=resource)

    def find(self, kind: str, **selectors: str) -> list[Resource]:
        return list(self._request(f"list {kind}", "GET", kind, query=selectors)["items"])

    def relabel_pod(self, name: str, labels: dict[str, str]) -> None:
        self._request("label a pod", "PATCH", f"pods/{name}", body={"metadata": {"labels": labels}})

    def delete_job(self, name: str) -> None:
        self._request(
            "delete a job", "DELETE", f"jobs/{name}", body={"propagationPolicy": "Background"}
        )

    def stream(self, pod: str, verb: str, **query: Any) -> Stream:
        """Open `attach` or `exec` on a pod."""
        from kubernetes.stream import ws_client
        from websocket import WebSocketBadStatusException, WebSocketException

        action = f"{verb} to pods"
        try:
            url, headers = self._prepare("GET", f"pods/{pod}/{verb}", query)
            # The client's own wrapper reads without bound, so only its socket is used.
            address = ws_client.get_websocket_url(url)
            return Stream(ws_client.create_websocket(self._settings, address, headers))
        except WebSocketBadStatusException as error:
            raise self._refusal(action, error.status_code, error.resp_body or b"") from error
        except (OSError, WebSocketException) as error:
            raise self._unreachable(error) from error

    def _prepare(self, method: str, path: str, query: dict[str, Any]) -> tuple[str, dict[str, str]]:
        content = "application/merge-patch+json" if method == "PATCH" else "application/json"
        if not path.startswith("/"):
            path = f"{_GROUPS[path.partition('/')[0]]}/namespaces/{self.namespace}/{path}"
        _, url, headers, _, _ = self._client.param_serialize(
            method,
            path,
            query_params=list(query.items()),
            header_params={"Accept": "application/json", "Content-Type": content},
            auth_settings=["BearerToken"],
            collection_formats={"command": "multi"},
        )
        return url, headers

    def _request(
        self,
        action: str,
        method: str,
        path: str,
        query: dict[str, str] | None = None,
        body: Resource | None = None,
    ) -> Resource:
        from kubernetes.client.exceptions import ApiException
        from urllib3.exceptions import HTTPError

        try:
            url, headers = self._prepare(method, path, query or {})
            response = self._client.call_api(
                method, url, headers, body, _request_timeout=_REQUEST_SECONDS
            )
            answer = response.read()
            if response.status >= 300:
                raise self._refusal(action, response.status, answer)
            return dict(json.loads(answer))
        except (ApiException, HTTPError, OSError, ValueError) as error:
            raise self._unreachable(error) from error

    def _refusal(self, action: str, status: int, answer: bytes) -> ClusterError:
        try:
            reason = str(json.loads(answer)["message"])
        except (ValueError, KeyError, TypeError):
            reason = f"HTTP {status} {answer.decode(errors='replace')}"
        return ClusterError(
            f"The cluster at {self.server} would not {action} in the namespace "
            f"`{self.namespace}`: {shorten(reason.strip(' .'), 600)}.{_ADVICE.get(status, '')}",
            status,
        )

    def _unreachable(self, error: Exception) -> ClusterError:
        return ClusterError(
            f"No cluster answers at {self.server} ({root_cause(error)}). "
            "Check that `kubectl get pods` works."
        )


def _load_settings(settings: Any, context: str | None) -> str:
    """Fill in the server and credentials as kubectl would, and return the usual namespace."""
    from kubernetes import config

    files = os.environ.get("KUBECONFIG") or os.path.expanduser("~/.kube/config")
    has_file = any(os.path.exists(os.path.expanduser(file)) for file in files.split(os.pathsep))
    try:
        if not has_file and context is None and "KUBERNETES_SERVICE_HOST" in os.environ:
            config.load_incluster_config(client_configuration=settings)
            return _OWN_NAMESPACE.read_text().strip()
        config.load_kube_config(files, context, settings, persist_config=False)
        merged = config.kube_config.KubeConfigMerger(files).config
        chosen = merged["contexts"].get_with_name(context or merged["current-context"])
        return str(chosen["context"].safe_get("namespace") or "default")
    except Exception as error:  # Whatever YAML, files and credential plugins raise is passed on.
        raise ExecutorError(
            f"No cluster could be read from {files}: {str(error).strip(' .')}. "
            "Set KUBECONFIG, or the executor option `context`."
        ) from error
