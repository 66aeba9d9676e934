"""Making a tool cell look to ordinary code as a project's virtual environment does."""

from __future__ import annotations

import builtins
import functools
import io
import os
import re
import site
import sys
import threading
import time
import weakref
from collections.abc import Collection
from contextlib import suppress
from typing import IO, TYPE_CHECKING, Any

if TYPE_CHECKING:
    from toolpen_runtime.cell.frames import Message

MAX_COPIED_BYTES = 16 << 20

_NO_SPACE = re.compile(b"No space left on device|disk is full")


class Workspace:
    def __init__(self, setup: Message) -> None:
        self.pack: str = setup.get("pack", "/opt/toolpen/pack")
        self.mounts: dict[str, bool] = setup["mounts"]
        """Whether each is writable, by its path."""
        self.scratch = os.environ["TMPDIR"]
        self._copy_allowance = min(MAX_COPIED_BYTES, self._scratch_bytes()[1] // 8)
        self._folder = ""
        self._open_files: set[weakref.ref[IO[Any]]] = set()
        self._flushing = threading.Lock()

        site.setquit()
        if setup["certificates"]:
            from toolpen_runtime.cell.network_trust import trust

            trust(setup["certificates"])
        os.environ.update(setup["environment"])
        time.tzset()
        self._top_names: list[str] = []
        self._mirror(self.pack, skipped=())
        if "image_parts" in setup:  # Data that is not under a project's `src` lies beside the pack.
            self._mirror(os.path.dirname(self.pack), skipped=setup["image_parts"])
        if any(self.mounts.values()):
            self._track_open_files()

    def closed_mounts(self) -> list[str]:
        return [path for path, writable in self.mounts.items() if not _is_open(path, writable)]

    def enter(self, folder: str) -> None:
        """Work in a folder of the pack, where the names of its root are found too."""
        if folder == self._folder:
            return
        self._folder, target = folder, os.path.join(self.scratch, folder)
        with suppress(OSError):  # A tool may have removed it.
            for name in set(self._top_names) - set(os.listdir(target)):
                os.symlink(os.path.join(self.scratch, name), os.path.join(target, name))
            os.chdir(target)

    def flush(self) -> None:
        """Write out what the tools' open files hold, since the cell may have to be killed."""
        if not self._open_files:
            return
        with self._flushing:  # Two at once could swap the order of a file's pieces.
            for stream in filter(None, [reference() for reference in list(self._open_files)]):
                with suppress(OSError, ValueError, RuntimeError):
                    stream.flush()

    def is_scratch_spent(self, reply: bytes, *, failed: bool) -> bool:
        """Tell whether leftover files spoiled a call, and so would spoil the next ones too."""
        tells_of_no_space = _NO_SPACE.search(reply, 0, len(reply) if failed else 10_000)
        if not (failed or tells_of_no_space):
            return False
        free, size = self._scratch_bytes()
        return free < size / 2 if tells_of_no_space else free == 0

    def _scratch_bytes(self) -> tuple[int, int]:
        status = os.statvfs(self.scratch)
        has_no_inode = status.f_files and not status.f_favail
        free = 0 if has_no_inode else status.f_bavail * status.f_frsize
        return free, status.f_blocks * status.f_frsize

    def _mirror(self, top: str, skipped: Collection[str]) -> None:
        """Show the pack's files in the working directory, so that relative paths find them.

        Data files are copied while the allowance lasts, so that a tool may change them. The rest
        are links.
        """
        for source, folders, names in os.walk(top):
            folders[:] = [one for one in folders if not one.endswith(("__pycache__", ".dist-info"))]
            if source == top:
                folders[:] = [one for one in folders if one not in skipped]
                names[:] = [one for one in names if one not in skipped]
                self._top_names += [*folders, *names]
            target = os.path.join(self.scratch, os.path.relpath(source, top))
            with suppress(OSError):  # A file has the folder's name.
                if not self._is_mounted(target):
                    os.makedirs(target, exist_ok=True)
                    for name in sorted(set(names) - set(os.listdir(target))):
                        self._show(os.path.join(source, name), os.path.join(target, name))

    def _is_mounted(self, path: str) -> bool:
        return any(f"{os.path.normpath(path)}/".startswith(f"{mount}/") for mount in self.mounts)

    def _show(self, source: str, target: str) -> None:
        size = os.path.getsize(source)
        if source.endswith(".py") or size > self._copy_allowance:
            os.symlink(source, target)
            return
        self._copy_allowance -= max(size, 4096)
        with open(source, "rb") as original, open(target, "wb") as copy:
            copy.write(original.read())
        os.chmod(target, os.stat(source).st_mode | 0o200)

    def _track_open_files(self) -> None:
        plain_open, open_files = open, self._open_files

        @staticmethod  # type: ignore[misc]  # Like the built-in, it must not bind as a method.
        @functools.wraps(plain_open)
        def tracking_open(*args: Any, **kwargs: Any) -> Any:
            stream = plain_open(*args, **kwargs)
            if stream.writable() and stream.seekable():
                open_files.add(weakref.ref(stream, open_files.discard))
            return stream

        builtins.open = io.open = tracking_open


def working_folder(entry: Message) -> str:
    """Return where in the pack a tool's author would run it: a loose script in its own folder."""
    package: str = entry["target"].partition(":")[0].rpartition(".")[0]
    return package.replace(".", "/") if package in entry.get("import_paths", ()) else ""


def flush_stdout() -> None:
    if not getattr(sys.stdout, "closed", True):  # A tool may have closed or replaced it.
        sys.stdout.flush()


def _is_open(path: str, writable: bool) -> bool:
    needed = os.R_OK
    if writable:
        needed |= os.W_OK
    if os.path.isdir(path):
        needed |= os.X_OK
    return os.access(path, needed)
