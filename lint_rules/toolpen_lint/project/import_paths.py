"""Which of a project's files an import statement names."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Callable, Sequence

from toolpen_lint.files.disk import Listing

_INIT = "__init__.py"


class ImportResolver:
    """Resolves the imports of the file at `path`."""

    def __init__(
        self, path: str, root: str, source_folders: Sequence[str], listing: Callable[[str], Listing]
    ) -> None:
        self._path, self._root, self._source_folders = path, root, source_folders
        self._listing = listing
        self._found: dict[tuple[str, int], str | None] = {}
        folder, name = os.path.split(os.path.splitext(path)[0])
        parts = [] if name == "__init__" else [name]
        while _INIT in listing(folder).files and os.path.basename(folder).isidentifier():
            folder, package = os.path.split(folder)
            parts.insert(0, package)
        self.import_root = folder
        """The folder above the file's outermost package."""
        self.module_name = ".".join(parts)
        """The file's dotted name, from `import_root`."""

    def find(self, name: str, level: int) -> str | None:
        """Return the path that importing `name` would load, or None if it is not the project's."""
        if (name, level) not in self._found:
            self._found[name, level] = self._find(name.split(".") if name else [], level)
        return self._found[name, level]

    def _find(self, parts: list[str], level: int) -> str | None:
        if level:
            folder = self._path
            for _ in range(level):
                folder = os.path.dirname(folder)
            return self._path_under(folder, parts)
        if not parts or parts[0] in sys.stdlib_module_names:
            return None
        for folder in self._search_path():
            path = self._path_under(folder, parts)
            # A file that imports its own name, as `mcp.py` may, means the library.
            if path and (path != self._path or path.endswith(_INIT)):
                return path
        return None

    def _search_path(self) -> list[str]:
        """Return the folders that may be on `sys.path`: a script can start from any above it."""
        folders = [self.import_root]
        while len(folders[-1]) > len(self._root):
            folders.append(os.path.dirname(folders[-1]))
        return [*folders, self._root, *self._source_folders]

    def _path_under(self, folder: str, parts: list[str]) -> str | None:
        for number, part in enumerate(parts, 1):
            listing, inner = self._listing(folder), os.path.join(folder, part)
            if number == len(parts) and f"{part}.py" in listing.files:
                is_package = part in listing.folders and _INIT in self._listing(inner).files
                if not is_package:
                    return f"{inner}.py"
            if part not in listing.folders:
                return None
            folder = inner
        # A namespace package reads as an empty `__init__.py`. A folder with no code is no package.
        return os.path.join(folder, _INIT) if self._holds_code(folder) else None

    def _holds_code(self, folder: str, depth: int = 2) -> bool:
        listing = self._listing(folder)
        if any(name.endswith(".py") for name in listing.files):
            return True
        inner = [name for name in sorted(listing.folders) if re.fullmatch(r"\w+", name)]
        return depth > 0 and any(
            self._holds_code(os.path.join(folder, name), depth - 1) for name in inner
        )
