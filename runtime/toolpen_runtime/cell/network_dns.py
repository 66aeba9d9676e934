"""Just enough DNS to answer a C library's resolver. No query ever leaves the cell."""

from __future__ import annotations

import socket
import struct
from collections.abc import Callable

_HEADER = struct.Struct("!2sHHHHH")
_ADDRESS_RECORD = 1
_ANSWERED, _NO_SUCH_NAME = 0x8580, 0x8583
_SECONDS_TO_LIVE = 10


def answer(query: bytes, look_up: Callable[[str], str | None]) -> bytes | None:
    """Return an answer with the IPv4 address from `look_up`, or None if this is no query."""
    labels = []
    end = _HEADER.size
    while end < len(query) and 0 < query[end] < 64:
        labels.append(query[end + 1 : end + 1 + query[end]].decode("ascii", "backslashreplace"))
        end += 1 + query[end]
    if end + 5 > len(query) or query[end] != 0:
        return None
    question = query[_HEADER.size : end + 5]
    if int.from_bytes(query[end + 1 : end + 3]) != _ADDRESS_RECORD:
        return _HEADER.pack(query[:2], _ANSWERED, 1, 0, 0, 0) + question
    address = look_up(".".join(labels))
    if address is None:
        return _HEADER.pack(query[:2], _NO_SUCH_NAME, 1, 0, 0, 0) + question
    # The record's name is a pointer to the question's.
    record = struct.pack("!HHHIH", 0xC000 | _HEADER.size, _ADDRESS_RECORD, 1, _SECONDS_TO_LIVE, 4)
    header = _HEADER.pack(query[:2], _ANSWERED, 1, 1, 0, 0)
    return header + question + record + socket.inet_aton(address)
