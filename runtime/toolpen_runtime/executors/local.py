"""The `local` executor: a plain child process with a clean environment. It is no sandbox."""

from __future__ import annotations

import os
import shutil
import sys
import tempfile
import warnings
from pathlib import Path

from toolpen_runtime.cell.strays import kill_strays
from toolpen_runtime.executors.process import ChildProcess
from toolpen_runtime.executors.protocol import CellPlan, cell_command
from toolpen_sdk.errors import ExecutorError

_OWN_MODULES = ("toolpen_runtime.", "contextlib")


class LocalLauncher:
    name = "local"
    isolated = False

    def __init__(self) -> None:
        if not hasattr(os, "fork"):
            raise ExecutorError(
                "The `local` executor needs Linux or macOS. Use `docker`, or work in WSL."
            )
        warnings.warn(
            "The `local` executor is no sandbox: code and tools run with all of your access to "
            "files and the network.",
            stacklevel=_first_outside_caller(),
        )

    def start(self, plan: CellPlan) -> ChildProcess:
        for mount in plan.mounts:
            if Path(mount.target).resolve() != mount.source:
                raise ExecutorError(
                    f"The `local` executor cannot mount {mount.source} at {mount.target}. "
                    "Use `sandbox` or `docker`."
                )
        scratch = tempfile.mkdtemp(prefix="toolpen-cell-")
        path = os.defpath
        if plan.role == "tool":  # A tool's programs are the host's, and `python` is its own.
            path = os.pathsep.join([os.path.dirname(sys.executable), *os.get_exec_path()])
        return _LocalProcess(
            [*cell_command(sys.executable, str(Path(__file__).parents[2]), plan.role), scratch],
            env={"PATH": path, "LANG": "C.UTF-8", "HOME": scratch, "TMPDIR": scratch},
            cwd=scratch,
            cleanup=lambda: shutil.rmtree(scratch, ignore_errors=True),
        )


class _LocalProcess(ChildProcess):
    def _stop(self) -> None:
        kill_strays(self.pid)  # No namespace ends those that have left the process group.
        super()._stop()


def _first_outside_caller() -> int:
    """Return the `stacklevel` that lays a warning at the user's own line."""
    level, frame = 1, sys._getframe(1)
    while frame.f_back and frame.f_globals.get("__name__", "").startswith(_OWN_MODULES):
        level, frame = level + 1, frame.f_back
    return level
