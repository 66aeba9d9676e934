"""A project's files, found and parsed on demand, with a record of which result rested on which file."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Callable, Iterable
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar

from toolpen_lint.files.disk import Disk, Listing
from toolpen_lint.files.settings import Settings
from toolpen_lint.project.module import Module
from toolpen_lint.project.scopes import Scope
from toolpen_lint.project.search import Index, search_key
from toolpen_lint.project.source import read_source

if TYPE_CHECKING:
    from toolpen_sdk.pack_config import PackConfig

T = TypeVar("T")
_MAX_HELD_CHARACTERS = 2_500_000  # Syntax trees take about 40 bytes a character.


class Project:
    """The code under one root: the nearest folder with a pyproject.toml, a requirements file or the like."""

    def __init__(self, root: str, settings: Settings, disk: Disk) -> None:
        self.root, self.settings, self.disk = root, settings, disk
        self.index = Index(root, settings, disk)
        self.modules: dict[str, Module] = {}
        self.shared: dict[Callable[[View], Any], Any] = {}
        self._edges: dict[str, set[str]] = {}
        self._held = 0

    def load(self, path: str) -> Module:
        """Give the module at a path, recording nothing. Rules go through a `View`."""
        if path not in self.modules:
            module = self.modules[path] = Module(path, read_source(path, self.disk), self)
            self._held += len(module.text)
        return self.modules[path]

    def view(self, owner: str) -> View:
        return View(self, self._edges.setdefault(owner, set()))

    def inputs(self, path: str) -> set[str]:
        """Give the keys of all that the analysis of a file may have rested on."""
        found, pending = {path}, [path]
        while pending:
            new = self._edges.get(pending.pop(), found) - found
            found |= new
            pending += new
        return {key for key in found if not key.startswith("shared ")}

    def stamp(self, key: str) -> str:
        return self.index.stamp(key) if key.startswith("search ") else self.disk.stamp(key)

    @property
    def is_full(self) -> bool:
        return self._held > _MAX_HELD_CHARACTERS

    def release(self) -> None:
        """Forget the syntax trees, and all that was worked out from them. No scope can be used afterwards."""
        # Cutting the cycles frees the trees several times sooner than the collector would.
        scopes: list[Scope] = list(self.modules.values())
        for scope in scopes:
            scopes += vars(scope).get("children", {}).values()
            vars(scope).clear()
        self.modules, self.shared, self._edges, self._held = {}, {}, {}, 0

    @cached_property
    def pack(self) -> PackConfig | None:
        if not self.settings.is_pack:
            return None
        from pathlib import Path

        from toolpen_sdk.pack_config import read_pack

        return read_pack(Path(self.root))


class View:
    """The project as one module sees it. All that is read through a view is noted, and the cache watches it."""

    def __init__(self, project: Project, seen: set[str]) -> None:
        self.root, self.settings = project.root, project.settings
        self._project, self._seen = project, seen
        self._found: dict[tuple[str, int], str | None] = {}

    @property
    def pack(self) -> PackConfig | None:
        """The pack that this project is, if it is one."""
        if pack := self._project.pack:
            self.listing(self.root)  # Which modules are the pack's depends on what is here.
            self.listing(str(pack.source_root))
        return pack

    def read_text(self, path: str) -> str | None:
        self._seen.add(path)
        return self._project.disk.read_text(path)

    def listing(self, folder: str) -> Listing:
        self._seen.add(os.path.join(folder, ""))
        return self._project.disk.listing(folder)

    def load(self, path: str) -> Module:
        self._seen.add(path)
        return self._project.load(path)

    def find(
        self,
        pattern: str,
        *,
        importing: Iterable[str] = (),
        declaring: Iterable[str] = (),
        passing: Iterable[str] = (),
    ) -> list[str]:
        """Give the project's files, linted or not, whose text matches a regular expression.

        `importing` keeps those with one of its words in an import statement; or `declaring`, those that may give a
        function or a tool one of its names. `passing` keeps those that use one of its names other than by calling
        it. A pattern that starts with plain text is found much sooner.
        """
        key = search_key(pattern, importing, declaring, passing)
        self._seen.add(key)
        return self._project.index.matches(key)

    def search(self, pattern: str) -> list[Module]:
        """Give the modules that `find` finds. Each is parsed, so keep the pattern narrow."""
        return [self.load(path) for path in self.find(pattern)]

    def shared(self, compute: Callable[[View], T]) -> T:
        """Give what a module-level function works out about the whole project. It is called once."""
        key = f"shared {compute.__module__}.{compute.__qualname__}"
        self._seen.add(key)
        if compute not in self._project.shared:
            self._project.shared[compute] = compute(self._project.view(key))
        result: T = self._project.shared[compute]
        return result

    def module_name(self, path: str) -> tuple[str, str]:
        """Give the folder above a file's outermost package, and the file's dotted name from there."""
        folder, name = os.path.split(os.path.splitext(path)[0])
        parts = [] if name == "__init__" else [name]
        while (
            "__init__.py" in self.listing(folder).files and os.path.basename(folder).isidentifier()
        ):
            folder, package = os.path.split(folder)
            parts.insert(0, package)
        return folder, ".".join(parts)

    def find_module(self, importer: Module, name: str, level: int) -> Module | None:
        if (name, level) not in self._found:
            self._found[name, level] = self._find_path(
                importer, name.split(".") if name else [], level
            )
        path = self._found[name, level]
        return self.load(path) if path else None

    def _find_path(self, importer: Module, parts: list[str], level: int) -> str | None:
        if level:
            folder = importer.path
            for _ in range(level):
                folder = os.path.dirname(folder)
            return self._path_under(folder, parts)
        if not parts or parts[0] in sys.stdlib_module_names:
            return None
        for folder in self._import_roots(importer):
            # A file that imports its own name, as `mcp.py` may, means the library.
            if (path := self._path_under(folder, parts)) and (
                path != importer.path or path.endswith("__init__.py")
            ):
                return path
        return None

    def _import_roots(self, importer: Module) -> list[str]:
        """Give the folders that may be on the import path: a script may be started from any folder above it."""
        roots = [importer.import_root]
        while len(roots[-1]) > len(self.root):
            roots.append(os.path.dirname(roots[-1]))
        return [*roots, self.root, *self.settings.source_folders]

    def _path_under(self, folder: str, parts: list[str]) -> str | None:
        for index, part in enumerate(parts):
            listing = self.listing(folder)
            inner = os.path.join(folder, part)
            is_file = index == len(parts) - 1 and f"{part}.py" in listing.files
            if is_file and not (
                part in listing.folders and "__init__.py" in self.listing(inner).files
            ):
                return f"{inner}.py"
            if part not in listing.folders:
                return None
            folder = inner
        # A namespace package reads as an empty `__init__.py`. A folder with no code is not a package at all.
        return os.path.join(folder, "__init__.py") if self._holds_code(folder) else None

    def _holds_code(self, folder: str, depth: int = 2) -> bool:
        listing = self.listing(folder)
        if any(name.endswith(".py") for name in listing.files):
            return True
        inner = (
            os.path.join(folder, name)
            for name in sorted(listing.folders)
            if re.fullmatch(r"\w+", name)
        )
        return depth > 0 and any(self._holds_code(path, depth - 1) for path in inner)
