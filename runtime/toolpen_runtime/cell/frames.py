"""The frames that a cell and its host exchange: one byte of kind, four of length, then the body.

A message's body is a JSON object. One that holds blobs is a zero byte, four bytes for the length
of the JSON, the JSON, and then the blobs' bytes in order.
"""

import os

from toolpen_runtime.cell.quick_imports import read_json, write_json

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    Message = dict[str, Any]

PROTOCOL = 1

# No UTF-8 text holds these bytes, so text printed into a pipe is recognised at its first byte.
MESSAGE = 0xF5  # Either way.
PING = 0xF6  # The worker sends it back.
NETWORK = 0xF7  # Bytes of the network relay, either way.
INTERRUPT = 0xF8  # To the cell: end the step, or the call whose number is the body.
OUTPUT = 0xF9  # From the supervisor: eight bytes that count the output left out, then the text.
EXIT = 0xFA  # From the supervisor: how the worker ended.

HEADER_SIZE = 5
MAX_FRAME_BYTES = 256 << 20
MAX_BYTES = 64 << 20
"""The limit for a message's JSON."""
MAX_ITEMS = 5_000_000

SMALL_PIPE, LARGE_PIPE = 1 << 16, 1 << 20

_HAS_BLOBS = 0


class FrameError(ValueError):
    """Bytes that are not a frame, or a message that is past the limits."""


class Blob:
    """Bytes that cross as they are. One may stand anywhere in a message."""

    def __init__(self, data: "Any") -> None:
        view = memoryview(data)
        self.data = view.cast("B") if view.nbytes else memoryview(b"")


def header(kind: int, body: bytes) -> bytes:
    """Return what goes before a body, for a sender that would rather not copy a large one."""
    return (kind << 32 | len(body)).to_bytes(HEADER_SIZE)


def pack(kind: int, body: bytes = b"") -> bytes:
    return header(kind, body) + body


class ChunkReader:
    """Reads pipes into one buffer. Both grow once much data comes, which saves system calls."""

    def __init__(self) -> None:
        self._buffer = memoryview(bytearray(SMALL_PIPE))
        self._widened: set[int] = set()

    def read(self, descriptor: int) -> memoryview:
        """Return a view that is good until the next read."""
        chunk = self._buffer[: os.readv(descriptor, (self._buffer,))]
        if len(chunk) >= SMALL_PIPE and descriptor not in self._widened:
            self._widened.add(descriptor)
            self._buffer = memoryview(bytearray(LARGE_PIPE))
            try:
                import fcntl

                fcntl.fcntl(descriptor, fcntl.F_SETPIPE_SZ, LARGE_PIPE)
            except (ImportError, AttributeError, OSError):
                pass  # It is a socket, or this is not Linux.
        return chunk


class FrameReader:
    """Cuts a stream into frames of the given kinds, refusing a bad one at its header."""

    def __init__(self, *kinds: int) -> None:
        self._kinds = kinds
        self._header = b""
        self._body = bytearray()

    def feed(self, data: "bytes | memoryview") -> "list[tuple[int, Any]]":
        """Return the frames that are now whole, each with its body as bytes.

        Downloads pass through here twice, so a NETWORK body is not copied: it may be a view of
        `data`.
        """
        is_one_frame = len(data) == HEADER_SIZE + int.from_bytes(data[1:HEADER_SIZE])
        if is_one_frame and not self._header and data[0] == MESSAGE and MESSAGE in self._kinds:
            return [(MESSAGE, bytes(data[HEADER_SIZE:]))]  # As for most steps and calls.
        rest, found = memoryview(data), []
        while rest:
            missing = HEADER_SIZE - len(self._header)
            self._header, rest = self._header + rest[:missing], rest[missing:]
            kind = self._header[0]
            if kind not in self._kinds:
                raise FrameError("a frame of a kind that it may not send")
            if len(self._header) < HEADER_SIZE:
                break
            size = int.from_bytes(self._header[1:])
            _check_size("frame", size, MAX_FRAME_BYTES)
            missing = size - len(self._body)
            body, rest = rest[:missing], rest[missing:]
            if len(body) < size:
                self._body += body
                if len(self._body) < size:
                    break
                body, self._body = memoryview(self._body), bytearray()
            self._header = b""
            found.append((kind, body if kind == NETWORK else bytes(body)))
        return found


def dump(message: "Message") -> bytes:
    """Return the body of a message made of plain JSON data and blobs."""
    try:
        text = write_json(message).encode("utf-8", "surrogatepass")
    except TypeError:
        return _dump_with_blobs(message)
    _check_json(text)
    return text


def _dump_with_blobs(message: "Message") -> bytes:
    import json

    blobs: list[memoryview] = []

    def set_aside(blob: Blob) -> object:
        blobs.append(blob.data)
        return {"$": "blob", "v": len(blob.data)}

    encoder = json.JSONEncoder(
        ensure_ascii=False, check_circular=False, separators=(",", ":"), default=set_aside
    )
    text = encoder.encode(message).encode("utf-8", "surrogatepass")
    _check_json(text)
    _check_size("message", HEADER_SIZE + len(text) + sum(map(len, blobs)), MAX_FRAME_BYTES)
    return b"".join([header(_HAS_BLOBS, text), text, *blobs])


def parse(body: bytes) -> "Message":
    if not body or body[0] != _HAS_BLOBS:
        return _parse_json(body, read_json)
    import json

    end = HEADER_SIZE + int.from_bytes(body[1:HEADER_SIZE])
    rest = memoryview(body)[end:]

    def take_blob(data: "Message") -> object:
        nonlocal rest
        if data.get("$") != "blob":
            return data
        size = data["v"]
        if not 0 <= size <= len(rest):
            raise ValueError("a blob runs past the end of its frame")
        blob, rest = Blob(rest[:size]), rest[size:]
        return blob

    return _parse_json(body[HEADER_SIZE:end], json.JSONDecoder(object_hook=take_blob).raw_decode)


def _parse_json(data: bytes, read: "Callable[[str, int], tuple[Any, int]]") -> "Message":
    _check_json(data)
    try:
        text = data.decode("utf-8", "surrogatepass")
        message, end = read(text, 0)
    except Exception:
        raise FrameError("a frame that is not JSON, or is nested too deeply") from None
    if end != len(text) or type(message) is not dict:
        raise FrameError("a frame that is not one JSON object")
    return message


def _check_size(subject: str, size: int, limit: int) -> None:
    if size > limit:
        raise FrameError(f"a {subject} of {size:,} bytes, over the limit of {limit >> 20} MiB")


def _check_json(data: bytes) -> None:
    if len(data) <= MAX_ITEMS:
        return
    _check_size("message", len(data), MAX_BYTES)
    # Tiny items take some thirty times their size once parsed, so they have a limit of their own.
    if _count_items(data) > MAX_ITEMS:
        import re

        unescaped = data.replace(b"\\\\", b"").replace(b'\\"', b"")
        if _count_items(re.sub(rb'"[^"]*+"', b"", unescaped)) > MAX_ITEMS:
            raise FrameError(f"a message of more than the limit of {MAX_ITEMS:,} items")


def _count_items(data: bytes) -> int:
    return data.count(b",") + data.count(b"[") + data.count(b"{")
