"""Pulling and pushing images. Only the blobs that the other side lacks are sent."""

from __future__ import annotations

import logging
import os
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

from toolpen_runtime.image.registry import signing
from toolpen_runtime.image.registry.tags import is_tag_of, names_version
from toolpen_runtime.image.store import blobs
from toolpen_runtime.image.store.archive import version_tag
from toolpen_runtime.image.store.cache import Record, remember
from toolpen_runtime.image.store.documents import choose_manifest, decode, parts_of
from toolpen_runtime.image.store.model import Image
from toolpen_runtime.image.store.names import Reference
from toolpen_runtime.image.store.platforms import host_platform
from toolpen_runtime.image.store.tars import verify_layers
from toolpen_sdk.errors import PackError
from toolpen_sdk.text import printable

if TYPE_CHECKING:
    from toolpen_runtime.image.registry.client import Repository


def pull_pack(reference: Reference, verify_key: str | os.PathLike[str] | None) -> Image:
    """Pull a pack. With a key, the signature of the very digest to be pulled is checked first."""
    pinned = reference.at(current_digest(reference))
    if verify_key is not None:
        signing.verify(pinned, os.fspath(verify_key))
    image = pull(pinned, host_platform(), check=Image.require_pack)
    manifest = image.require_pack()  # The cache may have had it as a base.
    if verify_key is not None:
        _check_tag(reference, manifest.name, manifest.version)
    return image


def _check_tag(reference: Reference, name: str, version: str) -> None:
    """A signature covers no tag, so whoever can push could point one at an older signed release."""
    tag = reference.tag or "latest"
    if is_tag_of(tag, version):
        return
    if names_version(tag):
        raise PackError(
            f"{reference} is refused: its tag names a version, but the signed image is "
            f"{name} {version}. The tag may have been moved."
        )
    if not reference.digest:
        logging.getLogger("toolpen").warning("%s", printable(f"{reference} is {name} {version}."))


def current_digest(reference: Reference) -> str:
    """Return the digest that a reference has, or that its tag now stands for."""
    if reference.digest:
        return reference.digest
    with _connect(reference) as repository:
        return blobs.digest_of(_fetch_manifest(repository, reference))


def pull(reference: Reference, platform: str, check: Callable[[Image], object]) -> Image:
    """Return the image that a digest names. `check` sees it before any layer is pulled."""
    what = f"the manifest of {reference}"

    def make() -> Record:
        with _connect(reference) as repository:
            content = _fetch_manifest(repository, reference)
            document = decode(content, what)
            if isinstance(document, dict) and "manifests" in document:
                chosen = choose_manifest(document, platform)
                content = _fetch_manifest(repository, reference.at(chosen.digest))
            config, _ = parts_of(decode(content, what))
            repository.fetch_blob(config)
            image = Image.from_cache(blobs.add([content])[0])
            check(image)
            for layer in image.layers:
                if not blobs.is_whole(layer.digest):
                    repository.fetch_blob(layer)
        verify_layers(image.layers)
        return image.record()

    digest = remember("pulled", (reference.digest, platform), make)["digest"]
    return Image.from_cache(digest, str(reference.at(digest)))


def push(image: Image, target: str) -> str:
    """Push any image, moving the target's tag if it has one, and return its reference by digest."""
    reference = Reference.parse(target)
    with _connect(reference, to_push=True) as repository:
        _send(image, repository)
        if reference.tag:
            repository.send_manifest(image.descriptor, reference.tag)
    return str(reference.at(image.digest))


def publish(
    image: Image, target: Reference, *, sign_key: str | None = None, force: bool = False
) -> Reference:
    """Release a pack under the target's tag, or else its version. The tag is set last."""
    manifest = image.require_pack()
    if not (manifest.gate and manifest.gate.passed):
        raise PackError(
            "the image has no record of a passed gate. "
            "Make one with `toolpen build`, and publish that."
        )
    if target.digest not in (None, image.digest):
        raise PackError(
            f"the image's digest is {image.digest}, so it cannot be published as {target}."
        )
    tag = target.tag or version_tag(manifest.version)
    if sign_key is not None:
        signing.check_ready(sign_key)
    with _connect(target, to_push=True) as repository:

        def refuse_to_move() -> None:
            published = None if force else repository.fetch_manifest(tag)
            digest = blobs.digest_of(published) if published else image.digest
            if digest != image.digest:
                raise PackError(
                    f"{replace(target, tag=tag, digest=None)} is already published, as {digest}. "
                    "Give the pack a new version, or pass --force to move the tag."
                )

        refuse_to_move()
        _send(image, repository)
        if sign_key is not None:
            signing.sign(target.at(image.digest), sign_key)
        refuse_to_move()  # Someone else may have published while the layers were on their way.
        repository.send_manifest(image.descriptor, tag)
    return replace(target, tag=tag, digest=image.digest)


def _send(image: Image, repository: Repository) -> None:
    for blob in (*image.layers, image.config_descriptor):
        if not repository.has_blob(blob):
            repository.send_blob(blob)
    repository.send_manifest(image.descriptor, image.digest)


def _fetch_manifest(repository: Repository, reference: Reference) -> bytes:
    wanted = reference.digest or reference.tag
    content = repository.fetch_manifest(wanted or "latest")
    if content is None:
        advice = "Check the name and tag." if wanted else "Add a version, such as `:1.0`."
        raise PackError(f"the registry has no image {reference}. {advice}")
    return content


def _connect(reference: Reference, *, to_push: bool = False) -> Repository:
    from toolpen_runtime.image.registry.client import Repository

    return Repository(reference, to_push=to_push)
