"""Starting cells in E2B's sandboxes, through the official SDK."""

from __future__ import annotations

import contextlib
import socket
import threading
from pathlib import Path
from typing import TYPE_CHECKING

from toolpen_runtime.executors.e2b import delivery
from toolpen_runtime.executors.mounts import refuse_mounts
from toolpen_runtime.executors.protocol import CellPlan, CellProcess
from toolpen_sdk.errors import ExecutorError, MissingExtraError
from toolpen_sdk.progress import waiting
from toolpen_sdk.text import shorten

if TYPE_CHECKING:
    from e2b import Sandbox

LEASE_SECONDS = 25
"""E2B kills a sandbox at its time-out. A short one, always renewed, ends those of a dead host."""

_PIECE = 512 * 1024
_STDERR_KEPT = 2000

# The SDK's errors share no base class, and its transport's come through too, so they go by name.
_ADVICE = {
    "AuthenticationException": "Set E2B_API_KEY, or the executor option `api_key`.",
    "RateLimitException": "A CellPool's `limit` keeps the sandboxes within your plan's number.",
    "ServiceBusyException": "The service has no room just now. Try again.",
    "NotEnoughSpaceException": "Name a `template` with a larger disk.",
}


class E2BLauncher:
    """Runs each cell in a sandbox of its own.

    Args:
        template: An E2B template with `python3` (3.9 or later) and `tar`. It sets the VM's size.
        api_key: By default the SDK reads E2B_API_KEY.
    """

    name = "e2b"
    isolated = True

    def __init__(self, *, template: str = "base", api_key: str | None = None) -> None:
        self._template, self._api_key = template, api_key

    def platform(self) -> str:
        return delivery.PLATFORM

    def start(self, plan: CellPlan) -> CellProcess:
        refuse_mounts(plan, "The `e2b` executor")
        try:
            from e2b import Sandbox
        except ImportError as error:
            raise MissingExtraError("The e2b executor", "e2b", "e2b") from error
        uploads = delivery.uploads(plan)
        try:
            cell = _SandboxCell(
                Sandbox.create(
                    self._template,
                    timeout=LEASE_SECONDS,
                    metadata={"managed-by": "toolpen", "role": plan.role},
                    allow_internet_access=False,
                    network={"allow_public_traffic": False},
                    lifecycle={"on_timeout": "kill"},
                    api_key=self._api_key,
                    # With E2B_DEBUG set, the SDK would run the commands on this machine.
                    debug=False,
                )
            )
        except Exception as error:
            raise _refusal(f"make a sandbox from the template `{self._template}`", error) from error
        try:
            with waiting("Uploading the image to E2B"):
                cell.begin(uploads)
        except BaseException as error:
            cell.kill()
            if isinstance(error, Exception):
                raise _refusal("start a cell in its sandbox", error) from error
            raise
        return cell


def _refusal(action: str, error: Exception) -> ExecutorError:
    advice = _ADVICE.get(type(error).__name__, "")
    return ExecutorError(f"E2B could not {action}: {_describe(error)}. {advice}".strip())


def _describe(error: Exception) -> str:
    return shorten(str(error).strip(" .") or type(error).__name__, 400)


class _SandboxCell:
    """The SDK's calls cannot be interrupted, so threads make them, behind a socket pair."""

    def __init__(self, sandbox: Sandbox) -> None:
        self._sandbox = sandbox
        self._near, self._far = socket.socketpair()
        for end in (self._near, self._far):
            end.settimeout(None)
        self._killing, self._killed = threading.Lock(), threading.Event()
        self._stderr = self._failure = ""
        threading.Thread(target=self._renew_lease, name="toolpen-e2b-lease", daemon=True).start()

    def begin(self, uploads: dict[str, bytes | Path]) -> None:
        for path, content in uploads.items():
            if isinstance(content, bytes):
                self._sandbox.files.write(path, content, user="root")
            else:
                with open(content, "rb") as file:
                    self._sandbox.files.write(path, file, user="root")
        # By default the SDK would end the command after a minute, and keep all its output.
        self._command = self._sandbox.commands.run(
            delivery.COMMAND,
            background=True,
            user="root",
            stdin=True,
            timeout=0,
            retain_output=False,
        )
        for pump in (self._pump_output, self._pump_input):
            threading.Thread(target=pump, name="toolpen-e2b", daemon=True).start()

    def read(self) -> bytes:
        return self._near.recv(1 << 16)

    def write(self, data: bytes) -> None:
        self._near.sendall(data)

    def kill(self) -> None:
        with self._killing:
            if self._killed.is_set():
                return
            self._killed.set()
            self._hang_up()
            self._near.close()
            self._far.close()
            with contextlib.suppress(Exception):  # The lease then runs out.
                self._sandbox.kill(request_timeout=10)

    def exit_reason(self) -> str:
        return self._stderr.strip() or self._failure

    def _pump_output(self) -> None:
        try:
            for stdout, stderr, _ in self._command:
                if stdout:
                    self._far.sendall(stdout.encode("latin-1"))
                if stderr:
                    self._stderr = (self._stderr + stderr)[-_STDERR_KEPT:]
        except Exception as error:
            self._failure = f"its sandbox was lost: {_describe(error)}"
        self._hang_up()

    def _pump_input(self) -> None:
        try:
            while data := self._far.recv(_PIECE):
                self._command.send_stdin(data)
        except Exception as error:
            self._failure = self._failure or f"its sandbox was lost: {_describe(error)}"
            # If the cell has merely ended, its last words are still on their way.
            self._killed.wait(2)
            self._hang_up()

    def _renew_lease(self) -> None:
        while not self._killed.wait(LEASE_SECONDS / 5):
            # There is time for more tries before the lease runs out.
            with contextlib.suppress(Exception):
                self._sandbox.set_timeout(LEASE_SECONDS, request_timeout=LEASE_SECONDS / 5)

    def _hang_up(self) -> None:
        with contextlib.suppress(OSError):
            self._far.shutdown(socket.SHUT_RDWR)
