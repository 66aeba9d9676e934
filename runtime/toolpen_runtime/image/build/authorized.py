"""The code cell's additional modules, taken from what the host has. No name is ever guessed at or looked up."""

from __future__ import annotations

import ast
import json
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from importlib import metadata
from importlib.machinery import EXTENSION_SUFFIXES, ModuleSpec
from importlib.util import find_spec
from pathlib import Path

from toolpen_runtime.image.build.contents import check_size, files_under, reason_to_leave_out
from toolpen_runtime.image.build.distributions import (
    dependencies_layer,
    installed_with_requirements,
    name_of,
    recorded_files,
)
from toolpen_runtime.image.build.installation import SDK_LIBRARIES
from toolpen_runtime.image.store.cache import Record, watch
from toolpen_runtime.image.store.platforms import Target
from toolpen_sdk.errors import ExecutorError

_SETTING = "additional_authorized_imports"
_TOOLPEN = ("toolpen", "toolpen_sdk", "toolpen_runtime")


def authorized_layer(modules: list[str], target: Target) -> Record:
    """Write the layer with these modules and the distributions that they need."""
    host = _Host()
    for module in modules:
        host.add(module)
    distributions = host.distributions()
    check_size(host.own_files, f"the code named in {_SETTING}", "Name a smaller package.")
    if not target.is_this_python:
        distributions = for_another_python(distributions, target)
    return {
        **dependencies_layer(distributions, target, host.own_files),
        "needs_sdk": "toolpen" in host.wanted,
    }


def providers(modules: Iterable[str]) -> set[str]:
    """Return the names of the installed distributions that provide any of these modules."""
    host = _Host()
    return {name for module in modules for name in host._owners(module)}


class _Host:
    """Gathers the names of installed distributions, and the files of the user's own packages."""

    def __init__(self) -> None:
        self.wanted: set[str] = set()
        self.own_files: dict[str, Path] = {}
        self._added: set[str] = set()

    def add(self, module: str) -> None:
        top = module.partition(".")[0]
        if owners := self._owners(module):
            self.wanted |= owners
        elif spec := _find(top):
            self._add_own(spec)
        else:
            raise ExecutorError(
                f"`{module}` in {_SETTING} cannot be imported on this machine. The code cell gets its modules from "
                "here, so install the distribution that provides it, and list the module's name (`yaml`, not `PyYAML`)."
            )

    def distributions(self) -> list[metadata.Distribution]:
        """Give all that is wanted and required. An editable distribution stands for the source that it points to."""
        while True:
            before = len(self.wanted), len(self._added)
            found = installed_with_requirements(self.wanted)
            self.wanted |= {*found, *(SDK_LIBRARIES if "toolpen" in found else ())}
            found.pop("toolpen", None)
            for distribution in filter(_is_editable, found.values()):
                for spec in filter(None, map(_find, _editable_modules(distribution))):
                    self._add_own(spec)
            if before == (len(self.wanted), len(self._added)):
                return [
                    distribution
                    for distribution in found.values()
                    if not _is_editable(distribution)
                ]

    def _owners(self, module: str) -> set[str]:
        """Give the distributions whose files the host would import for a module."""
        top = module.partition(".")[0]
        if top in _TOOLPEN:
            return {"toolpen"}
        spec = _find(top)
        sites = {path.parent for path in _locations(spec)} if spec else set()
        candidates = [
            (name, files) for name, site, files in self._installed.get(top, ()) if site in sites
        ]
        # Many distributions share a namespace such as `google`, and only those with the named part are needed.
        path = module.replace(".", "/")
        exact = {
            name
            for name, files in candidates
            if any(file.startswith((f"{path}/", f"{path}.")) for file in files)
        }
        return exact or {name for name, _ in candidates}

    @cached_property
    def _installed(self) -> dict[str, list[tuple[str, Path, list[str]]]]:
        """For each top-level module, the name, folder and files of every distribution that has a part of it."""
        index: dict[str, list[tuple[str, Path, list[str]]]] = {}
        for distribution in metadata.distributions():
            if distribution.read_text("SOURCES.txt") and not distribution.read_text(
                "installed-files.txt"
            ):
                continue  # What setuptools leaves beside a project's source is no installation.
            site = Path(str(distribution.locate_file(""))).resolve()
            watch(site)
            files = [row[0] for row in recorded_files(distribution)]
            name = name_of(distribution)
            for top in {file.partition("/")[0].partition(".")[0] for file in files}:
                index.setdefault(top, []).append((name, site, files))
        return index

    def _add_own(self, spec: ModuleSpec) -> None:
        if spec.name in self._added:
            return
        self._added.add(spec.name)
        for location in _locations(spec):
            watch(location)
            for file in files_under(location):
                if reason_to_leave_out(file, location.parent):
                    continue
                watch(file)
                self.own_files[file.relative_to(location.parent).as_posix()] = file
                # The user's other modules stay out unless they are listed too: one may be full of settings.
                for imported in _imports(file):
                    self.wanted |= self._owners(imported)


def _find(top: str) -> ModuleSpec | None:
    """Find a top-level module without running any of it."""
    try:
        spec = find_spec(top) if top.isidentifier() else None
    except (ImportError, ValueError):
        return None
    return spec if spec and _locations(spec) else None


def _locations(spec: ModuleSpec) -> list[Path]:
    paths = [Path(path) for path in spec.submodule_search_locations or [spec.origin or "\0"]]
    return [path.parent.resolve() / path.name for path in paths if path.exists()]


def _imports(file: Path) -> Iterator[str]:
    if file.suffix != ".py":
        return
    with suppress(SyntaxError, ValueError, RecursionError):
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import):
                names = [alias.name for alias in node.names]
            elif isinstance(node, ast.ImportFrom) and not node.level:
                names = [f"{node.module}.{alias.name}" for alias in node.names]
            else:
                continue
            yield from (
                name for name in names if name.partition(".")[0] not in sys.stdlib_module_names
            )


def _is_editable(distribution: metadata.Distribution) -> bool:
    return bool(
        json.loads(distribution.read_text("direct_url.json") or "{}")
        .get("dir_info", {})
        .get("editable")
    )


def _editable_modules(distribution: metadata.Distribution) -> list[str]:
    return (
        distribution.read_text("top_level.txt") or name_of(distribution).replace("-", "_")
    ).split()


def for_another_python(
    distributions: Iterable[metadata.Distribution], target: Target
) -> list[metadata.Distribution]:
    """Swap each distribution that has compiled code for the same version's wheel for the target."""
    from toolpen_runtime.image.build.wheels import install

    kept, pins = [], ""
    for distribution in distributions:
        if not any(
            row[0].endswith(tuple(EXTENSION_SUFFIXES)) for row in recorded_files(distribution)
        ):
            kept.append(distribution)
        elif distribution.read_text("direct_url.json"):
            raise ExecutorError(
                f"`{name_of(distribution)}` has compiled code and did not come from an index, so there is no wheel of "
                f"it for the base's Python. Remove it from {_SETTING}, or use it from a pack's tool."
            )
        else:
            pins += f"{name_of(distribution)}=={distribution.version}\n"
    return (
        [*kept, *metadata.distributions(path=[str(install(pins, target, None, hashed=False))])]
        if pins
        else kept
    )
