"""A pack as the plugin sees it: its files, its tools, and what tests have done with it."""

import inspect
import os
import sys
from dataclasses import dataclass
from functools import cached_property
from importlib import metadata
from pathlib import Path
from typing import Any

import pytest

from toolpen_sdk.access.grants import Grants
from toolpen_sdk.decorator import FunctionTool
from toolpen_sdk.discovery import find_tools
from toolpen_sdk.errors import PackError, ToolpenError, suggestion
from toolpen_sdk.packs.pack_config import PackConfig
from toolpen_sdk.packs.script_imports import use_import_paths
from toolpen_sdk.signature.definition import innermost
from toolpen_sdk.spec import ToolSpec
from toolpen_sdk.tool import ForeignTool, SpecTool, Tool


@dataclass(frozen=True)
class FoundTool:
    """An imported tool. `spec` includes what pyproject.toml adds."""

    spec: ToolSpec
    tool: Tool

    @property
    def name(self) -> str:
        return self.spec.name

    @property
    def grants(self) -> Grants:
        return self.spec.grants

    @property
    def is_foreign(self) -> bool:
        return isinstance(self.tool, SpecTool)

    @property
    def original(self) -> Any:
        return _original(self.tool)

    @cached_property
    def function(self) -> Any:
        """The function that a call runs, as its author wrote it. A server's tool has none."""
        return _function(self.tool)

    @property
    def location(self) -> tuple[str, int]:
        code = getattr(self.function, "__code__", None)
        return (code.co_filename, code.co_firstlineno) if code else ("pyproject.toml", 1)

    def is_same(self, other: Tool) -> bool:
        """Return whether a running tool is this one, or another instance of it."""
        if other is self.tool:
            return True
        if other.name != self.tool.name or type(_original(other)) is not type(self.original):
            return False
        is_function = isinstance(other, FunctionTool | ForeignTool)
        return not is_function or _function(other) is self.function


def _original(tool: Tool) -> Any:
    return tool.original if isinstance(tool, ForeignTool) else tool


def _function(tool: Tool) -> Any:
    function = tool.function if isinstance(tool, ForeignTool) else tool.forward
    return function and innermost(function)


class PackUnderTest:
    def __init__(self, config: PackConfig) -> None:
        self.config = config
        self.called: set[str] = set()
        # For each granted folder, the one that stands in for it in this test.
        self.mounts: dict[str, Path] = {}
        self._modules = {path.resolve() for path in config.python_files()}
        self._roles: dict[str, str] = {}

    @cached_property
    def _import(self) -> tuple[dict[str, FoundTool], str | None]:
        try:
            return {
                entry.spec.name: FoundTool(entry.spec, tool)
                for entry, tool in find_tools(self.config)
            }, None
        except ToolpenError as error:
            return {}, str(error)

    @property
    def tools(self) -> dict[str, FoundTool]:
        return self._import[0]

    @property
    def import_problem(self) -> str | None:
        return self._import[1]

    @cached_property
    def grants(self) -> Grants:
        return Grants.union(found.grants for found in self.tools.values())

    def tool(self, name: str) -> FoundTool:
        if name not in self.tools:
            raise PackError(
                self.import_problem
                or f"The pack has no tool `{name}`.{suggestion(name, list(self.tools))}"
            )
        return self.tools[name]

    def make_importable(self) -> str | None:
        """Put the pack on the import path, and return a note if its dependencies were missing."""
        sys.path.insert(0, str(self.config.source_root))
        use_import_paths(self.config.import_paths)
        missing = list(filter(_is_missing, self.config.dependencies))
        if not missing:
            return None
        from toolpen_runtime.image.build.wheels import host_dependencies

        try:
            sys.path.insert(1, str(host_dependencies(self.config)))
        except ToolpenError as error:
            return f"{missing[0]} is not installed, and cannot be fetched: {error}"
        return f"{missing[0]} is not installed, so the dependencies come from toolpen's cache"

    def owns(self, filename: str) -> bool:
        return self._role(filename) == "pack"

    def is_test_code(self, filename: str) -> bool:
        return self._role(filename) == "test"

    def _role(self, filename: str) -> str:
        if filename not in self._roles:
            self._roles[filename] = self._find_role(filename)
        return self._roles[filename]

    def _find_role(self, filename: str) -> str:
        if filename.startswith("<"):
            return "test" if filename.startswith("<doctest") else "library"
        path = Path(filename).resolve()
        if path in self._modules:
            return "pack"
        if path.name == "conftest.py" or path.name.startswith("test_"):
            return "test"
        standard_library = Path(inspect.__file__).resolve().parent
        is_installed = "site-packages" in path.parts or path.is_relative_to(standard_library)
        return "test" if path.is_relative_to(self.config.root) and not is_installed else "library"

    def ships(self, path: Path) -> bool:
        """Return whether a file or folder of the project will be in the image."""
        return path in self._shipped

    @cached_property
    def _shipped(self) -> set[Path]:
        from toolpen_runtime.image.build.contents import pack_files

        try:
            files = {path.resolve() for path in pack_files(self.config).values()}
        except PackError:
            files = self._modules  # The build will say what is wrong with `data`.
        return files | {
            folder
            for path in files
            for folder in path.parents
            if folder.is_relative_to(self.config.root)
        }

    def path_in_cell(self, path: Path) -> str | None:
        """Return a file's path in a cell, if it is in a folder that stands in for a mount."""
        for target, folder in sorted(self.mounts.items(), key=lambda mount: -len(mount[1].parts)):
            if path.is_relative_to(folder):
                return f"{target}/{path.relative_to(folder).as_posix()}".removesuffix("/.")
        return None

    def shown(self, filename: str) -> str:
        path = Path(os.path.realpath(filename))
        if path.is_relative_to(self.config.root):
            return path.relative_to(self.config.root).as_posix()
        return filename


def _is_missing(text: str) -> bool:
    from packaging.requirements import InvalidRequirement, Requirement

    try:
        requirement = Requirement(text)
        if requirement.marker and not requirement.marker.evaluate():
            return False
        return not requirement.specifier.contains(
            metadata.version(requirement.name), prereleases=True
        )
    except (InvalidRequirement, metadata.PackageNotFoundError):
        return True


PACKS = pytest.StashKey[list[PackUnderTest]]()
