"""Docker Desktop's named pipe, made to behave as a socket does."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from docker import APIClient
from requests import PreparedRequest, Response


class PipeClient(APIClient):
    def send(self, request: PreparedRequest, **options: Any) -> Response:
        with _as_os_error():
            return super().send(request, **options)


class PipeStream:
    """An attached container. Closing the pipe would wait for a blocked reader, and not wake it."""

    def __init__(self, pipe: Any, response: Response) -> None:
        self._pipe, self._response = pipe, response

    def recv(self, size: int) -> bytes:
        # The pipe's own `recv` waits on the handle, which the end of a write would signal too.
        buffer = bytearray(size)
        with _as_os_error():
            return bytes(buffer[: self._pipe.recv_into(buffer)])

    def sendall(self, data: bytes) -> None:
        with _as_os_error():
            self._pipe.sendall(data)

    def interrupt(self) -> None:
        """Do nothing: the engine ends the pipe when the container is removed."""

    def close(self) -> None:
        with suppress(OSError), _as_os_error():
            self._response.close()


@contextmanager
def _as_os_error() -> Iterator[None]:
    """pywin32's errors are no OSError, and a closed pipe raises RuntimeError."""
    try:
        yield
    except OSError:
        raise
    except Exception as error:
        if not hasattr(error, "winerror") and type(error) is not RuntimeError:
            raise
        raise ConnectionError(getattr(error, "strerror", str(error))) from None
