"""The numbered channels of a pod's `attach` or `exec` connection."""

from __future__ import annotations

import contextlib
import json
from collections.abc import Iterator
from typing import Any

from toolpen_runtime.executors.connections import DuplexSocket

_STDIN, _STDOUT, _STDERR, _STATUS = b"\0", b"\1", b"\2", b"\3"
_PIECE = 256 * 1024
_KEPT = 2000


class Stream:
    """One thread may read while others write or close."""

    def __init__(self, websocket: Any) -> None:
        self._websocket = websocket
        self._socket = websocket.sock = DuplexSocket(websocket.sock)
        self._status = b""
        self.stderr = b""

    def read(self) -> bytes:
        """Wait for some stdout, and return `b""` at its end."""
        from websocket import ABNF

        with contextlib.suppress(OSError), _as_os_error():
            while True:
                opcode, message = self._websocket.recv_data()
                if opcode == ABNF.OPCODE_CLOSE:
                    break
                channel, data = message[:1], message[1:]
                if channel == _STDOUT and data:
                    return bytes(data)
                if channel == _STDERR:
                    self.stderr = (self.stderr + data)[-_KEPT:]
                elif channel == _STATUS:
                    self._status = (self._status + data)[:_KEPT]
        return b""

    def write(self, data: bytes) -> None:
        with _as_os_error():
            for start in range(0, len(data), _PIECE):
                self._websocket.send_binary(_STDIN + data[start : start + _PIECE])

    def keep_open(self) -> None:
        """Show traffic to the proxies on the way, which drop a quiet connection."""
        if not self._websocket.lock.locked():
            with _as_os_error():
                self._websocket.send_binary(_STDIN)

    def close(self) -> None:
        self._socket.close()

    @property
    def failure(self) -> str:
        """What the kubelet said of the command's end, unless that was a success."""
        try:
            return str(json.loads(self._status).get("message", ""))
        except ValueError:
            return "the connection to its pod was lost"


@contextlib.contextmanager
def _as_os_error() -> Iterator[None]:
    from websocket import WebSocketException

    try:
        yield
    except WebSocketException as error:
        raise ConnectionError(str(error)) from error
