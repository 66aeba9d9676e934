"""The cache of blobs. Each is named after its SHA-256, and checked against that name."""

from __future__ import annotations

import hashlib
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO

from toolpen_runtime.image.store.cache import cache_section, draft, watch
from toolpen_runtime.image.store.claims import claim
from toolpen_sdk.errors import PackError
from toolpen_sdk.storage import file_sha256

CHUNK_BYTES = 1 << 20
DIGEST = re.compile(r"sha256:[0-9a-f]{64}")


def digest_of(content: bytes, rest: Iterable[bytes] = ()) -> str:
    hashed = hashlib.sha256(content)
    for chunk in rest:
        hashed.update(chunk)
    return f"sha256:{hashed.hexdigest()}"


def path_of(digest: str) -> Path:
    if not DIGEST.fullmatch(digest):
        raise PackError(f"{digest[:80]!r} is not a SHA-256 digest")
    path = cache_section("blobs") / digest.removeprefix("sha256:")
    claim(path)
    return path


def chunks_of(stream: IO[bytes]) -> Iterator[bytes]:
    while chunk := stream.read(CHUNK_BYTES):
        yield chunk


def add(chunks: Iterable[bytes], expected: str | None = None) -> tuple[str, int]:
    """Store a blob, and return its digest and size."""
    hashed, size = hashlib.sha256(), 0
    with draft() as unfinished:
        with open(unfinished, "xb") as stream:
            for chunk in chunks:
                hashed.update(chunk)
                size += stream.write(chunk)
            digest = f"sha256:{hashed.hexdigest()}"
            if expected not in (None, digest):
                raise PackError(
                    f"the blob {expected} was altered or cut off: its content hashes to {digest}"
                )
            is_new = not is_whole(digest)
            if is_new:
                stream.flush()
                os.fsync(stream.fileno())
        if is_new:
            unfinished.replace(path_of(digest))
    watch(path_of(digest))
    return digest, size


def is_whole(digest: str) -> bool:
    """Return whether the cache has this blob, undamaged."""
    try:
        return digest == f"sha256:{file_sha256(path_of(digest))}"
    except FileNotFoundError:
        return False


def stream(digest: str) -> Iterator[bytes]:
    """Read a blob in pieces. If it is damaged, drop it from the cache and raise at the end."""
    path, hashed = path_of(digest), hashlib.sha256()
    if path.exists():
        with open(path, "rb") as file:
            for chunk in chunks_of(file):
                hashed.update(chunk)
                yield chunk
    if digest != f"sha256:{hashed.hexdigest()}":
        path.unlink(missing_ok=True)
        raise PackError(
            f"the cached blob {path} was damaged or deleted. Try again, and it will be replaced."
        )


def verify(digest: str) -> None:
    for _ in stream(digest):
        pass


def read(digest: str) -> bytes:
    return b"".join(stream(digest))
