"""Writing a layer whose bytes depend on nothing but the names and contents of its files."""

from __future__ import annotations

import hashlib
import os
import posixpath
import struct
import tarfile
import zlib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from toolpen_runtime.image.store import blobs, layout
from toolpen_runtime.image.store.model import Layer
from toolpen_sdk.errors import PackError

# 1980-01-01: the earliest time that a zip file can hold, should a tool ever zip its own files.
EPOCH = 315532800
END_OF_TAR = bytes(2 * tarfile.BLOCKSIZE)
# Written by hand, since zlib would put the name of the operating system in it.
_GZIP_HEADER = b"\x1f\x8b\x08\0\0\0\0\0\0\xff"
# Three times as fast as the default level, for a tenth more bytes.
_GZIP_LEVEL = 1


@dataclass(frozen=True)
class Link:
    target: str


@dataclass(frozen=True)
class Folder:
    mode: int = 0o755


# What is at a path of the image: a file of the host, a file with this content, a link or a folder.
Entry = Path | bytes | Link | Folder


def write_layer(entries: Mapping[str, Entry]) -> tuple[Layer, int]:
    """Store a layer, and return it with the size of its tar. Missing parent folders are added."""
    plain, size = hashlib.sha256(), 0

    def compressed() -> Iterator[bytes]:
        nonlocal size
        compressor, checksum = zlib.compressobj(_GZIP_LEVEL, wbits=-zlib.MAX_WBITS), 0
        yield _GZIP_HEADER
        for chunk in _tar(entries):
            plain.update(chunk)
            size += len(chunk)
            checksum = zlib.crc32(chunk, checksum)
            yield compressor.compress(chunk)
        yield compressor.flush() + struct.pack("<II", checksum, size & 0xFFFFFFFF)

    digest, stored_size = blobs.add(compressed())
    return Layer(layout.GZIP_LAYER_TYPE, digest, stored_size, f"sha256:{plain.hexdigest()}"), size


def tar_header(name: str, kind: bytes, mode: int, size: int = 0, target: str = "") -> bytes:
    info = tarfile.TarInfo(name)
    info.type, info.mode, info.size, info.linkname, info.mtime = kind, mode, size, target, EPOCH
    return info.tobuf(tarfile.PAX_FORMAT, "utf-8", "surrogateescape")


def tar_file(name: str, size: int, chunks: Iterable[bytes], mode: int = 0o644) -> Iterator[bytes]:
    yield tar_header(name, tarfile.REGTYPE, mode, size)
    written = 0
    for chunk in chunks:
        written += len(chunk)
        yield chunk
    if written != size:
        raise PackError(
            f"{name} should have {size} bytes but has {written}. "
            "Did it change while it was being read?"
        )
    yield bytes(-size % tarfile.BLOCKSIZE)


def _tar(entries: Mapping[str, Entry]) -> Iterator[bytes]:
    complete = dict(entries)
    for path in entries:
        parent = posixpath.dirname(path)
        while parent != "/" and parent not in complete:
            complete[parent] = Folder()
            parent = posixpath.dirname(parent)
    for path, entry in sorted(complete.items(), key=lambda item: item[0].split("/")):
        name = path.lstrip("/")
        if isinstance(entry, Folder):
            yield tar_header(name, tarfile.DIRTYPE, entry.mode)
        elif isinstance(entry, Link):
            yield tar_header(name, tarfile.SYMTYPE, 0o777, target=entry.target)
        elif isinstance(entry, bytes):
            yield from tar_file(name, len(entry), [entry], _mode_for(entry))
        else:
            with open(entry, "rb") as stream:
                mode, size = _mode_for(stream.peek(4)), os.fstat(stream.fileno()).st_size
                yield from tar_file(name, size, blobs.chunks_of(stream), mode)
    yield END_OF_TAR


def _mode_for(content: bytes) -> int:
    # The content decides, because a file's own mode differs with the umask, and Windows has none.
    return 0o755 if content.startswith((b"\x7fELF", b"#!")) else 0o644
