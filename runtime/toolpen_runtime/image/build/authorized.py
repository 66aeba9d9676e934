"""The code cell's additional modules, taken from what the host has. No name is guessed at."""

from __future__ import annotations

import ast
import json
import sys
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property
from importlib import metadata
from importlib.machinery import EXTENSION_SUFFIXES, ModuleSpec
from importlib.util import find_spec
from pathlib import Path

from packaging.specifiers import InvalidSpecifier, SpecifierSet

from toolpen_runtime.image.build.contents import check_size, files_under, reason_to_leave_out
from toolpen_runtime.image.build.distributions import (
    dependencies_layer,
    installed_with_requirements,
    name_of,
    recorded_files,
)
from toolpen_runtime.image.lock.lock_file import SDK_LIBRARIES
from toolpen_runtime.image.store.cache import Record, watch
from toolpen_runtime.image.store.platforms import Target
from toolpen_sdk.errors import ExecutorError, PackError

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
    return {name for module in modules for name in host.owners(module)}


class _Host:
    """Gathers the names of installed distributions, and the files of the user's own packages."""

    def __init__(self) -> None:
        self.wanted: set[str] = set()
        self.own_files: dict[str, Path] = {}
        self._added: set[str] = set()

    def add(self, module: str) -> None:
        owners, spec = self.owners(module), _find(module.partition(".")[0])
        if owners:
            self.wanted |= owners
        elif spec:
            self._add_own(spec)
        else:
            raise ExecutorError(
                f"`{module}` in {_SETTING} cannot be imported on this machine. The sandbox gets "
                "its modules from here, so install the distribution that provides it, and list the "
                "module's name (`yaml`, not `PyYAML`)."
            )

    def distributions(self) -> list[metadata.Distribution]:
        """Return all that is wanted and required. An editable one stands for its source."""
        while True:
            before = len(self.wanted), len(self._added)
            found = installed_with_requirements(self.wanted)
            self.wanted |= {*found, *(SDK_LIBRARIES if "toolpen" in found else ())}
            found.pop("toolpen", None)
            for distribution in filter(_is_editable, found.values()):
                for spec in filter(None, map(_find, _editable_modules(distribution))):
                    self._add_own(spec)
            if before == (len(self.wanted), len(self._added)):
                return [one for one in found.values() if not _is_editable(one)]

    def owners(self, module: str) -> set[str]:
        """Return the distributions whose files the host would import for a module."""
        top = module.partition(".")[0]
        if top in _TOOLPEN:
            return {"toolpen"}
        spec = _find(top)
        sites = {path.parent for path in _locations(spec)} if spec else set()
        candidates = [
            (name_of(distribution), files)
            for distribution, site, files in self._installed.get(top, ())
            if site in sites
        ]
        # Of the many that share a namespace such as `google`, take those with the named part.
        path = module.replace(".", "/")
        exact = {
            name
            for name, files in candidates
            if any(file.startswith((f"{path}/", f"{path}.")) for file in files)
        }
        return exact or {name for name, _ in candidates}

    @cached_property
    def _installed(self) -> dict[str, list[tuple[metadata.Distribution, Path, list[str]]]]:
        """For each top-level module: the distributions in it, with their folders and files."""
        index: dict[str, list[tuple[metadata.Distribution, Path, list[str]]]] = {}
        for distribution in metadata.distributions():
            read = distribution.read_text
            if read("SOURCES.txt") and not read("installed-files.txt"):
                continue  # What setuptools leaves beside a project's source is no installation.
            site = Path(str(distribution.locate_file(""))).resolve()
            watch(site)
            files = [row[0] for row in recorded_files(distribution)]
            for top in {file.partition("/")[0].partition(".")[0] for file in files}:
                index.setdefault(top, []).append((distribution, site, files))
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
                # The user's other modules stay out unless listed: one may be full of settings.
                for imported in imported_modules(file):
                    self.wanted |= self.owners(imported)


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


def imported_modules(file: Path) -> set[str]:
    """Return the dotted names that a file imports, less its own package's and Python's."""
    names: set[str] = set()
    if file.suffix != ".py":
        return names
    with suppress(SyntaxError, ValueError, RecursionError):  # Importing the file will say so.
        for node in ast.walk(ast.parse(file.read_bytes())):
            match node:
                case ast.Import(aliases):
                    names.update(alias.name for alias in aliases)
                case ast.ImportFrom(module, aliases, 0):
                    names.update(f"{module}.{alias.name}" for alias in aliases)
                case ast.Call(ast.Attribute(_, "importorskip"), [ast.Constant(str(name)), *_]):
                    names.add(name)
    return {name for name in names if name.partition(".")[0] not in sys.stdlib_module_names}


def _is_editable(distribution: metadata.Distribution) -> bool:
    origin = json.loads(distribution.read_text("direct_url.json") or "{}")
    return bool(origin.get("dir_info", {}).get("editable"))


def _editable_modules(distribution: metadata.Distribution) -> list[str]:
    listed = distribution.read_text("top_level.txt")
    return listed.split() if listed else [name_of(distribution).replace("-", "_")]


def for_another_python(
    distributions: Iterable[metadata.Distribution], target: Target
) -> list[metadata.Distribution]:
    """Swap what only works with this Python for the target's wheel, of that version if possible."""
    from toolpen_runtime.image.build.wheels import install_unlocked

    by_name = {name_of(one): one for one in distributions}
    indexed = [name for name, one in by_name.items() if not one.read_text("direct_url.json")]
    unfit = [name for name, one in by_name.items() if not _is_portable(one, target)]
    for name in sorted(set(unfit) - set(indexed)):
        raise ExecutorError(
            f"`{name}` does not work with the base's Python and did not come from an index, so "
            f"there is no wheel to take in its place. Remove it from {_SETTING}, or use it from a "
            "pack's tool."
        )
    if unfit:
        pins = "\n".join(f"{name}=={by_name[name].version}" for name in sorted(unfit))
        try:
            folder = install_unlocked(pins, target, "--no-deps")
        except PackError:
            # Another version of one may need other versions of the rest.
            folder = install_unlocked("\n".join(sorted(indexed)), target)
        by_name |= {name_of(one): one for one in metadata.distributions(path=[str(folder)])}
    return list(by_name.values())


def _is_portable(distribution: metadata.Distribution, target: Target) -> bool:
    for allowed in distribution.metadata.get_all("Requires-Python", ()):
        with suppress(InvalidSpecifier):
            if f"{target.python_version}.99" not in SpecifierSet(allowed):
                return False
    suffixes = (*EXTENSION_SUFFIXES, ".dll", ".dylib")
    return not any(row[0].endswith(suffixes) for row in recorded_files(distribution))
