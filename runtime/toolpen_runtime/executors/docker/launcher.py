"""Starting a cell as a Docker container."""

from __future__ import annotations

import os
import threading
import time
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from typing import Any

from toolpen_runtime.executors.docker.engine import Engine, connect
from toolpen_runtime.executors.docker.podman import adapt_to_podman
from toolpen_runtime.executors.docker.settings import (
    OWNER_LABEL,
    adapt_to_rootless_docker,
    container_settings,
    owner,
)
from toolpen_runtime.executors.mounts import refuse_mounts, with_disk_cap
from toolpen_runtime.executors.protocol import CellPlan, CellProcess
from toolpen_sdk.causes import root_cause
from toolpen_sdk.errors import ExecutorError

_ABANDONED_AFTER_SECONDS = 60

_swept: set[str] = set()


class DockerLauncher:
    name = "docker"
    isolated = True

    def __init__(self, runtime: str | None = None) -> None:
        self._runtime = runtime
        self._engine: Engine | None = None
        self._info: dict[str, Any] | None = None

    def platform(self) -> str:
        return self._connect().platform

    def start(self, plan: CellPlan) -> CellProcess:
        from docker.errors import APIError, DockerException

        engine = self._connect()
        if not engine.is_local:
            refuse_mounts(plan, f"The Docker engine at {engine.address}")
        try:
            return with_disk_cap(self._run(engine, plan), plan)
        except APIError as error:
            reason = error.explanation or error
            raise ExecutorError(f"Docker refused to start the sandbox: {reason}") from None
        except (DockerException, OSError) as error:
            self._engine = self._info = None
            raise ExecutorError(
                f"The Docker engine stopped answering ({root_cause(error)}). "
                "Start it, and try again."
            ) from None

    def _connect(self) -> Engine:
        engine = self._engine = self._engine or connect()
        return engine

    def _run(self, engine: Engine, plan: CellPlan) -> CellProcess:
        from toolpen_runtime.executors.docker.container import Container, remove
        from toolpen_runtime.executors.docker.streams import attach

        created = engine.api.create_container_from_config(self._settings(engine, plan))
        with ExitStack() as on_failure:
            on_failure.callback(remove, engine, created["Id"])
            _refuse_dropped_limits(created.get("Warnings") or ())
            container = Container(engine, created["Id"], attach(engine, created["Id"]))
            on_failure.callback(container.kill)
            engine.api.start(created["Id"])
            on_failure.pop_all()
        if engine.address not in _swept:
            _swept.add(engine.address)
            threading.Thread(
                target=_sweep, args=[engine], name="toolpen-sweep", daemon=True
            ).start()
        return container

    def _settings(self, engine: Engine, plan: CellPlan) -> dict[str, Any]:
        from toolpen_runtime.executors.docker.images import find_or_load

        assert plan.image
        image = find_or_load(engine, plan.image)
        volumes = (image.get("Config") or {}).get("Volumes") or ()
        settings = container_settings(plan, image["Id"], volumes, self._runtime)
        if engine.is_podman or plan.mounts:
            info = self._info = self._info or engine.api.info()
            adapt = adapt_to_podman if engine.is_podman else adapt_to_rootless_docker
            adapt(settings, info)
        return settings


def _refuse_dropped_limits(warnings: Iterable[str]) -> None:
    """An engine whose kernel cannot set a limit leaves it out, and only warns."""
    for warning in warnings:
        if "discarded" in warning.lower():
            raise ExecutorError(f"Docker cannot enforce the sandbox's limits here: {warning}")


def _sweep(engine: Engine) -> None:
    """Remove the containers that a killed process of this machine had created but not started."""
    from docker.errors import DockerException

    if not os.path.isdir("/proc"):
        return
    machine = owner().rpartition(":")[0]
    unstarted = {"label": OWNER_LABEL, "status": "created"}
    with suppress(DockerException, OSError):
        for found in engine.api.containers(all=True, filters=unstarted):
            place, _, pid = found["Labels"][OWNER_LABEL].rpartition(":")
            is_old = found["Created"] < time.time() - _ABANDONED_AFTER_SECONDS
            if is_old and place == machine and not os.path.exists(f"/proc/{pid}"):
                engine.api.remove_container(found["Id"], v=True)
