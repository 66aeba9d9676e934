"""Starting a cell as a Docker container."""

from __future__ import annotations

import os
import threading
import time
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from toolpen_runtime.executors.docker.engine import Engine, connect
from toolpen_runtime.executors.docker.podman import adapt_to_podman
from toolpen_runtime.executors.docker.settings import OWNER_LABEL, container_settings, owner
from toolpen_runtime.executors.mounts import refuse_mounts
from toolpen_runtime.executors.protocol import CellPlan, CellProcess
from toolpen_sdk.causes import root_cause
from toolpen_sdk.errors import ExecutorError

if TYPE_CHECKING:
    from toolpen_runtime.image.store.model import Image

_ABANDONED_AFTER = 60

_loading = threading.Lock()
_swept: set[str] = set()


class DockerLauncher:
    name = "docker"
    isolated = True

    def __init__(self, runtime: str | None = None) -> None:
        self._runtime = runtime
        self._engine: Engine | None = None

    def start(self, plan: CellPlan) -> CellProcess:
        from docker.errors import APIError, DockerException

        engine = self._engine = self._engine or connect()
        if not engine.is_local:
            refuse_mounts(plan, f"The Docker engine at {engine.address}")
        try:
            return self._run(engine, plan)
        except APIError as error:
            raise ExecutorError(
                f"Docker refused to start the cell: {error.explanation or error}"
            ) from None
        except (DockerException, OSError) as error:
            self._engine = None
            raise ExecutorError(
                f"The Docker engine stopped answering ({root_cause(error)}). Start it, and try again."
            ) from None

    def _run(self, engine: Engine, plan: CellPlan) -> CellProcess:
        from toolpen_runtime.executors.docker.container import Container, remove

        assert plan.image
        image = _find_image(engine, plan.image) or _load_image(engine, plan.image)
        volumes = (image.get("Config") or {}).get("Volumes") or ()
        settings = container_settings(plan, image["Id"], volumes, self._runtime)
        if engine.podman:
            adapt_to_podman(settings, engine.podman)
        created = engine.api.create_container_from_config(settings)
        container = None
        try:
            _refuse_dropped_limits(created.get("Warnings") or ())
            container = Container(engine, created["Id"], engine.attach(created["Id"]))
            engine.api.start(created["Id"])
        except BaseException:
            if container:
                container.kill()
            else:
                remove(engine, created["Id"])
            raise
        if engine.address not in _swept:
            _swept.add(engine.address)
            threading.Thread(
                target=_sweep, args=(engine,), name="toolpen-sweep", daemon=True
            ).start()
        return container


def _refuse_dropped_limits(warnings: Any) -> None:
    """An engine whose kernel cannot set a limit leaves it out, and only warns."""
    for warning in warnings:
        if "discarded" in warning.lower():
            raise ExecutorError(f"Docker cannot enforce the cell's limits here: {warning}")


def _find_image(engine: Engine, image: Image) -> dict[str, Any] | None:
    from docker.errors import NotFound

    # By digest and never by tag, which anyone could move. Which of the two is the ID depends on the engine's store.
    for digest in (image.config_digest, image.digest):
        with suppress(NotFound):
            return dict(engine.api.inspect_image(digest))
    return None


def _load_image(engine: Engine, image: Image) -> dict[str, Any]:
    from toolpen_runtime.image.store.archive import archive_chunks

    with _loading:
        if found := _find_image(engine, image):
            return found
        tag = f"toolpen-cell:{image.digest.partition(':')[2][:12]}"
        problems = [
            line["error"]
            for line in engine.api.load_image(archive_chunks(image, tag))
            if "error" in line
        ]
        if found := _find_image(engine, image):
            return found
    raise ExecutorError(
        f"Docker did not load the cell's image: {'; '.join(problems) or 'it gave no reason'}"
    )


def _sweep(engine: Engine) -> None:
    """Remove what a host of this machine left by being killed between creating a container and starting it."""
    from docker.errors import DockerException

    machine = owner().rpartition(":")[0]
    with suppress(DockerException, OSError):
        for found in engine.api.containers(
            all=True, filters={"label": OWNER_LABEL, "status": "created"}
        ):
            place, _, pid = found["Labels"][OWNER_LABEL].rpartition(":")
            is_old = found["Created"] < time.time() - _ABANDONED_AFTER
            if (
                is_old
                and place == machine
                and os.path.isdir("/proc")
                and not os.path.exists(f"/proc/{pid}")
            ):
                engine.api.remove_container(found["Id"], v=True)
