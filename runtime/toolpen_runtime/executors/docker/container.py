"""A running container as a cell's process."""

from __future__ import annotations

import threading
from contextlib import suppress

from docker.errors import DockerException

from toolpen_runtime.executors.docker.engine import Engine, Stream

_STDOUT = 1
_HEADER_SIZE = 8
_STDERR_KEPT = 2000


class Container:
    def __init__(self, engine: Engine, identifier: str, stream: Stream) -> None:
        self.id = identifier
        self._engine, self._stream = engine, stream
        self._buffer = bytearray()
        self._stderr = b""
        self._lock = threading.Lock()
        self._killed = False

    def read(self) -> bytes:
        # The engine sends stdout and stderr in one stream, in pieces that each begin with their source and size.
        buffer, found = self._buffer, []
        while True:
            while len(buffer) >= (end := _HEADER_SIZE + int.from_bytes(buffer[4:_HEADER_SIZE])):
                if buffer[0] == _STDOUT:
                    found.append(buffer[_HEADER_SIZE:end])
                else:
                    self._stderr = (self._stderr + buffer[_HEADER_SIZE:end])[-_STDERR_KEPT:]
                del buffer[:end]
            if any(found) or not (data := self._stream.recv(1 << 16)):
                return b"".join(found)
            buffer += data

    def write(self, data: bytes) -> None:
        self._stream.sendall(data)

    def kill(self) -> None:
        with self._lock:
            if not self._killed:
                self._killed = True
                with suppress(OSError):
                    self._stream.close()
                remove(self._engine, self.id)

    def exit_reason(self) -> str:
        if said := self._stderr.decode(errors="replace").strip():
            return said
        try:
            state = self._engine.api.inspect_container(self.id)["State"]
        except DockerException:
            return "its container was stopped"
        except OSError:
            return "the Docker engine went away"
        if state.get("Running"):
            return "its connection to the Docker engine was lost"
        return "it ran out of memory" if state.get("OOMKilled") else "its container was stopped"


def remove(engine: Engine, identifier: str) -> None:
    """Remove a container, and wait until it is gone. An engine that cannot be reached ends it with its stream."""
    with suppress(DockerException, OSError):
        try:
            engine.api.remove_container(identifier, force=True, v=True)
        except DockerException as error:
            if (
                getattr(error, "status_code", None) != 404
            ):  # The engine has begun to remove it by itself.
                engine.api.wait(identifier, timeout=30, condition="removed")
