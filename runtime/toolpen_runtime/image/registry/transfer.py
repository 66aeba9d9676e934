"""Pulling and pushing images. Only the blobs that the other side lacks are sent."""

from __future__ import annotations

import os
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

from toolpen_runtime.image.base.bases import Progress, quietly
from toolpen_runtime.image.registry import signing
from toolpen_runtime.image.store import blobs
from toolpen_runtime.image.store.archive import version_tag
from toolpen_runtime.image.store.cache import Record, remember
from toolpen_runtime.image.store.documents import choose_manifest, decode, parts_of
from toolpen_runtime.image.store.model import Image
from toolpen_runtime.image.store.names import Reference
from toolpen_runtime.image.store.platforms import host_platform
from toolpen_runtime.image.store.tars import verify_layers
from toolpen_sdk.errors import PackError

if TYPE_CHECKING:
    from toolpen_runtime.image.registry.client import Repository


def pull_pack(
    reference: Reference, verify_key: str | os.PathLike[str] | None, progress: Progress
) -> Image:
    """Pull a pack. With a key, the signature is checked first, and on the very digest that is then pulled."""
    reference = reference.at(current_digest(reference))
    if verify_key is not None:
        progress("Verifying the signature")
        signing.verify(reference, os.fspath(verify_key))
    image = pull(reference, host_platform(), progress, check=Image.require_pack)
    image.require_pack()  # The cache may have had it as a base.
    return image


def current_digest(reference: Reference) -> str:
    """Give the digest that a reference has, or that its tag now stands for."""
    if reference.digest:
        return reference.digest
    with _connect(reference) as repository:
        return blobs.digest_of(_fetch_manifest(repository, reference))


def pull(
    reference: Reference,
    platform: str,
    progress: Progress,
    check: Callable[[Image], object] | None = None,
) -> Image:
    """Give the image that a digest names, from the cache if it is there. `check` sees it before any layer is pulled."""

    def make() -> Record:
        with _connect(reference) as repository:
            content = _fetch_manifest(repository, reference)
            if (
                isinstance(index := decode(content, f"the manifest of {reference}"), dict)
                and "manifests" in index
            ):
                content = _fetch_manifest(
                    repository, reference.at(choose_manifest(index, platform).digest)
                )
            config, _ = parts_of(decode(content, f"the manifest of {reference}"))
            repository.fetch_blob(config)
            image = Image.from_cache(blobs.add([content])[0])
            if check:
                check(image)
            for layer in image.layers:
                if not blobs.is_whole(layer.digest):
                    progress(f"Pulling {layer.digest[:19]} ({layer.size / 1e6:.1f} MB)")
                    repository.fetch_blob(layer)
        verify_layers(image.layers)
        return image.record()

    digest = remember("pulled", (reference.digest, platform), make)["digest"]
    return Image.from_cache(digest, str(reference.at(digest)))


def push(image: Image, target: str, progress: Progress = quietly) -> str:
    """Push any image, moving the target's tag if it has one, and give the image's reference by digest."""
    reference = Reference.parse(target)
    with _connect(reference, to_push=True) as repository:
        _send(image, repository, progress)
        if reference.tag:
            repository.send_manifest(image.descriptor, reference.tag)
    return str(reference.at(image.digest))


def publish(
    image: Image,
    target: Reference,
    *,
    sign_key: str | None = None,
    force: bool = False,
    progress: Progress = quietly,
) -> Reference:
    """Release a pack under the target's tag, or else its version. The tag is set last, once all else has worked."""
    manifest = image.require_pack()
    if not (manifest.gate and manifest.gate.passed):
        raise PackError(
            "the image has no record of a passed gate. Make one with `toolpen build`, and publish that."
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
            if published is not None and (digest := blobs.digest_of(published)) != image.digest:
                raise PackError(
                    f"{replace(target, tag=tag, digest=None)} is already published, as {digest}. "
                    "Give the pack a new version, or pass --force to move the tag."
                )

        refuse_to_move()
        _send(image, repository, progress)
        if sign_key is not None:
            progress("Signing")
            signing.sign(target.at(image.digest), sign_key)
        refuse_to_move()  # Someone else may have published while the layers were on their way.
        repository.send_manifest(image.descriptor, tag)
    return replace(target, tag=tag, digest=image.digest)


def _send(image: Image, repository: Repository, progress: Progress) -> None:
    for blob in (*image.layers, image.config_descriptor):
        if not repository.has_blob(blob):
            progress(f"Pushing {blob.digest[:19]} ({blob.size / 1e6:.2f} MB)")
            repository.send_blob(blob)
    repository.send_manifest(image.descriptor, image.digest)


def _fetch_manifest(repository: Repository, reference: Reference) -> bytes:
    if (
        content := repository.fetch_manifest(reference.digest or reference.tag or "latest")
    ) is None:
        advice = (
            "Check the name and tag."
            if reference.tag or reference.digest
            else "Add a version, such as `:1.0`."
        )
        raise PackError(f"the registry has no image {reference}. {advice}")
    return content


def _connect(reference: Reference, *, to_push: bool = False) -> Repository:
    from toolpen_runtime.image.registry.client import Repository

    return Repository(reference, to_push=to_push)
