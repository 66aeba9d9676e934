"""Putting layers together as an image."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import astuple
from typing import TYPE_CHECKING

from toolpen_runtime.image.base.bytecode import with_bytecode
from toolpen_runtime.image.base.model import Base
from toolpen_runtime.image.build import environment
from toolpen_runtime.image.store import blobs, layout
from toolpen_runtime.image.store.cache import Record
from toolpen_runtime.image.store.documents import Descriptor, encode
from toolpen_runtime.image.store.layers import Entry, write_layer
from toolpen_runtime.image.store.model import Image, Layer
from toolpen_runtime.image.store.platforms import Target
from toolpen_sdk.errors import PackError

if TYPE_CHECKING:
    from toolpen_sdk.manifest import Manifest

_CREATED = "1980-01-01T00:00:00Z"


def code_layer(entries: Mapping[str, Entry], target: Target) -> Record:
    """Write a layer of Python code, precompiled if this Python can do that for the target."""
    layer, size = write_layer(with_bytecode(entries) if target.reads_our_bytecode else entries)
    return {"layer": astuple(layer), "size": size}


def assemble(base: Base, parts: Mapping[str, Record], manifest: Manifest | None = None) -> Image:
    """Store the image that has the named layers on top of a base."""
    layers = [*base.layers, *(Layer(*part["layer"]) for part in parts.values())]
    python = environment.PYTHON if base.python else None
    facts = {
        "format": layout.FORMAT,
        "python": python,
        "python_version": base.target.python_version,
        "abi": base.target.abi,
        "base": base.reference,
        "base_layers": len(base.layers),
        "unpacked_size": base.unpacked_size + sum(part["size"] for part in parts.values()),
    }
    labels = {layout.IMAGE_LABEL: encode(facts).decode()}
    if manifest:
        labels |= {
            layout.MANIFEST_LABEL: encode(manifest.to_json()).decode(),
            "org.opencontainers.image.title": manifest.name,
            "org.opencontainers.image.version": manifest.version,
            "org.opencontainers.image.description": manifest.description,
        }
    path = f"{environment.SCRIPTS}:{base.environment.get('PATH', '/usr/local/bin:/usr/bin:/bin')}"
    variables = {**base.environment, "HOME": "/tmp", "PATH": path}
    system, _, architecture = base.platform.partition("/")
    config = {
        "created": _CREATED,
        "os": system,
        "architecture": architecture,
        "config": {
            "User": f"{layout.USER}:{layout.USER}",
            "Env": [f"{name}={value}" for name, value in variables.items()],
            "Entrypoint": [python] if python else [],
            "WorkingDir": "/tmp",
            "Labels": labels,
        },
        "rootfs": {"type": "layers", "diff_ids": [layer.diff_id for layer in layers]},
        "history": [
            {"created": _CREATED, "created_by": f"toolpen: {name}"}
            for name in (*["base"] * len(base.layers), *parts)
        ],
    }
    content = encode(config)
    if len(content) > layout.MAX_DOCUMENT_BYTES:
        raise PackError(
            f"the pack's schemas and descriptions exceed {layout.MAX_DOCUMENT_BYTES >> 20} MiB. "
            "Split it into several."
        )
    return Image.store(Descriptor(layout.CONFIG_TYPE, *blobs.add([content])), layers)
