"""Doing a piece of work once: results that are kept until a file that they were made from changes."""

from __future__ import annotations

import errno
import hashlib
import json
import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import Any

from toolpen_sdk import __version__
from toolpen_sdk.errors import PackError
from toolpen_sdk.storage import cache_folder, write_atomically

Record = dict[str, Any]

FULL_DISK = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)

# Raise this when the same inputs should give other layers than before.
_RECIPE = 6
_ABANDONED_AFTER_SECONDS = 24 * 3600
# The time given to every folder that is kept. Adding or deleting a file replaces it.
_UNTOUCHED = 315532800
_watched: ContextVar[dict[str, list[int]] | None] = ContextVar("watched", default=None)


def cache_section(*parts: str) -> Path:
    """Give a folder of the cache, or say what to do if it cannot be made."""
    try:
        return cache_folder(*parts)
    except OSError as error:
        raise _unwritable(error, error.filename) from None


def fingerprint(*key: object) -> str:
    """Name a piece of work after what it is made from."""
    return hashlib.sha256(
        repr((_RECIPE, __version__, key)).encode(errors="backslashreplace")
    ).hexdigest()[:40]


def watch(path: str | os.PathLike[str]) -> None:
    """Note that the result being made is out of date once this file or folder changes, comes or goes."""
    if (watched := _watched.get()) is not None:
        watched.setdefault(os.fspath(path), _stamp(path))


def remember(kind: str, key: object, make: Callable[[], Record]) -> Record:
    """Give the record that `make` gives, from the cache if nothing that it watched has changed.

    Of several threads or processes that want the same record, one makes it while the others wait.
    """
    name = f"{kind}-{fingerprint(key)}"
    path = cache_section("records") / f"{name}.json"
    if (kept := _fresh(path)) is None:
        with _locked(name):
            if (kept := _fresh(path)) is None:
                watched: dict[str, list[int]] = {}
                token = _watched.set(watched)
                try:
                    text = json.dumps({"record": make(), "watched": watched})
                finally:
                    _watched.reset(token)
                _keep(path, text)
                kept = json.loads(text)
    if (outer := _watched.get()) is not None:
        outer.update(kept["watched"])
    record: Record = kept["record"]
    return record


def remember_folder(kind: str, key: object, fill: Callable[[Path], None]) -> Path:
    """Give a folder of the cache that `fill` has filled. It appears whole or not at all.

    One that has lost a file since, as to a cleaner of old files or a deletion that was cut short, is filled again.
    """
    folder = cache_section(kind) / fingerprint(kind, key)
    inventory = folder.with_suffix(".json")
    if not _is_complete(folder, inventory):
        with _locked(f"{kind}-{folder.name}"):
            if not _is_complete(folder, inventory):
                with draft() as unfinished, draft() as damaged:
                    unfinished.mkdir()
                    unfinished.chmod(0o755)
                    fill(unfinished)
                    _keep(inventory, json.dumps(dict(_take_stock(unfinished))))
                    if os.path.lexists(folder):
                        folder.rename(damaged)
                    unfinished.rename(folder)
    return folder


@contextmanager
def draft() -> Iterator[Path]:
    """Give an unused path on the cache's file system. Whatever is still there after the block is removed."""
    drafts = cache_section("drafts")
    for abandoned in drafts.iterdir():
        # Only a killed process leaves a draft behind. Its mtime is no guide, as a finished folder's is set far back.
        with suppress(OSError):
            if abandoned.lstat().st_ctime < time.time() - _ABANDONED_AFTER_SECONDS:
                remove(abandoned)
    path = drafts / os.urandom(8).hex()
    try:
        yield path
    except OSError as error:
        if error.errno in FULL_DISK or (
            error.errno in (errno.EACCES, errno.EROFS) and error.filename == str(path)
        ):
            raise _unwritable(error, drafts.parent) from None
        raise
    finally:
        remove(path)


def remove(path: str | os.PathLike[str]) -> None:
    """Remove a file, link or folder if it is there. A link is never followed."""
    if os.path.isdir(path) and not os.path.islink(path):
        import shutil

        shutil.rmtree(path)
    elif os.path.lexists(path):
        os.unlink(path)


def _unwritable(error: OSError, place: Path | str) -> PackError:
    if error.errno in FULL_DISK:
        advice = "Free some space, or set TOOLPEN_CACHE_DIR to a folder on another disk."
    else:
        advice = "Set TOOLPEN_CACHE_DIR to a folder that only this user can write to."
    return PackError(f"cannot write to toolpen's cache in {place}: {error.strerror}. {advice}")


def _keep(path: Path, text: str) -> None:
    try:
        write_atomically(path, text)
    except OSError as error:
        raise _unwritable(error, path.parent) from None


def _take_stock(root: Path) -> Iterator[tuple[str, list[str]]]:
    """Give each folder with the names in it, and mark it as untouched."""
    for folder, folders, files in os.walk(root):
        os.utime(folder, (_UNTOUCHED, _UNTOUCHED))
        yield os.path.relpath(folder, root), folders + files


def _is_complete(root: Path, inventory: Path) -> bool:
    """Tell whether a folder still has all that it was filled with. Python may well have added bytecode."""
    try:
        listed = {
            f"{root}/{folder}": names
            for folder, names in json.loads(inventory.read_bytes()).items()
        }
        touched = [folder for folder in listed if os.stat(folder).st_mtime != _UNTOUCHED]
        return bool(listed) and all(
            set(listed[folder]) <= set(os.listdir(folder)) for folder in touched
        )
    except (OSError, ValueError, TypeError, AttributeError):
        return False


def _stamp(path: str | os.PathLike[str]) -> list[int]:
    try:
        status = os.stat(path)
    except OSError:
        return []
    return [status.st_mtime_ns, status.st_size, status.st_ino]


def _fresh(path: Path) -> Record | None:
    try:
        kept: Record = json.loads(path.read_bytes())
        return (
            kept
            if "record" in kept and all(_stamp(p) == stamp for p, stamp in kept["watched"].items())
            else None
        )
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        return None


@contextmanager
def _locked(name: str) -> Iterator[None]:
    """Hold a lock that the system lets go of when this process ends, however it ends."""
    locks = cache_section("locks")
    try:
        file = open(locks / name, "ab")  # noqa: SIM115
    except OSError as error:
        raise _unwritable(error, locks.parent) from None
    with file:
        if sys.platform == "win32":
            import msvcrt

            while True:
                try:
                    msvcrt.locking(file.fileno(), msvcrt.LK_LOCK, 1)
                    break
                except OSError as error:
                    if (
                        error.errno != errno.EDEADLOCK
                    ):  # Which only says that ten seconds have passed.
                        raise
        else:
            import fcntl

            fcntl.flock(file, fcntl.LOCK_EX)
        yield
