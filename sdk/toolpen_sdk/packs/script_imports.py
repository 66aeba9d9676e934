"""Letting a pack's scripts import their siblings, as they do when run from their own folders.

A pack's module has one name, its path from the source root. Putting each script's folder on
`sys.path` would load a file twice under two names, and let `week1/utils.py` hide `week2/utils.py`.
So an import in such a folder is redirected to the sibling's full name instead.
"""

from __future__ import annotations

import builtins
import importlib
import importlib.util
import os
import sys
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any

_folders: list[str] = []
_plain_import = builtins.__import__


def use_import_paths(folders: Iterable[str]) -> None:
    """Make these folders, given as dotted names, work as the start of absolute imports."""
    global _plain_import
    if _Finder not in sys.meta_path:  # type: ignore[comparison-overlap]
        sys.meta_path.append(_Finder)  # type: ignore[arg-type]
    new = [folder for folder in folders if folder not in _folders]
    if new and not _folders:
        _plain_import = builtins.__import__
        builtins.__import__ = _import  # type: ignore[assignment]
    _folders.extend(new)
    _folders.sort(key=len, reverse=True)


def _import(
    name: str,
    globals: Mapping[str, Any] | None = None,
    locals: Mapping[str, Any] | None = None,
    fromlist: Sequence[str] = (),
    level: int = 0,
) -> ModuleType:
    importer = str((globals or {}).get("__name__"))
    top = name.partition(".")[0]
    folder = None if level else _sibling_folder(importer, top)
    if folder is None:
        return _plain_import(name, globals, locals, fromlist, level)
    module = _plain_import(f"{folder}.{name}", globals, locals, fromlist, 0)
    return module if fromlist else sys.modules[f"{folder}.{top}"]


def _sibling_folder(importer: str, top: str) -> str | None:
    if top in sys.stdlib_module_names:
        return None
    for folder in _folders:
        # A script that imports its own name, as `wikipedia.py` may, means the library.
        is_itself = importer == f"{folder}.{top}" and not hasattr(sys.modules[importer], "__path__")
        if importer.startswith(f"{folder}.") and not is_itself and _holds(folder, top):
            return folder
    return None


@cache
def _holds(folder: str, name: str) -> bool:
    spec = PathFinder.find_spec(name, list(importlib.import_module(folder).__path__))
    if spec is None or spec.has_location:
        return spec is not None
    # A folder with no `__init__.py` gives way to an installed library, as it does in Python.
    library = PathFinder.find_spec(name)
    return library is None or not library.has_location


class _Finder:
    """Finds what Python's own finders cannot, and is asked after them."""

    @staticmethod
    def find_spec(name: str, path: Sequence[str] | None, target: object) -> ModuleSpec | None:
        last = name.rpartition(".")[2]
        if "%2E" in last:
            return _dotted_file(name, last.replace("%2E", "."), sys.path if path is None else path)
        # `importlib.import_module("sibling")` and `sys.path.append` do not say who is importing.
        for folder in _folders if path is None else ():
            if folder.partition(".")[0] != name and _holds(folder, name):
                return ModuleSpec(name, _Alias(f"{folder}.{name}"))  # type: ignore[arg-type]
        return None


class _Alias:
    def __init__(self, full_name: str) -> None:
        self._full_name = full_name

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        sys.modules[module.__name__] = importlib.import_module(self._full_name)


def _dotted_file(name: str, file_name: str, folders: Sequence[str]) -> ModuleSpec | None:
    """Find a file or folder with a dot in its name, such as `1.intro`."""
    for folder in folders:
        place = os.path.join(folder, file_name)
        for file in (f"{place}.py", os.path.join(place, "__init__.py")):
            if os.path.isfile(file):
                return importlib.util.spec_from_file_location(name, file)
        if os.path.isdir(place):
            spec = ModuleSpec(name, None, is_package=True)
            spec.submodule_search_locations = [place]
            return spec
    return None
