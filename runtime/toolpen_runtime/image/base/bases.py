"""What an image starts from: this machine's Python, an image from a registry, or nothing."""

from __future__ import annotations

import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

from toolpen_runtime.image.store import layout
from toolpen_runtime.image.store.cache import Record, remember
from toolpen_runtime.image.store.model import Layer
from toolpen_runtime.image.store.platforms import Target, host_platform

Progress = Callable[[str], None]

# The base wherever this machine's Python will not do: off Linux, and for another architecture.
DISTROLESS = "gcr.io/distroless/python3-debian12:nonroot"


@dataclass(frozen=True)
class Base:
    """`libraries` names the shared libraries copied from the host, and `components` is the base's part of the SBOM."""

    platform: str
    target: Target = field(default_factory=Target)
    python: str | None = None
    layers: tuple[Layer, ...] = ()
    unpacked_size: int = 0
    environment: Mapping[str, str] = field(default_factory=dict)
    libraries: tuple[str, ...] = ()
    components: tuple[Record, ...] = ()
    reference: str | None = None


def quietly(stage: str) -> None:
    """Report no progress."""


def default_reference(platform: str) -> str | None:
    """Give the registry image to start from when none is named, or None for this machine's Python."""
    return None if sys.platform == "linux" and platform == host_platform() else DISTROLESS


def choose_base(reference: str | None, platform: str, progress: Progress = quietly) -> Base:
    if reference := reference or default_reference(platform):
        from toolpen_runtime.image.base.registry_base import registry_base

        return registry_base(reference, platform, progress)
    python = _python_record(progress)
    return Base(
        platform,
        python=python["python"],
        layers=(Layer(*python["layer"]),),
        unpacked_size=python["size"],
        environment={"PATH": "/usr/local/bin", "SSL_CERT_FILE": layout.CERTIFICATES},
        libraries=tuple(python["libraries"]),
        components=tuple(python["components"]),
    )


def no_base() -> Base:
    """Give the base of an image that only the host's own Python will run."""
    return Base(host_platform().replace("linux", sys.platform))


def with_libraries(base: Base, needs: list[tuple[str, list[str]]]) -> Base:
    """Add the system libraries that wheels need to a base made from this machine. Any other base brings its own."""
    needs = [need for need in needs if need[0] not in base.libraries]
    if not needs or not base.libraries:
        return base

    def make() -> Record:
        from toolpen_runtime.image.base.host_python import libraries_layer

        return libraries_layer(_python_record(quietly), needs)

    added = remember("libraries", (base.layers, needs), make)
    if not added:
        return base
    return replace(
        base,
        layers=(*base.layers, Layer(*added["layer"])),
        unpacked_size=base.unpacked_size + added["size"],
        libraries=(*base.libraries, *added["libraries"]),
        components=(*base.components, *added["components"]),
    )


def _python_record(progress: Progress) -> Record:
    def make() -> Record:
        from toolpen_runtime.image.base.host_python import python_layer

        progress("Making the Python layer (only once)")
        return python_layer()

    return remember("python", Target().key, make)
