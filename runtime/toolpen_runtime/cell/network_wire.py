"""What the relay in a tool cell and the host's gateway say to each other, in NETWORK frames."""

from __future__ import annotations

import struct

OPEN = 1  # From the cell: a port and a host.
OPENED = 2  # From the host.
FAILED = 3  # From the host: an error's name and a message.
REFUSED = 4  # From the cell, for the log: a port and a host that it knew to be ungranted.
DATA = 5
CREDIT = 6  # This many more bytes may be sent.
END = 7  # No more data in this direction.
RESET = 8

WINDOW = 256 * 1024
"""How much of a connection's data may be on its way in one direction, at first."""
MAX_DOWNLOAD_WINDOW = 1024 * 1024
"""How far a relay may widen the window towards the cell, if the gateway's settings offer that."""
MAX_TEXT_BYTES = 2048

_HEADER = struct.Struct("!BQ")
_PORT = struct.Struct("!H")


def pack(kind: int, number: int, payload: bytes | memoryview = b"") -> bytes:
    return _HEADER.pack(kind, number) + payload


def unpack(frame: bytes) -> tuple[int, int, memoryview]:
    """Return a frame's kind, the number of its connection, and the rest."""
    if len(frame) < _HEADER.size:
        raise ValueError("a network frame was cut short")
    kind, number = _HEADER.unpack_from(frame)
    return kind, number, memoryview(frame)[_HEADER.size :]


def pack_text(kind: int, number: int, port: int, text: str) -> bytes:
    encoded = text.encode("ascii", "backslashreplace")[:MAX_TEXT_BYTES]
    return pack(kind, number, _PORT.pack(port) + encoded)


def unpack_text(payload: memoryview) -> tuple[int, str]:
    text = bytes(payload[_PORT.size :])
    if len(payload) < _PORT.size or len(text) > MAX_TEXT_BYTES or not text.isascii():
        raise ValueError("a network frame had a malformed address")
    return _PORT.unpack_from(payload)[0], text.decode()


def join_host_port(host: str, port: int) -> str:
    """Return `host:port` as in a URL, or the host alone if the port is 0."""
    host = f"[{host}]" if ":" in host else host
    return f"{host}:{port}" if port else host


def missing_grant(host: str, port: int) -> str:
    """Return the refusal that the tool, the model and the log are all given."""
    grant = join_host_port(host, 0 if port in (80, 443) else port)
    return (
        f"Network access to {join_host_port(host, port)} was refused: "
        f'the tool lacks the grant network=["{grant}"].'
    )
