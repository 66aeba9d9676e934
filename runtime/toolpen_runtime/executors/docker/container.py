"""A running container as a cell's process."""

from __future__ import annotations

import threading
from contextlib import suppress

from docker.errors import DockerException, NotFound

from toolpen_runtime.executors.docker.engine import Engine
from toolpen_runtime.executors.docker.streams import Stream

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
        while True:
            output = self._take_output()
            if output:
                return output
            data = self._stream.recv(1 << 16)
            if not data:
                return b""
            self._buffer += data

    def _take_output(self) -> bytes:
        """Split the whole pieces off the buffer. Each begins with its source and its size."""
        buffer = self._buffer
        output: list[bytearray] = []
        while True:
            end = _HEADER_SIZE + int.from_bytes(buffer[4:_HEADER_SIZE])
            if len(buffer) < end:
                return b"".join(output)
            if buffer[0] == _STDOUT:
                output.append(buffer[_HEADER_SIZE:end])
            else:
                self._stderr = (self._stderr + buffer[_HEADER_SIZE:end])[-_STDERR_KEPT:]
            del buffer[:end]

    def write(self, data: bytes) -> None:
        self._stream.sendall(data)

    def kill(self) -> None:
        with self._lock:
            if not self._killed:
                self._killed = True
                self._stream.interrupt()
                remove(self._engine, self.id)
                self._stream.close()

    def exit_reason(self) -> str:
        stderr = self._stderr.decode(errors="replace").strip()
        if stderr:
            return stderr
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
    """Remove a container, and wait until it is gone. Failing that, it ends with its stream."""
    with suppress(DockerException, OSError):
        try:
            engine.api.remove_container(identifier, force=True, v=True)
        except NotFound:
            pass
        except DockerException:  # The engine has begun to remove it by itself.
            engine.api.wait(identifier, timeout=30, condition="removed")
