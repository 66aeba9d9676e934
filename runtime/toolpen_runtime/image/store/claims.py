"""Which entries of the cache are in use. A process claims what it touches, until it ends."""

from __future__ import annotations

import errno
import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from toolpen_sdk.storage import cache_folder

if sys.platform == "win32":
    import msvcrt
else:
    import fcntl

_claimed: set[Path] = set()
# For each cache, this process's list of claims. It stays open and locked, as a sign of life.
_lists: dict[Path, IO[bytes]] = {}


def claim(entry: Path) -> None:
    """Keep an entry, which need not exist yet, from being pruned, and note that it was used."""
    if entry in _claimed:
        return
    root = entry.parent.parent
    # Nobody can prune a cache that cannot be written to.
    with suppress(OSError), claims_frozen():
        if root not in _lists:
            live_claims()  # This clears away the lists of ended processes.
            _lists[root] = _start_list()
        _lists[root].write(f"{entry.parent.name}/{entry.name}\n".encode())
        # The time of writing must stay: it is how a change to a blob is noticed.
        os.utime(entry, ns=(time.time_ns(), entry.stat().st_mtime_ns))
    _claimed.add(entry)


@contextmanager
def claims_frozen() -> Iterator[None]:
    """Hold back all new claims."""
    with locked(cache_folder() / "claims.lock"):
        yield


def live_claims() -> set[str]:
    """Return the entries that running processes use, each as `section/name`."""
    names: set[str] = set()
    for path in cache_folder("claims").iterdir():
        if not _remove_if_abandoned(path):
            names.update(path.read_text(encoding="utf-8").splitlines())
    return names


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Hold a lock that the system releases when this process ends, however it ends."""
    with open(path, "ab") as file:
        if sys.platform == "win32":
            while not _try_windows_lock(file):
                pass
            yield
        else:
            fcntl.flock(file, fcntl.LOCK_EX)
            try:
                yield
            finally:
                fcntl.flock(file, fcntl.LOCK_UN)  # A forked child may have the file open too.


def _start_list() -> IO[bytes]:
    path = cache_folder("claims") / f"{os.getpid()}-{os.urandom(6).hex()}"
    descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o644)
    if sys.platform != "win32":
        fcntl.flock(descriptor, fcntl.LOCK_EX)
    return open(descriptor, "ab", buffering=0, closefd=False)


def _remove_if_abandoned(path: Path) -> bool:
    try:
        if sys.platform != "win32":
            with open(path, "rb") as file:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        path.unlink()  # Windows refuses this while the owner has the file open.
    except (BlockingIOError, PermissionError):
        return False
    return True


def _try_windows_lock(file: IO[bytes]) -> bool:
    if sys.platform == "win32":
        try:
            msvcrt.locking(file.fileno(), msvcrt.LK_LOCK, 1)
        except OSError as error:
            if error.errno != errno.EDEADLOCK:  # That only says that ten seconds have passed.
                raise
            return False
    return True
