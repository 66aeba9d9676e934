"""A cell that is a child process of the host."""

from __future__ import annotations

import os
import signal
import socket
import subprocess
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress

MAX_STDERR = 2000
_SMALL_READ, _LARGE_READ = 1 << 16, 1 << 20


class ChildProcess:
    """Runs `argv` in a session of its own, so that Ctrl-C at the terminal reaches only the host.

    `cleanup` is called once, after the process has ended or has failed to start.
    """

    def __init__(
        self,
        argv: Sequence[str],
        *,
        env: Mapping[str, str],
        cwd: str | None = None,
        pass_fds: Sequence[int] = (),
        cleanup: Callable[[], object] = lambda: None,
    ) -> None:
        self._cleanup = cleanup
        self._lock = threading.Lock()
        self._killed = False
        # Unlike a pipe, a socket can be shut down under a thread that is blocked on it.
        self._socket, theirs = socket.socketpair()
        try:
            with theirs:
                for end in (self._socket, theirs):
                    end.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _LARGE_READ)
                self._process = subprocess.Popen(
                    argv,
                    stdin=theirs.fileno(),
                    stdout=theirs.fileno(),
                    stderr=subprocess.PIPE,
                    bufsize=0,
                    env=env,
                    cwd=cwd,
                    pass_fds=pass_fds,
                    start_new_session=True,
                )
        except BaseException:
            self._socket.close()
            cleanup()
            raise
        self._socket.settimeout(None)
        self._read_size = _SMALL_READ

    @property
    def pid(self) -> int:
        return self._process.pid

    def read(self) -> bytes:
        # A large buffer is slow to allocate, so it is used only while much data comes.
        data = self._socket.recv(self._read_size)
        self._read_size = _LARGE_READ if len(data) >= _SMALL_READ else _SMALL_READ
        return data

    def write(self, data: bytes) -> None:
        self._socket.sendall(data)

    def kill(self) -> None:
        with self._lock:
            if self._killed:
                return
            self._killed = True
            with suppress(OSError):
                self._socket.shutdown(socket.SHUT_RDWR)
            self._stop()
            self._process.wait()
            self._socket.close()
            assert self._process.stderr
            self._process.stderr.close()
            self._cleanup()

    def _stop(self) -> None:
        # The process has not been waited for yet, so its number cannot have gone to another.
        with suppress(OSError):
            os.killpg(self.pid, signal.SIGKILL)

    def exit_reason(self) -> str:
        with self._lock:
            if self._killed:
                return ""
            assert self._process.stderr
            os.set_blocking(self._process.stderr.fileno(), False)
            stderr = self._process.stderr.read(1 << 16) or b""
        return stderr[-MAX_STDERR:].decode(errors="replace").strip()
