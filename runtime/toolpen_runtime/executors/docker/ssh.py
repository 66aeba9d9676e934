"""Reaching an engine through the system's `ssh`, with the user's keys, agent and settings."""

from __future__ import annotations

import shutil
import socket
import subprocess
import threading
from typing import Any
from urllib.parse import quote, unquote, urlsplit

from requests import PreparedRequest, Response
from requests.adapters import HTTPAdapter
from requests.exceptions import ConnectionError as RequestFailed
from urllib3 import HTTPConnectionPool
from urllib3.connection import HTTPConnection

from toolpen_sdk.errors import ExecutorError
from toolpen_sdk.text import printable


def ssh_command(address: str) -> list[str]:
    """Return the command whose stdin and stdout are a connection to the engine at an address."""
    try:
        parts = urlsplit(address)
        host, port = parts.hostname, parts.port
    except ValueError:
        host = None
    if not host or parts.password or parts.query or parts.fragment:
        raise ExecutorError(
            "A Docker address over ssh must read ssh://[USER@]HOST[:PORT][/SOCKET], "
            "with no password."
        )
    program = shutil.which("ssh")
    if program is None:
        raise ExecutorError(
            f"The Docker engine at {address} needs the `ssh` command. Install an OpenSSH client."
        )
    command = [program, "-T", "-o", "ConnectTimeout=30", "-o", "ServerAliveInterval=30"]
    command += ["-l", unquote(parts.username)] if parts.username else []
    command += ["-p", str(port)] if port else []
    # The far side's shell reads this, and finds nothing special in a path quoted as in a URL.
    engine = f"--host unix://{quote(parts.path)} " if parts.path.strip("/") else ""
    return [*command, "--", host, f"docker {engine}system dial-stdio"]


class SshAdapter(HTTPAdapter):
    """Each HTTP connection is a socket pair, with an `ssh` process at its far end."""

    def __init__(self, command: list[str]) -> None:
        super().__init__()
        self._command = command
        self._stderr = ""
        self._has_failed = threading.Event()
        dial = self._dial

        class Connection(HTTPConnection):
            def connect(self) -> None:
                self.sock = dial()

        self._pool = HTTPConnectionPool("docker", maxsize=4)
        self._pool.ConnectionCls = Connection

    def get_connection_with_tls_context(self, *_: Any, **__: Any) -> HTTPConnectionPool:
        return self._pool

    def send(self, request: PreparedRequest, *arguments: Any, **options: Any) -> Response:
        self._has_failed.clear()
        try:
            return super().send(request, *arguments, **options)
        except RequestFailed:
            if self._has_failed.wait(2):
                raise RequestFailed(f"ssh: {self._stderr}") from None
            raise

    def close(self) -> None:
        self._pool.close()

    def _dial(self) -> socket.socket:
        ours, theirs = socket.socketpair()
        with theirs:
            # In a session of its own, so that Ctrl-C stops the step and not the connection.
            process = subprocess.Popen(
                self._command,
                stdin=theirs.fileno(),
                stdout=theirs.fileno(),
                stderr=subprocess.PIPE,
                start_new_session=True,
            )
        threading.Thread(
            target=self._read_stderr, args=(process,), name="toolpen-ssh", daemon=True
        ).start()
        return ours

    def _read_stderr(self, process: subprocess.Popen[bytes]) -> None:
        stderr = process.communicate()[1][-1000:].decode(errors="replace")
        if process.returncode:
            self._stderr = (
                printable(" ".join(stderr.split())) or f"it exited with code {process.returncode}"
            )
            self._has_failed.set()
