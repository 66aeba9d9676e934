"""What executors do about mounts: refuse them on another machine, and cap their growth here."""

from __future__ import annotations

import os
import shutil
import stat
import threading
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from toolpen_runtime.executors.protocol import MEBIBYTE, CellPlan, CellProcess
from toolpen_sdk.errors import ExecutorError

POLL_SECONDS = 0.2

# Measuring a large folder is slow, so it may take only this share of the time.
_MEASURING_SHARE = 0.02
_BLOCK_BYTES = 4096


class MountsRefusedError(ExecutorError):
    """The executor runs its cells on another machine."""


def refuse_mounts(plan: CellPlan, executor: str) -> None:
    for mount in plan.mounts:
        raise MountsRefusedError(
            f"{executor} cannot enforce the `files` grant for {mount.target}: it runs tools on "
            f"another machine, so {mount.source} cannot be mounted. Put the files in the pack as "
            "`data`, or use the `sandbox` executor or a local Docker engine."
        )


def with_disk_cap(process: CellProcess, plan: CellPlan) -> CellProcess:
    """Return a cell that is killed once its writable mounts have grown by more than its limit."""
    sources = [mount.source for mount in plan.mounts if mount.writable]
    return _CappedCell(process, sources, plan.limits.disk) if sources else process


class _CappedCell:
    """A mounted folder of the host can have no quota of its own, so a thread watches it."""

    def __init__(self, process: CellProcess, sources: list[Path], limit: int) -> None:
        self._process, self._sources, self._limit = process, sources, limit
        self._killed = threading.Event()
        self._is_over_limit = False
        threading.Thread(target=self._watch, name="toolpen-disk", daemon=True).start()

    def read(self) -> bytes:
        return self._process.read()

    def write(self, data: bytes) -> None:
        self._process.write(data)

    def kill(self) -> None:
        self._killed.set()
        self._process.kill()

    def exit_reason(self) -> str:
        if self._is_over_limit:
            return (
                f"its writable mounts grew by more than {self._limit // MEBIBYTE} MiB, "
                "the limit that the executor option `disk` sets"
            )
        return self._process.exit_reason()

    def _watch(self) -> None:
        at_start = None
        while True:
            free, started = self._free_space(), time.monotonic()
            used = _disk_usage(self._sources)
            at_start = used if at_start is None else at_start
            room = self._limit - (used - at_start)
            if room < 0:
                self._is_over_limit = True
                self._process.kill()
                return
            due = started + (time.monotonic() - started) / _MEASURING_SHARE
            # Asking the disk for its free space costs nothing, and tells when to measure again.
            taken = 0
            while taken <= room and not (taken and time.monotonic() > due):
                if self._killed.wait(POLL_SECONDS):
                    return
                taken = free - self._free_space()

    def _free_space(self) -> int:
        free = 0
        for source in self._sources:
            with suppress(OSError):
                free += shutil.disk_usage(source).free
        return free


def _disk_usage(roots: Iterable[Path]) -> int:
    """Return the bytes that some files and folders take up. No link is followed."""
    sizes: dict[tuple[int, int], int] = {}
    paths = [os.path.realpath(root) for root in roots]
    while paths:
        path = paths.pop()
        with suppress(OSError):
            status = os.lstat(path)
            size = status.st_blocks * 512 if hasattr(status, "st_blocks") else status.st_size
            sizes[status.st_dev, status.st_ino] = max(size, _BLOCK_BYTES)
            if stat.S_ISDIR(status.st_mode):
                paths += (os.path.join(path, name) for name in os.listdir(path))
    return sum(sizes.values())
