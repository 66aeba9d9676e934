"""The frames that a cell and its host exchange: one byte of kind, four of length, then the body."""

import _json

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    Message = dict[str, Any]

PROTOCOL = 1

# No UTF-8 text holds these bytes, so something printed into a pipe is known for what it is at its first byte.
MESSAGE = 0xF5  # A JSON object, either way.
PING = 0xF6  # The worker sends it back.
NETWORK = 0xF7  # Bytes of the network relay, either way.
INTERRUPT = 0xF8  # To the cell: end the step, or the call whose number is the body.
OUTPUT = 0xF9  # From the supervisor: eight bytes that count the output left out, then what was printed next.
EXIT = 0xFA  # From the supervisor: how the worker ended.

HEADER_SIZE = 5
MAX_BYTES = 64 << 20
MAX_ITEMS = 5_000_000


class FrameError(ValueError):
    """Bytes that are not a frame, or a message that is past the limits."""


def header(kind: int, body: bytes) -> bytes:
    """Give what goes before a body, for a sender that would rather not copy a large one."""
    return (kind << 32 | len(body)).to_bytes(HEADER_SIZE)


def pack(kind: int, body: bytes = b"") -> bytes:
    return header(kind, body) + body


class FrameReader:
    """Cuts a stream into frames of the given kinds, refusing a bad one as soon as its header shows it."""

    def __init__(self, *kinds: int) -> None:
        self._kinds = kinds
        self._buffer = bytearray()

    def feed(self, data: bytes) -> list[tuple[int, bytes]]:
        buffer = self._buffer
        buffer += data
        found = []
        while buffer:
            if buffer[0] not in self._kinds:
                raise FrameError("a frame of a kind that it may not send")
            if len(buffer) < HEADER_SIZE:
                break
            size = int.from_bytes(buffer[1:HEADER_SIZE])
            if size > MAX_BYTES:
                raise FrameError(
                    f"a frame of {size:,} bytes, over the limit of {MAX_BYTES >> 20} MiB"
                )
            end = HEADER_SIZE + size
            if len(buffer) < end:
                break
            found.append((buffer[0], bytes(memoryview(buffer)[HEADER_SIZE:end])))
            del buffer[:end]
        return found


class _Dialect:
    """What the C half of `json` asks of its caller. The Python half would bring `re` and `enum` with it."""

    strict = True
    object_hook = object_pairs_hook = None
    parse_float = parse_constant = float
    parse_int = int


_codec: "Any" = _json
_scan = _codec.make_scanner(_Dialect)
_write = _codec.make_encoder(
    None, None, _codec.encode_basestring, None, ":", ",", False, False, True
)


def dump(message: "Message") -> bytes:
    """Give the body of a message made of plain JSON data."""
    body = "".join(_write(message, 0)).encode("utf-8", "surrogatepass")
    _check_size(body)
    return body


def parse(body: bytes) -> "Message":
    _check_size(body)
    try:
        text = body.decode("utf-8", "surrogatepass")
        message, end = _scan(text, 0)
    except Exception:
        raise FrameError("a frame that is not JSON, or is nested too deeply") from None
    if end != len(text) or type(message) is not dict:
        raise FrameError("a frame that is not one JSON object")
    return message


def _check_size(body: bytes) -> None:
    if len(body) > MAX_BYTES:
        raise FrameError(
            f"a message of {len(body):,} bytes, over the limit of {MAX_BYTES >> 20} MiB"
        )
    # Tiny items take some thirty times their size once parsed, so they have a limit of their own.
    if len(body) > MAX_ITEMS and _count_items(body) > MAX_ITEMS:
        import re

        without_text = re.sub(rb'"[^"]*+"', b"", body.replace(b"\\\\", b"").replace(b'\\"', b""))
        if _count_items(without_text) > MAX_ITEMS:
            raise FrameError(f"a message of more than the limit of {MAX_ITEMS:,} items")


def _count_items(body: bytes) -> int:
    return body.count(b",") + body.count(b"[") + body.count(b"{")
