"""Running one Python module on a copy of a project, as when reading its tools or testing it.

`perform` is the same in a cell and, where the user has chosen no sandbox, on the host.
"""

import base64
import contextlib
import os
import signal
import subprocess
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from toolpen_runtime.cell import frames

if TYPE_CHECKING:
    from toolpen_runtime.cell.frames import Message
    from toolpen_runtime.cell.link import Link

RESULT_FILE = "result"
MAX_RESULT_BYTES = 32 << 20
MAX_OUTPUT_BYTES = 4000

_SECONDS_TO_STOP = 3
# Naming a folder in PYTHONPATH does not run its .pth files.
_START = """
import os, runpy, site, sys
site.setquit()
for folder in os.environ["PYTHONPATH"].split(os.pathsep):
    site.addsitedir(folder)
runpy.run_module(sys.argv.pop(1), run_name="__main__", alter_sys=True)
"""


def serve(link: "Link", job: "Message") -> None:
    """Receive the project's files, run the job, and send its outcome."""
    folder = Path(os.environ["TMPDIR"], "job")
    for name, size in job["files"].items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        with open(folder / name, "wb") as file:
            while file.tell() < size:
                file.write(link.receive()[1])
    outcome = perform(job, folder, dict(os.environ))
    link.send(frames.MESSAGE, frames.dump(outcome))
    link.receive()  # The host ends the cell.


def perform(job: "Message", folder: Path, environment: dict[str, str]) -> "Message":
    """Run the job's module, and return its exit code, the end of its output and its result file."""
    path = os.pathsep.join(str(folder / part) for part in job["path"])
    options = "-PB" if job["site_packages"] else "-SPB"
    with open(folder / "output", "w+b") as output:
        process = subprocess.Popen(
            [sys.executable, options, "-Xutf8", "-c", _START, *job["command"]],
            cwd=folder / job["directory"],
            env={**environment, **job["environment"], "PYTHONPATH": path},
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
            # A process that was started in the background inherits an ignored SIGINT.
            preexec_fn=_restore_sigint if os.name == "posix" else None,
        )
        exit_code = _wait(process, job["timeout"])
        output.seek(max(0, output.seek(0, os.SEEK_END) - MAX_OUTPUT_BYTES))
        printed = output.read(MAX_OUTPUT_BYTES).decode(errors="replace").strip()
    result = b""
    with contextlib.suppress(FileNotFoundError), open(folder / RESULT_FILE, "rb") as file:
        result = file.read(MAX_RESULT_BYTES)
    return {
        "exit_code": exit_code,
        "output": printed,
        "result": base64.b64encode(result).decode(),
        "folder": str(folder / job["directory"]),
    }


def _restore_sigint() -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def _wait(process: "subprocess.Popen[bytes]", timeout: float) -> int | None:
    """Return the exit code, or None past the deadline. The process and its children end."""
    try:
        return process.wait(timeout)
    except subprocess.TimeoutExpired:
        with contextlib.suppress(ValueError, subprocess.TimeoutExpired):
            process.send_signal(signal.SIGINT)  # The traceback shows where it hung.
            process.wait(_SECONDS_TO_STOP)
        return None
    finally:
        if os.name == "posix":
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
        process.kill()
        process.wait()
