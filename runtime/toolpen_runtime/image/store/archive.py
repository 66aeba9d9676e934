"""Writing an image as one tar that is both an OCI layout and an archive for `docker load`."""

from __future__ import annotations

import re
import tarfile
from collections.abc import Iterator
from typing import IO

from toolpen_runtime.image.store import blobs, layout
from toolpen_runtime.image.store.documents import encode
from toolpen_runtime.image.store.layers import END_OF_TAR, tar_file, tar_header
from toolpen_runtime.image.store.model import Image


def write_archive(image: Image, stream: IO[bytes], tag: str | None = None) -> None:
    """Write the image's archive. `docker load` will give it the tag."""
    for chunk in archive_chunks(image, tag):
        stream.write(chunk)


def archive_chunks(image: Image, tag: str | None = None) -> Iterator[bytes]:
    system, _, architecture = image.platform.partition("/")
    listed = {
        **image.descriptor.to_json(),
        "platform": {"os": system, "architecture": architecture},
    }
    if tag:
        # containerd wants the name in full, as Docker would complete it.
        full_name = tag if "/" in tag else f"docker.io/library/{tag}"
        listed["annotations"] = {
            "io.containerd.image.name": full_name,
            "org.opencontainers.image.ref.name": tag.rpartition(":")[2],
        }
    for_docker = {
        "Config": blob_name(image.config_digest),
        "RepoTags": [tag] if tag else [],
        "Layers": [blob_name(layer.digest) for layer in image.layers],
    }
    documents = {
        "oci-layout": {"imageLayoutVersion": "1.0.0"},
        "index.json": {"schemaVersion": 2, "mediaType": layout.INDEX_TYPE, "manifests": [listed]},
        "manifest.json": [for_docker],
    }
    for name, document in documents.items():
        content = encode(document)
        yield from tar_file(name, len(content), [content])
    for folder in ("blobs", "blobs/sha256"):
        yield tar_header(folder, tarfile.DIRTYPE, 0o755)
    sizes = {part.digest: part.size for part in image.parts}
    for digest, size in sizes.items():
        yield from tar_file(blob_name(digest), size, blobs.stream(digest))
    yield END_OF_TAR


def blob_name(digest: str) -> str:
    return f"blobs/{digest.replace(':', '/')}"


def version_tag(version: str) -> str:
    """Return the tag for a pack's version. A tag cannot hold the `+` or `!` that a version may."""
    return re.sub(r"[^A-Za-z0-9_.-]", "_", version).lstrip(".-")[:128] or "0"


def local_tag(name: str, version: str) -> str:
    """Return the name under which `docker load` lists a pack."""
    words = re.findall(r"[a-z0-9]+", name.lower()) or ["pack"]
    return f"{'-'.join(words)}:{version_tag(version)}"
