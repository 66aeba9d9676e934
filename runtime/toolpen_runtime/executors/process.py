"""A cell that is a child process of the host."""

from __future__ import annotations

import os
import signal
import socket
import subprocess
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress

_STDERR_KEPT = 2000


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

    @property
    def pid(self) -> int:
        return self._process.pid

    def read(self) -> bytes:
        return self._socket.recv(1 << 16)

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
            said = self._process.stderr.read(1 << 16) or b""
        return said[-_STDERR_KEPT:].decode(errors="replace").strip()
