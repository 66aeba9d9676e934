"""The layers with which a cell can run a pack's tests. They are copied from this installation."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable
from importlib import metadata

from toolpen_runtime.image.build.assembly import code_layer
from toolpen_runtime.image.build.authorized import for_another_python, providers
from toolpen_runtime.image.build.distributions import (
    dependencies_layer,
    installed_with_requirements,
    name_of,
)
from toolpen_runtime.image.build.installation import installed_files
from toolpen_runtime.image.store import layout
from toolpen_runtime.image.store.cache import Record, remember, watch
from toolpen_runtime.image.store.layers import Entry
from toolpen_runtime.image.store.platforms import Target
from toolpen_sdk import __version__

TEST_LIBRARIES = "/opt/toolpen/test"

# What toolpen's pytest plugin imports, beyond the libraries that every pack has.
_PLUGIN_LIBRARIES = ("cryptography", "h11", "jsonschema", "packaging", "pathspec", "pytest")
# Its plugin takes longer to import than pytest, and only serves tests that import the library too.
_ONLY_IF_IMPORTED = ("langsmith",)
_PACKAGES = ("toolpen", "toolpen_lint")


def testing_layers(modules: Iterable[str], target: Target) -> dict[str, Record]:
    """Return the layers of pytest, its installed plugins, and what provides these modules here."""
    modules = sorted(modules)
    common = remember("pytest", (sys.prefix, target.key), lambda: _libraries(_common(), target))
    plugin = remember("pytest-plugin", (__file__, target.key), lambda: _plugin(target))
    layers = {"pytest": common, "plugin": plugin}
    present = sorted(one["name"] for one in common["distributions"])

    def make() -> Record:
        wanted = installed_with_requirements(providers(modules))
        extra = [one for name, one in wanted.items() if name not in (*present, "toolpen")]
        return _libraries(extra, target) if extra else {}

    extra = remember("test-imports", (sys.prefix, target.key, modules, present), make)
    if extra:
        layers["test imports"] = extra
    return layers


def _common() -> list[metadata.Distribution]:
    plugins = [name_of(one.dist) for one in metadata.entry_points(group="pytest11") if one.dist]
    plugins = [name for name in plugins if name not in _ONLY_IF_IMPORTED]
    found = installed_with_requirements([*_PLUGIN_LIBRARIES, *plugins])
    found.pop("toolpen", None)
    return list(found.values())


def _libraries(distributions: list[metadata.Distribution], target: Target) -> Record:
    for distribution in distributions:
        watch(os.fspath(str(distribution.locate_file(""))))
    if not target.is_this_python:
        distributions = for_another_python(distributions, target)
    return dependencies_layer(distributions, target, folder=TEST_LIBRARIES)


def _plugin(target: Target) -> Record:
    entries: dict[str, Entry] = {}
    for package in _PACKAGES:
        entries.update(installed_files(package))
    info = f"{layout.LIB}/toolpen-{__version__}.dist-info"
    entries[f"{info}/METADATA"] = f"Name: toolpen\nVersion: {__version__}\n".encode()
    entries[f"{info}/entry_points.txt"] = b"[pytest11]\ntoolpen = toolpen.testing.plugin\n"
    return code_layer(entries, target)
