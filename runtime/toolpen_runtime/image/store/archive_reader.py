"""Reading an untrusted archive into the cache: ours, an OCI layout, or one from `docker save`."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from toolpen_runtime.image.store import blobs, layout
from toolpen_runtime.image.store.archive import blob_name
from toolpen_runtime.image.store.documents import (
    Descriptor,
    choose_manifest,
    decode,
    field,
    parts_of,
    texts,
)
from toolpen_runtime.image.store.model import Image
from toolpen_runtime.image.store.platforms import host_platform
from toolpen_runtime.image.store.tars import GZIP_MAGIC, Member, TarReader, verify_layers
from toolpen_sdk.errors import PackError
from toolpen_sdk.progress import waiting

_MAX_KEPT_BYTES = 8 * layout.MAX_DOCUMENT_BYTES
_MAX_NESTED_INDEXES = 3
_MAX_FILES = 10_000


def read_archive(path: Path) -> Image:
    """Verify every blob of a pack's archive. No layer is stored until the metadata has passed."""
    with waiting("Reading the image's archive"):
        return _read(path)


def _read(path: Path) -> Image:
    archive = _Archive(path)
    if "index.json" in archive.documents:
        image, names = _from_layout(archive)
    elif "manifest.json" in archive.documents:
        image, names = _from_docker(archive)
    else:
        raise PackError("it is a tar, but no image: it has neither index.json nor manifest.json")
    image.require_pack()
    archive.store(dict(zip(names, image.layers, strict=True)))
    verify_layers(image.layers)
    return image


class _Archive:
    """Every file's digest and size, and the content of those that look like JSON."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._links: dict[str, str] = {}
        self._files: dict[str, Descriptor] = {}
        self.documents: dict[str, bytes] = {}
        kept = 0
        for member, chunks in self._members():
            name = posixpath.normpath(member.name)
            if len(self._files) + len(self._links) >= _MAX_FILES:
                raise PackError(
                    f"it is a tar of over {_MAX_FILES:,} files, which no image's archive has"
                )
            if name in self._files or name in self._links:
                raise PackError(
                    f"it holds {name[:200]!r} twice, so two readers could see two images"
                )
            if member.issym():  # `docker save` writes a layer that is used twice as a link.
                target = posixpath.join(posixpath.dirname(name), member.linkname)
                self._links[name] = posixpath.normpath(target)
            elif member.isreg():
                first = next(chunks, b"")
                room = min(layout.MAX_DOCUMENT_BYTES, _MAX_KEPT_BYTES - kept)
                if first.lstrip()[:1] in (b"{", b"[") and member.size <= room:
                    first = self.documents[name] = first + b"".join(chunks)
                    kept += member.size
                is_gzipped = first.startswith(GZIP_MAGIC)
                kind = layout.GZIP_LAYER_TYPE if is_gzipped else layout.PLAIN_LAYER_TYPE
                self._files[name] = Descriptor(kind, blobs.digest_of(first, chunks), member.size)

    def file(self, name: str, expected: Descriptor | None = None) -> Descriptor:
        found = self._files.get(self.real_name(name))
        if found is None:
            raise PackError(f"it is cut off or was altered: {name[:200]} is missing")
        if expected and (found.digest, found.size) != (expected.digest, expected.size):
            raise PackError(f"it was altered or damaged: {name} does not match its digest and size")
        return found

    def real_name(self, name: str) -> str:
        name = posixpath.normpath(name)
        return self._links.get(name, name)

    def document(self, name: str, expected: Descriptor | None = None) -> bytes:
        self.file(name, expected)
        content = self.documents.get(self.real_name(name))
        if content is None:
            raise PackError(
                f"{name[:200]} is not JSON, or is larger than {layout.MAX_DOCUMENT_BYTES >> 20} MiB"
            )
        return content

    def json(self, name: str, expected: Descriptor | None = None) -> Any:
        return decode(self.document(name, expected), name[:200])

    def store(self, layers: dict[str, Descriptor]) -> None:
        missing = {
            self.real_name(name): layer
            for name, layer in layers.items()
            if not blobs.is_whole(layer.digest)
        }
        if not missing:
            return
        for member, chunks in self._members():
            layer = missing.get(posixpath.normpath(member.name))
            if layer and member.isreg():
                blobs.add(chunks, layer.digest)

    def _members(self) -> Iterator[Member]:
        with open(self._path, "rb") as file:
            start = file.peek(262)
            if not start.startswith(GZIP_MAGIC) and start[257:262] != b"ustar":
                raise PackError("it is not an image's archive" if start else "it is empty")
            reader = TarReader(file, gzipped=start.startswith(GZIP_MAGIC))
            yield from reader
            if not reader.ended_well:
                raise PackError("it is cut off or damaged: the tar has no proper end")


def _from_layout(archive: _Archive) -> tuple[Image, list[str]]:
    version = field(archive.json("oci-layout"), "imageLayoutVersion", str)
    if not version.startswith("1."):
        raise PackError(
            f"its OCI layout has version {version[:20]!r}, and toolpen reads version 1. "
            "Upgrade toolpen."
        )
    document = archive.json("index.json")
    for _ in range(_MAX_NESTED_INDEXES):
        chosen = choose_manifest(document, host_platform())
        document = archive.json(blob_name(chosen.digest), chosen)
        if chosen.media_type not in layout.INDEX_TYPES:
            break
    config, layers = parts_of(document)
    names = [blob_name(layer.digest) for layer in layers]
    for name, layer in zip(names, layers, strict=True):
        archive.file(name, layer)
    if "manifest.json" in archive.documents:
        listed = [
            (field(entry, "Config", str), texts(entry, "Layers"))
            for entry in _docker_entries(archive)
        ]
        if (blob_name(config.digest), names) not in listed:
            raise PackError(
                "it was altered: manifest.json would give Docker another image than index.json "
                "describes"
            )
    for part in (config, chosen):
        blobs.add([archive.document(blob_name(part.digest), part)])
    return Image.from_cache(chosen.digest), names


def _from_docker(archive: _Archive) -> tuple[Image, list[str]]:
    entries = _docker_entries(archive)
    if len(entries) != 1:
        raise PackError(f"it holds {len(entries)} images. Save the pack's image by itself.")
    config_name, names = field(entries[0], "Config", str), texts(entries[0], "Layers")
    config = archive.document(config_name)
    named = re.search("[0-9a-f]{64}", config_name)
    if named and blobs.digest_of(config) != f"sha256:{named[0]}":
        raise PackError(f"it was altered or damaged: {config_name[:200]} does not match its digest")
    layers = [archive.file(name) for name in names]
    return Image.store(Descriptor(layout.CONFIG_TYPE, *blobs.add([config])), layers), names


def _docker_entries(archive: _Archive) -> list[Any]:
    return field({"manifest.json": archive.json("manifest.json")}, "manifest.json", list)
