"""Reading the JSON documents of an image, which anyone may have written."""

from __future__ import annotations

import json
from dataclasses import dataclass
from typing import Any, TypeVar

from toolpen_runtime.image.store import layout
from toolpen_runtime.image.store.blobs import DIGEST
from toolpen_sdk.errors import PackError

T = TypeVar("T")
_KINDS = {dict: "an object", list: "a list", str: "text", int: "a whole number"}


@dataclass(frozen=True)
class Descriptor:
    """One document's pointer to a blob."""

    media_type: str
    digest: str
    size: int

    def to_json(self) -> dict[str, Any]:
        return {"mediaType": self.media_type, "digest": self.digest, "size": self.size}

    @classmethod
    def from_json(cls, data: object, limit: int = layout.MAX_DOCUMENT_BYTES) -> Descriptor:
        found = cls(
            field(data, "mediaType", str), field(data, "digest", str), field(data, "size", int)
        )
        if not DIGEST.fullmatch(found.digest):
            raise PackError(f"{found.digest[:80]!r} is not a SHA-256 digest")
        if not 0 <= found.size <= limit:
            raise PackError(
                f"the blob {found.digest} is said to have {found.size} bytes, "
                f"and the limit is {limit}"
            )
        return found


def encode(document: object) -> bytes:
    return json.dumps(document, separators=(",", ":")).encode()


def decode(content: bytes | str, what: str) -> Any:
    if len(content) > layout.MAX_DOCUMENT_BYTES:
        raise PackError(f"{what} is larger than the limit of {layout.MAX_DOCUMENT_BYTES >> 20} MiB")
    try:
        return json.loads(content)
    except (ValueError, RecursionError):
        raise PackError(f"{what} is not valid JSON") from None


def field(data: object, name: str, kind: type[T], default: T | None = None) -> T:
    """Return a member of a JSON object, which must be of the given kind."""
    value = data.get(name) if isinstance(data, dict) else None
    if value is None:
        value = default
    if not isinstance(value, kind) or isinstance(value, bool):
        raise PackError(f"the image's metadata is malformed: `{name}` should be {_KINDS[kind]}")
    return value


def texts(data: object, name: str) -> list[str]:
    """Return a member that is a list of texts, or nothing."""
    values = field(data, name, list, [])
    if not all(isinstance(value, str) and "\0" not in value for value in values):
        raise PackError(f"the image's metadata is malformed: `{name}` should be a list of texts")
    return values


def parts_of(manifest: object) -> tuple[Descriptor, list[Descriptor]]:
    """Return the config and the layers that an image manifest points to."""
    config = Descriptor.from_json(field(manifest, "config", dict))
    listed = field(manifest, "layers", list)
    if len(listed) > layout.MAX_LAYERS:
        raise PackError(f"the image has {len(listed)} layers, and the limit is {layout.MAX_LAYERS}")
    layers = [Descriptor.from_json(layer, layout.MAX_IMAGE_BYTES) for layer in listed]
    if sum(layer.size for layer in layers) > layout.MAX_IMAGE_BYTES:
        raise PackError(f"the image is larger than the limit of {layout.MAX_IMAGE_BYTES >> 30} GiB")
    for layer in layers:
        if layer.media_type not in layout.LAYER_TYPES:
            raise PackError(
                f"a layer has the type {layer.media_type[:100]!r}; "
                "toolpen reads plain and gzip tar layers"
            )
    return config, layers


def choose_manifest(index: object, platform: str) -> Descriptor:
    """Return an index's only image, or else its image for the platform."""
    offers: list[tuple[str, object]] = []
    for entry in field(index, "manifests", list):
        found = field(entry, "platform", dict, {})
        name = f"{field(found, 'os', str, '?')}/{field(found, 'architecture', str, '?')}"
        if name != "unknown/unknown":  # BuildKit lists its attestations under that name.
            offers.append((name, entry))
    fitting = [
        Descriptor.from_json(entry)
        for name, entry in offers
        if name == platform or len(offers) == 1
    ]
    if not fitting:
        names = ", ".join(sorted({name[:40] for name, _ in offers[:20]})) or "none"
        raise PackError(
            f"there should be one image for {platform}, "
            f"but these {len(offers)} are offered: {names}"
        )
    return fitting[0]
