"""The linter's reads of the disk, recorded so that the cache can tell when one would differ.

Contents are compared. Modification times miss a quick edit, and every checkout resets them.
"""

from __future__ import annotations

import codecs
import os
import stat
from collections.abc import Mapping
from importlib.util import source_hash
from typing import NamedTuple

MAX_SOURCE_BYTES = 2_000_000
MAX_JSON_BYTES = 50_000_000  # A notebook is mostly outputs. Its code has the limit above.
SOURCE_SUFFIXES = (".py", ".ipynb")
_NOTED_SUFFIXES = (*SOURCE_SUFFIXES, ".toml", ".txt", ".in", ".cfg", ".lock", "METADATA", "Pipfile")


class Listing(NamedTuple):
    """What a folder holds, as far as it can matter to the linter."""

    files: frozenset[str]
    folders: frozenset[str]
    links: frozenset[str]
    """Those of `folders` that are symbolic links."""
    is_readable: bool = True


def size_limit(path: str) -> int:
    return MAX_JSON_BYTES if path.endswith((".ipynb", ".json")) else MAX_SOURCE_BYTES


def as_utf8(path: str) -> str:
    """Return a path as it reads in UTF-8, even where the locale is ASCII."""
    return os.fsencode(path).decode(errors="surrogateescape")


def digest(content: bytes) -> str:
    return source_hash(content).hex()


class Disk:
    """The disk as one run sees it. `overlay` replaces files: unsaved text, or unwritten fixes."""

    def __init__(self, overlay: Mapping[str, bytes] | None = None) -> None:
        self.overlay = dict(overlay or {})
        self.stamps: dict[str, str] = {}
        """A digest of each read, by key: `file`, `folder/`, or `?path` for a test of existence."""
        self._listings: dict[str, Listing] = {}

    def read(self, path: str) -> bytes:
        """Return a file's content, cut just past the size limit. Raises OSError."""
        try:
            content = self.overlay[path] if path in self.overlay else _read_regular_file(path)
        except OSError as error:
            self.stamps.setdefault(path, f"error {error.errno}")
            raise
        self.stamps.setdefault(path, digest(content))
        return content

    def replace(self, path: str, content: bytes) -> bool:
        """Put content in the overlay, and tell whether that changes what the file holds."""
        self.overlay[path] = content
        before, self.stamps[path] = self.stamps.get(path), digest(content)
        return before != self.stamps[path]

    def read_text(self, path: str) -> str | None:
        """Return the text of a settings file, or None if it cannot be read."""
        try:
            content = self.read(path)
        except OSError:
            return None
        # PowerShell's `pip freeze > requirements.txt` writes UTF-16.
        is_utf16 = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        return content.decode("utf-16" if is_utf16 else "utf-8-sig", "replace")

    def listing(self, folder: str) -> Listing:
        if folder not in self._listings:
            listing = self._listings[folder] = _list_folder(folder)
            names = ascii([*map(sorted, listing[:3]), listing.is_readable])
            self.stamps[os.path.join(folder, "")] = digest(names.encode())
        return self._listings[folder]

    def exists(self, path: str) -> bool:
        key = f"?{path}"
        if key not in self.stamps:
            self.stamps[key] = "yes" if os.path.exists(path) else ""
        return bool(self.stamps[key])

    def stamp(self, key: str) -> str:
        """Return the present digest for a key of `stamps`."""
        if key not in self.stamps:
            if key.startswith("?"):
                self.exists(key[1:])
            elif key.endswith(os.sep):
                self.listing(os.path.dirname(key))
            else:
                self.read_text(key)
        return self.stamps[key]


def _read_regular_file(path: str) -> bytes:
    # Opening a pipe that is named like a module would wait for ever.
    status = os.stat(path)
    if stat.S_ISDIR(status.st_mode):
        os.scandir(path).close()  # Its own error says why a folder could not be entered.
    if not stat.S_ISREG(status.st_mode):
        raise OSError(0, "Not a regular file", path)
    with open(path, "rb") as stream:
        return stream.read(min(status.st_size, size_limit(path)) + 1)


def _is_cache(folder: str) -> bool:
    return folder == "__pycache__" or (folder.startswith(".") and folder.endswith("cache"))


def _list_folder(folder: str) -> Listing:
    files, folders, links, is_readable = [], [], [], True
    try:
        with os.scandir(folder) as entries:
            for entry in entries:
                if not entry.is_dir():
                    if entry.name.endswith(_NOTED_SUFFIXES):
                        files.append(entry.name)
                elif not _is_cache(entry.name):
                    folders.append(entry.name)
                    if entry.is_symlink():
                        links.append(entry.name)
    except OSError as error:
        is_readable = isinstance(error, FileNotFoundError | NotADirectoryError)
    return Listing(frozenset(files), frozenset(folders), frozenset(links), is_readable)
