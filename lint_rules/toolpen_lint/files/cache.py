"""Results kept between runs, at two levels.

A whole run is kept with a digest of everything that it read, so that asking again costs only that
reading. When something has changed, a file's result is still used if its own inputs are the same.
"""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import cache
from typing import Any

import toolpen_lint
import toolpen_sdk
from toolpen_lint.files.disk import Disk, digest
from toolpen_lint.files.findings import Report
from toolpen_sdk.storage import cache_folder, write_atomically

_MAX_ENTRIES = 500
_DAMAGE = (OSError, AttributeError, ValueError, TypeError, KeyError, IndexError, RecursionError)


def load_run(request: object, disk: Disk) -> Report | None:
    with suppress(*_DAMAGE):
        environment, stamps, rows = _load(request)
        is_current = all(disk.stamp(key) == stamp for key, stamp in stamps.items())
        if is_current and environment == _environment():
            return Report.from_rows(rows)
    return None


def store_run(request: object, disk: Disk, report: Report) -> None:
    _store(request, [_environment(), disk.stamps, report.to_rows()])


def _environment() -> list[list[object]]:
    """Return a stamp that changes when a package, which may be a plug-in, is installed."""
    folders = filter(os.path.isdir, sys.path)
    return [[folder, os.stat(folder).st_mtime_ns] for folder in folders]


class FileResults:
    """The results of one project's files, each with a digest of the state of its inputs."""

    def __init__(self, key: object) -> None:
        self._key = key
        self._numbers: dict[str, int] = {}
        self._results: dict[str, Any] = {}
        self._is_changed = False
        with suppress(*_DAMAGE):
            inputs, results = _load(key)
            self._results = dict(results)
            self._numbers = {name: number for number, name in enumerate(inputs)}
        self._inputs = list(self._numbers)

    def get(self, path: str, stamp: Callable[[str], str]) -> Report | None:
        """Return a file's result, unless the `stamp` of one of its inputs has changed."""
        with suppress(*_DAMAGE):
            numbers, state, rows = self._results[path]
            if state == _state(stamp(self._inputs[number]) for number in numbers):
                return Report.from_rows(rows)
        return None

    def put(self, path: str, stamps: Mapping[str, str], report: Report) -> None:
        numbers = [self._numbers.setdefault(name, len(self._numbers)) for name in stamps]
        self._results[path] = [numbers, _state(stamps.values()), report.to_rows()]
        self._is_changed = True

    def save(self) -> None:
        if self._is_changed:
            _store(self._key, [list(self._numbers), self._results])


def _state(stamps: Iterable[str]) -> str:
    return digest(ascii(list(stamps)).encode())


@cache
def _installed_code() -> list[tuple[str, int]]:
    """Tell apart two installations with one version number, as those from a Git branch are."""
    folders = [*toolpen_lint.__path__, *toolpen_sdk.__path__]
    found = []
    for folder in folders:
        for entry in os.scandir(folder):
            if entry.name.endswith(".py"):
                found.append((entry.path, entry.stat().st_mtime_ns))
            elif entry.is_dir() and entry.name != "__pycache__":
                folders.append(entry.path)
    return sorted(found)


def _path(key: object) -> str:
    # The version is part of the name, so no toolpen ever opens the entries of another.
    identity = ascii([toolpen_sdk.__version__, sys.version, _installed_code(), key])
    return os.path.join(cache_folder("lint"), f"{digest(identity.encode())}.json")


def _load(key: object) -> Any:
    with open(_path(key), "rb") as stream:
        return json.load(stream)


def _store(key: object, value: object) -> None:
    # A cache that cannot be written, as in a read-only home, only costs time.
    with suppress(OSError):
        path = _path(key)
        write_atomically(path, json.dumps(value, separators=(",", ":")))
        entries = list(os.scandir(os.path.dirname(path)))
        if len(entries) > _MAX_ENTRIES:
            entries.sort(key=lambda entry: entry.stat().st_mtime)
            for entry in entries[: _MAX_ENTRIES // 2]:
                os.remove(entry.path)
