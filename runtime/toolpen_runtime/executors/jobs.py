"""Running a project's own code once, to the end: in a cell, or else in a clean child process."""

from __future__ import annotations

import base64
import contextlib
import os
import tempfile
import threading
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from toolpen_runtime.cell import frames
from toolpen_runtime.cell.job import RESULT_FILE, perform
from toolpen_runtime.executors.choice import START_PATIENCE, Executor
from toolpen_runtime.executors.mounts import MountsRefusedError
from toolpen_runtime.executors.protocol import MEBIBYTE, CellPlan, CellProcess, Mount
from toolpen_runtime.image.store import layout
from toolpen_runtime.image.store.model import Image
from toolpen_sdk.errors import ExecutorError
from toolpen_sdk.records import Record
from toolpen_sdk.text import printable

RESULT = f"../../{RESULT_FILE}"
"""The file to which a job writes what it has to report, as seen from the project's folder."""

_MIN_MEMORY = 2048 * MEBIBYTE
_MIN_PROCESSES = 512
# What Python itself may need in order to start.
_HOST_VARIABLES = ("SYSTEMROOT", "LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH")


@dataclass(frozen=True)
class Job:
    """`python -m COMMAND...`, run in a private, writable copy of a project."""

    command: Sequence[str]
    project: str
    """The name of the project's folder."""
    files: Mapping[str, Path | bytes]
    """The project's files, by their paths within it."""
    metadata: Mapping[str, bytes]
    """The project's .dist-info folder, which is put on the import path."""
    environment: Mapping[str, str]
    timeout: float
    folders: Collection[str] = ()
    """The paths at which a cell gets an empty folder, in place of what a loader would mount."""


@dataclass(frozen=True)
class Outcome:
    exit_code: int | None
    """None if the job missed its deadline."""
    output: str
    result: bytes
    folder: str
    """Where the project's copy was."""


def run_in_cell(job: Job, executor: Executor, image: Image, path: Sequence[str]) -> Outcome:
    """Run a job in a cell with no network, no file of the host, and only the job's variables."""
    files = _files(job)
    sizes = {name: _size(content) for name, content in files.items()}
    total = sum(sizes.values())
    limits = replace(
        executor.limits,
        memory=max(executor.limits.memory, _MIN_MEMORY) + total,
        scratch=executor.limits.scratch + total,
        processes=max(executor.limits.processes, _MIN_PROCESSES),
    )
    request = {**_request(job, path, site_packages=False), "files": sizes}
    setup = {"protocol": frames.PROTOCOL, "path": [layout.LIB], "job": request}

    with empty_folders(job.folders) as folders:
        mounts = tuple(Mount(source, target, writable=True) for target, source in folders.items())
        try:
            process = executor.launcher.start(CellPlan("tool", image, limits, mounts))
        except MountsRefusedError:  # Such an executor can still run the pack's other tools.
            process = executor.launcher.start(CellPlan("tool", image, limits))
        # The cell keeps the job's deadline. This one is for a cell that does not.
        deadline = threading.Timer(job.timeout + START_PATIENCE, process.kill)
        deadline.start()
        try:
            _send(process, setup, files.values())
            return _outcome(_read_reply(process, executor.name))
        finally:
            deadline.cancel()
            process.kill()


@contextlib.contextmanager
def empty_folders(targets: Collection[str]) -> Iterator[dict[str, Path]]:
    """Yield a temporary folder for each path in a cell, for code that uses a mount as it starts."""
    with tempfile.TemporaryDirectory(prefix="toolpen-", ignore_cleanup_errors=True) as scratch:
        folders = {
            target: Path(scratch).resolve() / target.lstrip("/") for target in sorted(targets)
        }
        for folder in folders.values():
            folder.mkdir(parents=True, exist_ok=True)
            folder.chmod(0o777)  # The cell may be another user. `scratch` keeps everyone else out.
        yield folders


def run_on_host(job: Job, path: Sequence[Path], *, site_packages: bool) -> Outcome:
    """Run a job in a child process with a clean environment. This is no sandbox."""
    with tempfile.TemporaryDirectory(prefix="toolpen-", ignore_cleanup_errors=True) as scratch:
        folder = Path(scratch).resolve() / "job"
        for name, content in _files(job).items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            with open(folder / name, "wb") as file:
                file.writelines(_chunks(content))
        environment = {name: os.environ[name] for name in _HOST_VARIABLES if name in os.environ}
        environment["PATH"] = os.environ.get("PATH", os.defpath)
        environment |= dict.fromkeys(("HOME", "USERPROFILE", "TMPDIR"), str(folder.parent))
        request = _request(job, [str(part) for part in path], site_packages=site_packages)
        return _outcome(perform(request, folder, environment))


def _files(job: Job) -> dict[str, Path | bytes]:
    files = {f"project/{job.project}/{name}": content for name, content in job.files.items()}
    return files | {f"metadata/{name}": content for name, content in job.metadata.items()}


def _request(job: Job, path: Sequence[str], *, site_packages: bool) -> frames.Message:
    return {
        "command": list(job.command),
        "directory": f"project/{job.project}",
        "path": ["metadata", *path],
        "site_packages": site_packages,
        "environment": dict(job.environment),
        "timeout": job.timeout,
    }


def _size(content: Path | bytes) -> int:
    return len(content) if isinstance(content, bytes) else content.stat().st_size


def _chunks(content: Path | bytes) -> Iterator[bytes]:
    if isinstance(content, bytes):
        yield from (content[at : at + MEBIBYTE] for at in range(0, len(content), MEBIBYTE))
        return
    with open(content, "rb") as file:
        yield from iter(lambda: file.read(MEBIBYTE), b"")


def _send(process: CellProcess, setup: frames.Message, files: Iterable[Path | bytes]) -> None:
    with contextlib.suppress(OSError):  # Reading the reply tells why.
        process.write(frames.pack(frames.MESSAGE, frames.dump(setup)))
        for content in files:
            for chunk in _chunks(content):
                process.write(frames.pack(frames.MESSAGE, chunk))


def _read_reply(process: CellProcess, executor: str) -> frames.Message:
    reader = frames.FrameReader(frames.MESSAGE, frames.OUTPUT, frames.EXIT)
    printed = b""
    try:
        for data in iter(process.read, b""):
            for kind, body in reader.feed(data):
                if kind == frames.MESSAGE:
                    return frames.parse(body)
                printed = body[8:] if kind == frames.OUTPUT else printed
        reason = process.exit_reason() or printed[-500:].decode(errors="replace")
    except (OSError, frames.FrameError) as error:
        reason = str(error)
    raise ExecutorError(
        f"The `{executor}` sandbox ended before the pack's code had finished: "
        f"{printable(reason.strip()) or 'it gave no reason'}"
    )


def _outcome(reply: frames.Message) -> Outcome:
    record = Record(reply, "the sandbox's reply")
    try:
        result = base64.b64decode(record.get("result", str))
    except ValueError:
        raise record.error("`result` is not base64") from None
    output, folder = record.get("output", str), record.get("folder", str)
    return Outcome(record.optional("exit_code", int), output, result, folder)
