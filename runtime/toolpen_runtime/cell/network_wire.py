"""What the relay in a tool cell and the broker's gateway say to each other, inside frames of the kind NETWORK."""

from __future__ import annotations

import struct

OPEN = 1  # From the cell: a port and a host.
OPENED = 2  # From the broker.
FAILED = 3  # From the broker: an error's name and a message.
REFUSED = 4  # From the cell, for the log: a port and a host that it knew to be ungranted.
DATA = 5
CREDIT = 6  # This many bytes have been passed on, so as many more may be sent.
END = 7  # No more data in this direction.
RESET = 8

WINDOW = 256 * 1024
"""How much of one connection's data may be on its way in one direction, and so the most that either end holds."""

_HEADER = struct.Struct("!BQ")
_PORT = struct.Struct("!H")
_MAX_TEXT = 2048


def pack(kind: int, number: int, payload: bytes = b"") -> bytes:
    return _HEADER.pack(kind, number) + payload


def unpack(frame: bytes) -> tuple[int, int, bytes]:
    """Give a frame's kind, the number of its connection, and the rest."""
    if len(frame) < _HEADER.size:
        raise ValueError("a network frame was cut short")
    kind, number = _HEADER.unpack_from(frame)
    return kind, number, bytes(frame[_HEADER.size :])


def pack_text(kind: int, number: int, port: int, text: str) -> bytes:
    return pack(
        kind, number, _PORT.pack(port) + text.encode("ascii", "backslashreplace")[:_MAX_TEXT]
    )


def unpack_text(payload: bytes) -> tuple[int, str]:
    if (
        not _PORT.size <= len(payload) <= _PORT.size + _MAX_TEXT
        or not payload[_PORT.size :].isascii()
    ):
        raise ValueError("a network frame had a malformed address")
    return _PORT.unpack_from(payload)[0], payload[_PORT.size :].decode()


def plain_host(host: str) -> str:
    """Spell a host one way: lower case, ASCII where it can be, and with no closing dot."""
    host = host.lower().removesuffix(".")
    try:
        return host if host.isascii() else host.encode("idna").decode()
    except UnicodeError:
        return host


def spell(host: str, port: int) -> str:
    host = f"[{host}]" if ":" in host else host
    return f"{host}:{port}" if port else host


def missing_grant(host: str, port: int) -> str:
    """Word the refusal that the tool, the model and the log are all given."""
    grant = spell(host, 0 if port in (80, 443) else port)
    return f'Network access to {spell(host, port)} was refused: the tool lacks the grant network=["{grant}"].'
