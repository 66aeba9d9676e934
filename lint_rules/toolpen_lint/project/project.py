"""A project's modules, parsed on demand."""

from __future__ import annotations

import os
from collections.abc import Iterable

from toolpen_lint.files.disk import Disk
from toolpen_lint.files.settings import Settings, SettingsFinder
from toolpen_lint.files.walk import Patterns
from toolpen_lint.project.scopes import Module, Scope
from toolpen_lint.project.source import read_source
from toolpen_lint.project.view import FileView, ProjectFiles

View = FileView[Module]


class Project(ProjectFiles[Module]):
    """The code under the nearest folder with a pyproject.toml, a requirements file or the like."""

    def __init__(self, root: str, settings: Settings, disk: Disk) -> None:
        super().__init__(root, settings, disk)
        self.modules: dict[str, Module] = {}
        self.size = 0
        """How many characters the parsed modules have."""

    def load(self, path: str) -> Module:
        if path not in self.modules:
            module = Module(path, read_source(path, self.disk), self.view(path))
            self.modules[path] = module
            self.size += len(module.text)
        return self.modules[path]

    def invalidate(self, path: str) -> set[str]:
        stale = super().invalidate(path)
        for key in stale & self.modules.keys():
            self.size -= len(self.modules.pop(key).text)
        return stale

    def release(self) -> None:
        """Forget the syntax trees, and all that came of them. No scope can be used afterwards."""
        # Cutting the cycles frees the trees several times faster than the collector would.
        scopes: list[Scope] = list(self.modules.values())
        for scope in scopes:
            scopes += vars(scope).get("children", {}).values()
            vars(scope).clear()
        self.modules, self.size = {}, 0
        self.forget()


class Projects:
    """The projects that some paths lead to, each made once."""

    def __init__(self, disk: Disk, paths: Iterable[str]) -> None:
        self.settings_for = SettingsFinder(disk, filter(os.path.isdir, paths))
        self._disk = disk
        self._by_root: dict[str, Project] = {}

    def excluded_in(self, folder: str) -> Patterns:
        return self.settings_for(folder).exclude

    def of(self, path: str) -> Project:
        """Return the project that holds a file."""
        settings = self.settings_for(os.path.dirname(path))
        if settings.root not in self._by_root:
            self._by_root[settings.root] = Project(settings.root, settings, self._disk)
        return self._by_root[settings.root]

    def invalidate(self, path: str) -> None:
        for project in self._by_root.values():
            project.invalidate(path)

    def holds(self, path: str) -> bool:
        return any(path in project.modules for project in self._by_root.values())

    def load(self, path: str) -> Module:
        return self.of(path).load(path)
