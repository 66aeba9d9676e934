"""Doing a piece of work once: results that are kept until a file that they came from changes."""

from __future__ import annotations

import errno
import hashlib
import json
import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any

from toolpen_runtime.image.store import folders
from toolpen_runtime.image.store.claims import claim, locked
from toolpen_sdk import __version__
from toolpen_sdk.errors import PackError
from toolpen_sdk.storage import cache_folder, write_atomically

Record = dict[str, Any]

FULL_DISK = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)

# Raise this when the same inputs should give other layers than before.
_RECIPE = 9
_ABANDONED_AFTER_SECONDS = 24 * 3600

_watched: ContextVar[dict[str, list[int]] | None] = ContextVar("watched", default=None)
_is_making: ContextVar[bool] = ContextVar("is_making", default=False)


def cache_section(*parts: str) -> Path:
    """Return a folder of the cache, or say what to do if it cannot be made."""
    try:
        return cache_folder(*parts)
    except OSError as error:
        raise _unwritable(error, error.filename) from None


def fingerprint(*key: object) -> str:
    """Return a name for a piece of work, from what it is made of."""
    text = repr((_RECIPE, __version__, key))
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:40]


def watch(path: str | os.PathLike[str]) -> None:
    """Note that the result being made is stale once this file or folder changes, comes or goes."""
    watched = _watched.get()
    if watched is not None:
        watched.setdefault(os.fspath(path), _stamp(path))


def remember(kind: str, key: object, make: Callable[[], Record]) -> Record:
    """Return what `make` returns, from the cache if nothing that it watched has changed.

    Of several threads or processes that want the same record, one makes it while the others wait.
    """
    name = f"{kind}-{fingerprint(key)}"
    path = cache_section("records") / f"{name}.json"
    claim(path)
    kept = _read_if_fresh(path)
    if kept is None:
        with _making(name):
            kept = _read_if_fresh(path) or _make_record(path, make)
    outer = _watched.get()
    if outer is not None:
        outer.update(kept["watched"])
    record: Record = kept["record"]
    return record


def remember_folder(kind: str, key: object, fill: Callable[[Path], None]) -> Path:
    """Return a folder of the cache that `fill` has filled. It appears whole or not at all.

    It is filled anew if any of its files has since been changed or lost.
    """
    folder = folder_path(kind, key)
    if not folders.is_intact(folder):
        with _making(f"{kind}-{folder.name}"):
            if not folders.is_intact(folder):
                _make_folder(folder, fill)
    return folder


def folder_path(kind: str, key: object) -> Path:
    """Claim the folder that `remember_folder` keeps for a key, and return its path."""
    folder = cache_section(kind) / fingerprint(kind, key)
    claim(folder)
    return folder


@contextmanager
def draft() -> Iterator[Path]:
    """Yield an unused path on the cache's file system, and then remove whatever is there."""
    drafts = cache_section("drafts")
    path = drafts / os.urandom(8).hex()
    try:
        yield path
    except OSError as error:
        is_refused = error.errno in (errno.EACCES, errno.EROFS) and error.filename == str(path)
        if is_refused or error.errno in FULL_DISK:
            raise _unwritable(error, drafts.parent) from None
        raise
    finally:
        folders.remove(path)


def _make_record(path: Path, make: Callable[[], Record]) -> Record:
    watched: dict[str, list[int]] = {}
    token = _watched.set(watched)
    try:
        text = json.dumps({"record": make(), "watched": watched})
    finally:
        _watched.reset(token)
    _write(path, text)
    kept: Record = json.loads(text)
    return kept


def _make_folder(folder: Path, fill: Callable[[Path], None]) -> None:
    with draft() as unfinished, draft() as damaged:
        unfinished.mkdir()
        unfinished.chmod(0o755)
        fill(unfinished)
        _write(folders.inventory_path(folder), folders.take_inventory(unfinished))
        if os.path.lexists(folder):
            folder.rename(damaged)
        unfinished.rename(folder)


@contextmanager
def _making(name: str) -> Iterator[None]:
    """Be the only one to make an entry. When the outermost one is done, prune the cache."""
    from toolpen_runtime.image.store import pruning

    limit, lock = pruning.size_limit(), cache_section("locks") / name
    claim(lock)
    with ExitStack() as stack:
        try:
            stack.enter_context(locked(lock))
        except OSError as error:
            raise _unwritable(error, lock.parent.parent) from None
        stack.callback(_is_making.reset, _is_making.set(True))
        yield
    if not _is_making.get():
        pruning.remove_abandoned_drafts(_ABANDONED_AFTER_SECONDS)
        pruning.prune(limit)


def _read_if_fresh(path: Path) -> Record | None:
    root = path.parent.parent
    inside = f"{root}{os.sep}"
    try:
        kept: Record = json.loads(path.read_bytes())
        for watched, stamp in kept["watched"].items():
            if watched.startswith(inside):
                claim(root.joinpath(*watched.removeprefix(inside).split(os.sep)[:2]))
            if _stamp(watched) != stamp:
                return None
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        return None
    return kept if "record" in kept else None


def _stamp(path: str | os.PathLike[str]) -> list[int]:
    try:
        status = os.stat(path)
    except OSError:
        return []
    return [status.st_mtime_ns, status.st_size, status.st_ino]


def _write(path: Path, text: str) -> None:
    try:
        write_atomically(path, text)
    except OSError as error:
        raise _unwritable(error, path.parent) from None


def _unwritable(error: OSError, place: Path | str) -> PackError:
    if error.errno in FULL_DISK:
        advice = "Run `toolpen cache clean`, or set TOOLPEN_CACHE_DIR to a folder on another disk."
    else:
        advice = "Set TOOLPEN_CACHE_DIR to a folder that only this user can write to."
    return PackError(f"cannot write to toolpen's cache in {place}: {error.strerror}. {advice}")
