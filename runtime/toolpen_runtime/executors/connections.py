"""Sharing a TLS connection to an engine or a cluster between threads."""

from __future__ import annotations

import contextlib
import selectors
import socket
import ssl
import threading
from collections.abc import Callable
from typing import TypeVar

Result = TypeVar("Result")

# A writer can take in the record that a reader is waiting for, so no wait may be endless.
_POLL_SECONDS = 1.0
_Selector = getattr(selectors, "PollSelector", selectors.SelectSelector)


class DuplexSocket:
    """A TLS connection that one thread may read while another writes.

    OpenSSL lets only one thread into a connection, so calls take turns and wait outside it.
    """

    def __init__(self, connection: socket.socket) -> None:
        connection.setblocking(False)
        self._connection = connection
        self._turn = threading.Lock()

    def recv(self, size: int) -> bytes:
        return self._when_ready(lambda: self._connection.recv(size), selectors.EVENT_READ)

    def send(self, data: bytes | memoryview) -> int:
        return self._when_ready(lambda: self._connection.send(data), selectors.EVENT_WRITE)

    def sendall(self, data: bytes) -> None:
        rest = memoryview(data)
        while rest:
            rest = rest[self.send(rest[:65536]) :]

    def gettimeout(self) -> None:
        return None

    def shutdown(self, how: int) -> None:
        # Beneath TLS: an SSLSocket that is shut down would send the next bytes in the clear.
        with self._turn:
            socket.socket.shutdown(self._connection, how)

    def close(self) -> None:
        """Close the connection, waking every thread that waits on it."""
        with contextlib.suppress(OSError):
            self.shutdown(socket.SHUT_RDWR)
        with self._turn:
            self._connection.close()

    def _when_ready(self, attempt: Callable[[], Result], direction: int) -> Result:
        while True:
            with self._turn:
                descriptor = self._connection.fileno()
                try:
                    return attempt()
                except ssl.SSLWantReadError:
                    event = selectors.EVENT_READ
                except ssl.SSLWantWriteError:
                    event = selectors.EVENT_WRITE
                except BlockingIOError:
                    event = direction
            with _Selector() as selector:
                selector.register(descriptor, event)
                selector.select(_POLL_SECONDS)
