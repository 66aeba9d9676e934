"""The inventory of a cached folder, by which damage to it is noticed."""

from __future__ import annotations

import json
import os
import stat
import time
from contextlib import suppress
from pathlib import Path

# Most of an unpacked image is shared with others. Checking that part at every start of a cell
# would add a fifth to the time, so a busy process checks it only this often.
_RECHECK_SECONDS = 10
_FOLDER_BYTES = 4096

_checked_at: dict[Path, float] = {}


def inventory_path(folder: Path) -> Path:
    return folder.with_name(f"{folder.name}.inventory")


def take_inventory(root: Path) -> str:
    """Return three lines: the folder's own size, its own files, and those it shares by links."""
    own: dict[str, list[int]] = {}
    shared: dict[str, list[int]] = {}
    size = 0
    for folder, folders, files in os.walk(root):
        size += _FOLDER_BYTES
        prefix = folder[len(str(root)) :]
        for name in (*folders, *files):
            status = os.lstat(f"{folder}/{name}")
            is_own = stat.S_ISREG(status.st_mode) and status.st_nlink == 1
            (own if is_own else shared)[f"{prefix}/{name}"] = _stamp(status)
            if is_own:
                size += status.st_size
    return "\n".join(map(json.dumps, (size, own, shared)))


def is_intact(folder: Path) -> bool:
    """Return whether a folder has all that it was filled with, unchanged. It may have more."""
    now, root = time.monotonic(), str(folder)
    is_recent = folder in _checked_at and now - _checked_at[folder] < _RECHECK_SECONDS
    try:
        with open(inventory_path(folder), "rb") as inventory:
            inventory.readline()
            stamps = json.loads(inventory.readline())
            if not is_recent:
                stamps |= json.loads(inventory.readline())
        intact = folder.is_dir() and all(
            _stamp(os.lstat(root + path)) == stamp for path, stamp in stamps.items()
        )
    except (OSError, ValueError, TypeError, AttributeError):
        intact = False
    if not intact:
        _checked_at.clear()  # The damage may be to a file that other folders share.
    elif not is_recent:
        _checked_at[folder] = now
    return intact


def own_size(folder: Path) -> int:
    """Return the bytes that removing a folder would free."""
    try:
        with open(inventory_path(folder), "rb") as inventory:
            return int(inventory.readline())
    except (OSError, ValueError):
        pass
    # Such a folder is never used again, so its size is worked out once and noted by itself.
    files = (Path(parent, name).lstat() for parent, _, names in os.walk(folder) for name in names)
    size = sum(status.st_size // status.st_nlink for status in files)
    with suppress(OSError):
        inventory_path(folder).write_bytes(b"%d" % size)
    return size


def remove(path: str | os.PathLike[str]) -> None:
    """Remove a file, link or folder if it is there. A link is never followed."""
    if os.path.isdir(path) and not os.path.islink(path):
        import shutil

        shutil.rmtree(path)
    elif os.path.lexists(path):
        os.unlink(path)


def _stamp(status: os.stat_result) -> list[int]:
    if stat.S_ISDIR(status.st_mode):
        return []
    return [status.st_mode, status.st_size, status.st_mtime_ns]
