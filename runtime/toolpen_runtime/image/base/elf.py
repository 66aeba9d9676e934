"""What the builder must know of a 64-bit ELF file. Unlike `ldd`, reading it runs nothing."""

from __future__ import annotations

import mmap
import struct
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

_MAGIC = b"\x7fELF\x02\x01"  # 64-bit, little-endian.
_LOAD, _DYNAMIC, _INTERPRETER = 1, 2, 3
_NEEDED, _STRING_TABLE, _RPATH, _RUNPATH = 1, 5, 15, 29


class _Segment(NamedTuple):
    kind: int
    offset: int
    address: int
    size: int


@dataclass(frozen=True)
class Binary:
    """What the dynamic loader reads from a program or a shared library."""

    machine: int
    loader: str | None
    needed: tuple[str, ...]
    search_path: tuple[str, ...]


def read_binary(path: Path) -> Binary | None:
    """Read a file's needs, or return None if it is no well-formed ELF file."""
    try:
        with open(path, "rb") as file:
            if file.read(len(_MAGIC)) != _MAGIC:
                return None
            with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
                return _parse(content)
    except (OSError, ValueError, LookupError, OverflowError, struct.error):
        return None


def stripped(path: Path) -> bytes:
    """Return a binary without what the loader never reads: three quarters of pyenv's Python."""
    content = path.read_bytes()
    if not content.startswith(_MAGIC):
        return content
    end = max(segment.offset + segment.size for segment in _segments(content))
    kept = bytearray(content[:end])
    # The table of sections went with the tail, so the header must no longer point to it.
    struct.pack_into("<Q", kept, 0x28, 0)
    struct.pack_into("<HH", kept, 0x3C, 0, 0)
    return bytes(kept)


def without_debug_data(path: Path) -> Path | bytes:
    """Strip a binary that was built for debugging. Any other may keep data in its tail."""
    if read_binary(path) is None:
        return path
    with open(path, "rb") as file:
        # The names of the sections lie near the end.
        file.seek(max(0, path.stat().st_size - (1 << 16)))
        has_debug_data = b"\0.debug_info\0" in file.read()
    return stripped(path) if has_debug_data else path


def _segments(content: bytes | mmap.mmap) -> list[_Segment]:
    start, entry_size, count = struct.unpack_from("<Q14xHH", content, 0x20)
    return [
        _Segment(*struct.unpack_from("<I4xQQ8xQ", content, start + i * entry_size))
        for i in range(count)
    ]


def _parse(content: mmap.mmap) -> Binary:
    def text_at(offset: int) -> str:
        return content[offset : content.find(b"\0", offset)].decode()

    segments = _segments(content)
    tags: dict[int, list[int]] = {}
    for segment in segments:
        if segment.kind == _DYNAMIC:
            table = content[segment.offset : segment.offset + segment.size]
            for tag, value in struct.iter_unpack("<qQ", table):
                if not tag:
                    break
                tags.setdefault(tag, []).append(value)
    string_tables = [
        address - segment.address + segment.offset
        for address in tags.get(_STRING_TABLE, ())
        for segment in segments
        if segment.kind == _LOAD and 0 <= address - segment.address < segment.size
    ]

    def texts(tag: int) -> list[str]:
        return [text_at(string_tables[0] + offset) for offset in tags.get(tag, ())]

    loaders = [text_at(segment.offset) for segment in segments if segment.kind == _INTERPRETER]
    search_path = ":".join(texts(_RUNPATH) or texts(_RPATH)).split(":")
    return Binary(
        machine=struct.unpack_from("<H", content, 0x12)[0],
        loader=loaders[0] if loaders else None,
        needed=tuple(texts(_NEEDED)),
        search_path=tuple(filter(None, search_path)),
    )
