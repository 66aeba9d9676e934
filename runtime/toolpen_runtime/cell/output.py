"""Keeping the start and the end of what a cell prints, however much that is."""

from toolpen_runtime.cell import frames

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import TextIO


def open_stdout() -> "TextIO":
    """One write a line keeps prints in order with those of C and of child processes."""
    return open(1, "w", 1, "utf-8", "backslashreplace", closefd=False)


class Output:
    """Holds at most `limit` bytes. Past that, the middle is left out."""

    def __init__(self, limit: int) -> None:
        self._half = limit // 2
        self._head = bytearray()
        self._tail = bytearray()
        self._left_out = 0

    def __bool__(self) -> bool:
        return bool(self._head)

    def add(self, data: bytes) -> None:
        room = 0 if self._left_out else self._half - len(self._head)
        self._head += data[:room]
        self._tail += data[room:]
        excess = len(self._tail) - self._half
        if excess > 0:
            del self._tail[:excess]
            self._left_out += excess

    def add_frame(self, body: bytes) -> None:
        if left_out := int.from_bytes(body[:8]):
            self._left_out += left_out + len(self._tail)
            self._tail.clear()
        self.add(body[8:])

    def take_frames(self) -> bytes:
        if not self._head:
            return b""
        head, left_out, tail = self._take()
        parts = ((0, head), (left_out, tail))
        return b"".join(
            frames.pack(frames.OUTPUT, gap.to_bytes(8) + data) for gap, data in parts if data
        )

    def take_text(self, *, whole_lines: bool = False) -> str:
        """Return what is held.

        `whole_lines` drops the lines that the gap cut, which could show half of a secret.
        """
        head, left_out, tail = self._take()
        if not left_out:
            return (head + tail).decode(errors="replace")
        if whole_lines:
            left_out += len(head) + len(tail)
            head, tail = head.rpartition(b"\n")[0], tail.partition(b"\n")[2]
            left_out -= len(head) + len(tail)
        marker = f"\n[... {left_out:,} bytes of output left out ...]\n"
        return head.decode(errors="replace") + marker + tail.decode(errors="replace")

    def _take(self) -> tuple[bytes, int, bytes]:
        held = bytes(self._head), self._left_out, bytes(self._tail)
        self._head.clear()
        self._tail.clear()
        self._left_out = 0
        return held
