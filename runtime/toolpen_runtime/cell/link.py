"""The worker's end of the pipes."""

import os
import sys
from _thread import allocate_lock

from toolpen_runtime.cell import frames

TYPE_CHECKING = False
if TYPE_CHECKING:
    from toolpen_runtime.cell.frames import Message


class Link:
    """Any thread may send. One at a time may receive."""

    def __init__(self, reading: int, writing: int, library: str, supervisor: int) -> None:
        self.supervisor = supervisor
        self._reading, self._writing, self._library = reading, writing, library
        self._reader = frames.FrameReader(
            frames.MESSAGE, frames.PING, frames.NETWORK, frames.INTERRUPT
        )
        self._chunks = frames.ChunkReader()
        self._received: list[tuple[int, bytes]] = []
        self._lock = allocate_lock()
        self._pid = os.getpid()

    @property
    def in_forked_child(self) -> bool:
        return os.getpid() != self._pid

    def send(self, kind: int, body: bytes) -> None:
        if self.in_forked_child:
            os._exit(0)  # A child that the cell's code forked has run on into the worker's loop.
        with self._lock:
            sent = os.writev(self._writing, (frames.header(kind, body), body))
            if sent < frames.HEADER_SIZE + len(body):  # A signal cut the write short.
                rest = memoryview(frames.pack(kind, body))[sent:]
                while rest:
                    rest = rest[os.write(self._writing, rest) :]

    def tell(self, message: "Message") -> None:
        self.send(frames.MESSAGE, frames.dump(message))

    def receive(self) -> tuple[int, bytes]:
        while True:
            while not self._received:
                data = self._chunks.read(self._reading)
                if not data:
                    os._exit(0)
                self._received = self._reader.feed(data)[::-1]
            frame = self._received.pop()
            if frame[0] != frames.PING:
                return frame
            self.send(*frame)

    def receive_setup(self) -> "Message":
        """Wait for the first message, and put the folders that it asks for on the import path."""
        setup = frames.parse(self.receive()[1])
        if setup["protocol"] != frames.PROTOCOL:
            raise RuntimeError(
                f"the image speaks protocol {frames.PROTOCOL}, and toolpen {setup['protocol']}: "
                "build the pack and load it with the same release of toolpen"
            )
        sys.path.remove(self._library)
        for folder in setup["path"]:
            _add_folder(folder)
        return setup


def _add_folder(folder: str) -> None:
    if folder in sys.path or not os.path.isdir(folder):
        return
    if any(name.endswith(".pth") for name in os.listdir(folder)):
        import site

        site.addsitedir(folder)
    else:
        sys.path.append(folder)
