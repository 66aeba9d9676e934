"""Running an image's code with the host's own Python, on any operating system and with no base."""

from __future__ import annotations

from pathlib import Path

from toolpen_runtime.image.base.bases import no_base
from toolpen_runtime.image.build.installation import toolpen_layer
from toolpen_runtime.image.store import layout
from toolpen_runtime.image.store.cache import Record
from toolpen_runtime.image.store.documents import field
from toolpen_runtime.image.store.model import Image, Layer
from toolpen_runtime.image.store.platforms import Target
from toolpen_runtime.image.store.rootfs import unpacked


def native_path(image: Image) -> list[Path]:
    """Return the folders of toolpen, the pack and its dependencies, laid out as in the image."""
    layers = list(image.layers[field(image.facts, "base_layers", int) :])
    if field(image.facts, "abi", str) != Target().abi:
        layers[:1] = [_dependencies_for_this_python(image)]
    # The program that runs there is this installation's, so the SDK must be too.
    layers[1:2] = [Layer(*toolpen_layer(no_base(), with_sdk=True)["layer"])]
    root = unpacked(layers)
    return [root / folder.lstrip("/") for folder in layout.IMPORT_PATH]


def folder_of(part: Record, path: str) -> Path:
    """Return one folder of a layer, unpacked."""
    return unpacked([Layer(*part["layer"])]) / path.lstrip("/")


def _dependencies_for_this_python(image: Image) -> Layer:
    from dataclasses import replace

    from toolpen_runtime.image.build.wheels import wheels_layer
    from toolpen_runtime.image.lock.lock_file import parse_lock
    from toolpen_runtime.image.store.tars import read_file
    from toolpen_sdk.errors import PackError

    content = read_file(image.layers[-1], layout.LOCK)
    lock = None if content is None else parse_lock(content, "the lock in the image")
    if lock:
        # An image is not trusted to have this machine run a build, or fetch from where it likes.
        for name in [*lock.sources, *(pin.name for pin in lock.pins if pin.requirement.url)]:
            raise PackError(
                f"the image takes `{name}` from an address or a source of its own, so it cannot be "
                "installed for this machine's Python. Use a sandbox, or load the pack's folder."
            )
        lock = replace(lock, inputs=replace(lock.inputs, source_builds=()))
    return Layer(*wheels_layer(lock, Target(), None)["layer"])
