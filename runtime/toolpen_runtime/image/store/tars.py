"""Reading a tar that anyone may have written: once, from start to end, within limits."""

from __future__ import annotations

import gzip
import hashlib
import tarfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import IO, cast

from toolpen_runtime.image.store import blobs, layout
from toolpen_runtime.image.store.cache import Record, remember
from toolpen_runtime.image.store.model import Layer
from toolpen_sdk.errors import PackError

GZIP_MAGIC = b"\x1f\x8b"
# A header, and the content in pieces, which can be read only until the next member is asked for.
Member = tuple[tarfile.TarInfo, Iterator[bytes]]

_MAX_NAME = 4096
_MAX_EXTENDED_FIELDS = 100
_MAX_HEADER_BYTES = 1 << 20
_MAX_PADDING = 16 << 20
_DAMAGE = (tarfile.TarError, EOFError, gzip.BadGzipFile, zlib.error, ValueError, RecursionError)


class TarReader:
    """The members of a plain or gzipped tar, with the size and digest of what has been read."""

    def __init__(self, file: IO[bytes], *, gzipped: bool) -> None:
        self._file = gzip.GzipFile(fileobj=file) if gzipped else file
        self._hashed = hashlib.sha256()
        self._position = 0
        self._header_bytes = 0
        self.ended_well = False

    def __iter__(self) -> Iterator[Member]:
        with (
            _explained(),
            tarfile.TarFile(fileobj=cast("IO[bytes]", self), encoding="utf-8") as tar,
        ):
            for count, member in enumerate(iter(tar.next, None)):
                # Or every header would stay in memory.
                tar.members.clear()  # type: ignore[attr-defined]
                self._header_bytes = 0
                _check_limits(member, count)
                yield member, self._content(member)
            # `tarfile` takes a damaged header for the end, which should be two blocks of zeros.
            is_blank = True
            while chunk := self._read(blobs.CHUNK_BYTES):
                is_blank = is_blank and chunk.count(0) == len(chunk)
                if self._position > tar.offset + _MAX_PADDING:
                    raise tarfile.ReadError("much more follows its last entry")
            self.ended_well = is_blank and self._position >= tar.offset + 2 * tarfile.BLOCKSIZE

    @property
    def digest(self) -> str:
        return f"sha256:{self._hashed.hexdigest()}"

    def read(self, size: int) -> bytes:
        """Read for `tarfile`, which keeps a member's headers in memory, whatever their size."""
        self._header_bytes += size
        if size < 0 or self._header_bytes > _MAX_HEADER_BYTES:
            raise PackError("a tar has a header of more than 1 MiB")
        return self._read(size)

    def _read(self, size: int) -> bytes:
        chunk = self._file.read(size)
        self._hashed.update(chunk)
        self._position += len(chunk)
        if self._position > layout.MAX_IMAGE_BYTES:
            raise PackError(
                f"a tar unpacks to more than the limit of {layout.MAX_IMAGE_BYTES >> 30} GiB"
            )
        return chunk

    def tell(self) -> int:
        return self._position

    def seek(self, position: int) -> None:
        if position < self._position:
            raise tarfile.ReadError("its entries overlap")
        while self._position < position:
            if not self._read(min(position - self._position, blobs.CHUNK_BYTES)):
                break

    def _content(self, member: tarfile.TarInfo) -> Iterator[bytes]:
        left = member.size if member.isreg() else 0
        with _explained():
            while left:
                chunk = self._read(min(left, blobs.CHUNK_BYTES))
                if not chunk:
                    raise EOFError(f"it ends in the middle of {member.name[:200]}")
                left -= len(chunk)
                yield chunk


def _check_limits(member: tarfile.TarInfo, count: int) -> None:
    if max(len(member.name), len(member.linkname)) > _MAX_NAME:
        raise PackError(f"a tar has a path of more than {_MAX_NAME} characters")
    if len(member.pax_headers) > _MAX_EXTENDED_FIELDS:
        raise PackError(f"a tar has a header of more than {_MAX_EXTENDED_FIELDS} fields")
    if count >= layout.MAX_ENTRIES:
        raise PackError(f"a tar has more than the limit of {layout.MAX_ENTRIES} entries")
    if member.issparse() or not 0 <= member.size <= layout.MAX_IMAGE_BYTES:
        raise PackError(f"{member.name[:200]!r} is sparse, or larger than an image may be")


def layer_members(layer: Layer) -> Iterator[Member]:
    """Read a cached layer, and raise at the end if it is not the one that the config lists."""
    try:
        with open(layer.path, "rb") as file:
            reader = TarReader(file, gzipped=layer.media_type == layout.GZIP_LAYER_TYPE)
            yield from reader
        if reader.digest != layer.diff_id:
            raise PackError(
                f"the layer {layer.digest} is not the one that the image's config lists"
            )
    except (PackError, FileNotFoundError):
        # If the fault is the cache's, this says so and clears the way for another try.
        blobs.verify(layer.digest)
        raise


def verify_layers(layers: Iterable[Layer]) -> None:
    """Check, once for each layer, that it is a tar within limits and is what the config lists.

    The limits also hold for the sum, or one layer listed a hundred times could fill any disk.
    """
    entries = size = 0
    for layer in layers:
        measured = remember("measured", layer, partial(_measure, layer))
        entries, size = entries + measured["entries"], size + measured["size"]
        if entries > layout.MAX_ENTRIES or size > layout.MAX_IMAGE_BYTES:
            raise PackError(
                f"the image unpacks to more than the limit of {layout.MAX_ENTRIES} entries "
                f"or {layout.MAX_IMAGE_BYTES >> 30} GiB"
            )


def _measure(layer: Layer) -> Record:
    ends = [member.offset_data + member.size for member, _ in layer_members(layer)]
    return {"entries": len(ends), "size": max(ends, default=0)}


def read_file(layer: Layer, path: str) -> bytes | None:
    """Return a small file of a layer."""
    content = None
    for member, chunks in layer_members(layer):
        if member.name == path.lstrip("/") and member.size <= layout.MAX_DOCUMENT_BYTES:
            content = b"".join(chunks)
    return content


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except _DAMAGE as error:
        raise PackError(f"the tar is cut off or damaged ({error})") from None
