"""What an image starts from: this machine's Python, an image from a registry, or nothing."""

from __future__ import annotations

import shutil
import sys
from collections.abc import Collection
from dataclasses import replace

from toolpen_runtime.image.base.model import Base
from toolpen_runtime.image.store import layout
from toolpen_runtime.image.store.cache import Record, remember, watch
from toolpen_runtime.image.store.platforms import Target, host_platform
from toolpen_sdk.errors import PackError
from toolpen_sdk.progress import waiting

# The base wherever this machine's Python will not do: off Linux, and for another architecture.
DISTROLESS = "gcr.io/distroless/python3-debian13:nonroot"

_GIT_TRUSTS_MOUNTS = {
    "GIT_CONFIG_COUNT": "1",
    "GIT_CONFIG_KEY_0": "safe.directory",
    "GIT_CONFIG_VALUE_0": "*",
}


def default_reference(platform: str) -> str | None:
    """Return the registry image to start from by default, or None for this machine's Python."""
    return None if sys.platform == "linux" and platform == host_platform() else DISTROLESS


def choose_base(reference: str | None, platform: str) -> Base:
    reference = reference or default_reference(platform)
    if reference:
        from toolpen_runtime.image.base.registry_base import registry_base

        return registry_base(reference, platform)

    def make() -> Record:
        from toolpen_runtime.image.base.host_python import python_layer

        with waiting("Copying Python into an image (only once)"):
            return python_layer()

    python = remember("python", Target().key, make)
    environment = {"PATH": "/usr/local/bin:/usr/bin:/bin", "SSL_CERT_FILE": layout.CERTIFICATES}
    empty = Base(
        platform, python=python["python"], environment=environment, library_folder=python["folder"]
    )
    return empty.with_layer(python)


def no_base() -> Base:
    """Return the base of an image that only the host's own Python will run."""
    return Base(host_platform().replace("linux", sys.platform))


def with_libraries(base: Base, needs: list[tuple[str, list[str]]]) -> Base:
    """Add the system libraries that wheels need. A registry image must bring its own."""
    needs = [need for need in needs if need[0] not in base.libraries]
    if not needs or not base.library_folder:
        return base

    def make() -> Record:
        from toolpen_runtime.image.base.host_python import libraries_layer

        return libraries_layer(base, needs)

    added = remember("libraries", (base.layers, needs), make)
    return base.with_layer(added) if added else base


def with_programs(base: Base, names: Collection[str]) -> Base:
    """Add these programs of this machine. A registry image must have them already."""
    if base.reference:
        for name in sorted(set(names) - set(base.programs)):
            raise PackError(
                f"a tool declares the program `{name}`, which the base {base.reference} lacks. "
                "Name an image that has it as `base` in [tool.toolpen.pack]."
            )
        variables = _GIT_TRUSTS_MOUNTS if "git" in names else {}
        return replace(base, environment={**variables, **base.environment})
    programs = {name: _find_program(name) for name in sorted(names)}
    if not programs or not base.library_folder:
        return base

    def make() -> Record:
        from toolpen_runtime.image.base.programs import programs_layer

        with waiting(f"Copying {', '.join(programs)} into the image"):
            return programs_layer(base, programs)

    return base.with_layer(remember("programs", (base.layers, programs), make))


def _find_program(name: str) -> str:
    path = shutil.which(name)
    if path is None:
        raise PackError(
            f"a tool declares the program `{name}`, which is not on this machine's PATH. Install "
            "it, or add the distribution that provides it to the pack's dependencies."
        )
    watch(path)
    return path
