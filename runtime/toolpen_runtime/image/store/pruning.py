"""Keeping the cache under its size, by removing what was used longest ago and is not in use."""

from __future__ import annotations

import os
import re
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from toolpen_runtime.image.store.claims import claims_frozen, live_claims
from toolpen_runtime.image.store.folders import inventory_path, own_size, remove
from toolpen_runtime.image.store.sizes import parse_size
from toolpen_sdk.errors import PackError
from toolpen_sdk.storage import cache_folder

DEFAULT_LIMIT = "2g"

# Only these are ever pruned, since the cache may have been put in a folder that has other things.
SECTIONS = {
    "blobs": "image layers",
    "layers": "extracted layers",
    "roots": "unpacked images",
    "wheels": "installed wheels",
    "sources": "libraries built from source",
    "e2b": "uploads for E2B",
    "lint": "lint results",
    "records": "build records",
    "locks": "locks",
}
_ENTRY_NAME = re.compile(r"([\w-]+-)?[0-9a-f]{16,64}(\.json)?")
_BLOCK_BYTES = 4096


@dataclass(frozen=True)
class Entry:
    path: Path
    size: int
    used_at: float

    @property
    def name(self) -> str:
        """The name under which the entry is claimed."""
        return f"{self.path.parent.name}/{self.path.name}"


def size_limit() -> int:
    """Return the bytes that the cache keeps itself under."""
    text = os.environ.get("TOOLPEN_CACHE_SIZE") or DEFAULT_LIMIT
    limit = parse_size(text)
    if limit is None:
        raise PackError(f"TOOLPEN_CACHE_SIZE must be a size such as 500m or 10g, not {text!r}.")
    return limit


def list_entries(section: str) -> list[Entry]:
    entries = []
    for path in cache_folder(section).iterdir():
        if _ENTRY_NAME.fullmatch(path.name):
            with suppress(FileNotFoundError):  # Another process is pruning too.
                entries.append(_entry(path))
    return entries


def surplus(entries: Iterable[Entry], limit: int) -> list[Entry]:
    """Return the unclaimed entries that must go for the rest to fit. Call it with claims frozen."""
    oldest_first = sorted(entries, key=lambda entry: entry.used_at)
    excess = sum(entry.size for entry in oldest_first) - limit
    claimed = live_claims()
    chosen = []
    for entry in oldest_first:
        if excess > 0 and entry.name not in claimed:
            chosen.append(entry)
            excess -= entry.size
    return chosen


def prune(limit: int) -> int:
    """Bring the cache's files under a size, as far as that is possible. Return the bytes freed."""
    entries = [entry for section in SECTIONS for entry in list_entries(section)]
    if sum(entry.size for entry in entries) <= limit:
        return 0
    # Deleting a folder is slow, so it is only moved aside while other processes wait.
    trash = cache_folder("drafts", os.urandom(8).hex())
    freed = 0
    with claims_frozen():
        for number, entry in enumerate(surplus(entries, limit)):
            with suppress(OSError):
                entry.path.rename(trash / str(number))
                freed += entry.size
                inventory_path(entry.path).unlink()
    remove(trash)
    return freed


def remove_abandoned_drafts(age: float) -> None:
    """Remove the unfinished work of killed processes, once it is `age` seconds old."""
    for path in cache_folder("drafts").iterdir():
        with suppress(OSError):
            if path.lstat().st_ctime < time.time() - age:
                remove(path)


def _entry(path: Path) -> Entry:
    status = path.lstat()
    if not path.is_dir():
        return Entry(path, max(status.st_size, _BLOCK_BYTES), max(status.st_atime, status.st_mtime))
    return Entry(path, own_size(path), status.st_atime)
