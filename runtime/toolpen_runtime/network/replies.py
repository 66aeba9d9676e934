"""Scrubbing the replies of a host that has been given a sealed key."""

from __future__ import annotations

import zlib
from collections.abc import Iterator

from toolpen_runtime.network.keys import Headers, Scrubber

MAX_INFLATED_PIECE = 256 * 1024

_GZIP = zlib.MAX_WBITS | 16
_WINDOW_BITS = {b"gzip": _GZIP, b"x-gzip": _GZIP, b"deflate": zlib.MAX_WBITS}


class UnreadableBody(ValueError):
    """A reply's body cannot be searched for keys, so it is not passed on."""


class PlainBody:
    """A reply's body on its way to the tool."""

    keeps_length = True

    def __init__(self, scrubber: Scrubber) -> None:
        self._scrubber = scrubber

    def feed(self, data: bytes) -> Iterator[bytes]:
        yield self._scrubber.feed(data)

    def finish(self) -> bytes:
        return self._scrubber.finish()


class CompressedBody(PlainBody):
    """A body that is inflated a piece at a time, scrubbed, and compressed again."""

    keeps_length = False

    def __init__(self, scrubber: Scrubber, window_bits: int) -> None:
        super().__init__(scrubber)
        self._window_bits = window_bits
        self._inflater = zlib.decompressobj(window_bits)
        self._deflater = zlib.compressobj(1, wbits=window_bits)
        self._is_empty = True

    def feed(self, data: bytes) -> Iterator[bytes]:
        self._is_empty = False
        piece = b""
        while data or len(piece) == MAX_INFLATED_PIECE:
            if self._inflater.eof and data:  # gzip may have several members.
                self._inflater = zlib.decompressobj(self._window_bits)
            try:
                piece = self._inflater.decompress(data, MAX_INFLATED_PIECE)
            except zlib.error:
                raise UnreadableBody("its compressed reply is damaged") from None
            is_over = self._inflater.eof
            data = self._inflater.unused_data if is_over else self._inflater.unconsumed_tail
            compressed = self._deflater.compress(self._scrubber.feed(piece))
            yield compressed + self._deflater.flush(zlib.Z_SYNC_FLUSH)

    def finish(self) -> bytes:
        if self._is_empty:
            return b""
        if not self._inflater.eof:
            raise UnreadableBody("its compressed reply was cut short")
        return self._deflater.compress(self._scrubber.finish()) + self._deflater.flush()


def open_body(headers: Headers, scrubber: Scrubber) -> PlainBody:
    """Return the reader for a body with these headers, whose names are in lower case."""
    listed = b",".join(value for name, value in headers if name == b"content-encoding")
    encodings = [name for name in listed.lower().replace(b",", b" ").split() if name != b"identity"]
    if not encodings:
        return PlainBody(scrubber)
    if len(encodings) > 1 or encodings[0] not in _WINDOW_BITS:
        raise UnreadableBody(
            "its reply is compressed in a way that was not asked for, "
            "so it cannot be searched for the sealed key"
        )
    return CompressedBody(scrubber, _WINDOW_BITS[encodings[0]])
