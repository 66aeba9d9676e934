"""One side of an inspected connection: a socket that never blocks, and its HTTP state."""

from __future__ import annotations

import socket
import ssl
from contextlib import suppress

import h11

MAX_HEAD_BYTES = 128 * 1024
MAX_READ_BYTES = 512 * 1024

_WOULD_BLOCK = (BlockingIOError, ssl.SSLWantReadError, ssl.SSLWantWriteError)


class Peer:
    def __init__(self, connection: socket.socket, role: type[h11.CLIENT | h11.SERVER]) -> None:
        self.socket = connection
        self.http = h11.Connection(role, max_incomplete_event_size=MAX_HEAD_BYTES)
        self.unsent = bytearray()
        self.has_ended = False
        self._error: OSError | None = None

    @property
    def is_tls(self) -> bool:
        return isinstance(self.socket, ssl.SSLSocket)

    def read(self) -> None:
        """Hand all that has arrived to h11, up to a limit."""
        if self._error:
            raise self._error
        pieces, size = [], 0
        try:
            while size < MAX_READ_BYTES and not self.has_ended:
                # TLS gives a whole record each time, so none of it waits where `select` is blind.
                piece = self.socket.recv(16384 if self.is_tls else MAX_READ_BYTES)
                pieces.append(piece)
                size += len(piece)
                self.has_ended = not piece
        except _WOULD_BLOCK:
            pass
        except OSError as error:
            if not size:
                raise
            self._error = error  # What came just before a reset is passed on first.
        if size:
            self.http.receive_data(b"".join(pieces))
        if self.has_ended:
            self.http.receive_data(b"")

    def queue(self, event: h11.Event) -> None:
        for piece in self.http.send_with_data_passthrough(event) or ():
            self.unsent += piece

    def write(self) -> None:
        """Send as much of what is queued as the socket takes."""
        with suppress(*_WOULD_BLOCK):
            while self.unsent:
                del self.unsent[: self.socket.send(self.unsent)]
