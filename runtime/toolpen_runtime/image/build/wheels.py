"""Installing a lock's wheels into the cache, and making a pack's dependencies layer of them."""

from __future__ import annotations

import sys
from collections.abc import Iterator, Sequence
from importlib import metadata
from pathlib import Path

from packaging.version import Version

from toolpen_runtime.image.build.distributions import (
    dependencies_layer,
    installed_with_requirements,
)
from toolpen_runtime.image.lock.installer import run_uv
from toolpen_runtime.image.lock.libraries import library_wheel
from toolpen_runtime.image.lock.lock_file import SDK_LIBRARIES, Lock
from toolpen_runtime.image.lock.locking import (
    has_dependencies,
    lock_or_resolution,
    locked_sources,
    read_lock,
)
from toolpen_runtime.image.lock.sdists import sdist_wheel
from toolpen_runtime.image.lock.trust import trusting
from toolpen_runtime.image.store.cache import (
    Record,
    cache_section,
    draft,
    remember,
    remember_folder,
)
from toolpen_runtime.image.store.platforms import Target
from toolpen_sdk.errors import PackError
from toolpen_sdk.packs.pack_config import PackConfig
from toolpen_sdk.progress import waiting


def lock_for(config: PackConfig, target: Target) -> Lock | None:
    """Return the lock to build from, or None if this installation has all that the pack needs."""
    if target.is_this_python and not has_dependencies(config):
        return read_lock(config)
    lock = lock_or_resolution(config)
    if Version(target.python_version) < Version(lock.inputs.python):
        raise PackError(
            f"the pack's dependencies need Python {lock.inputs.python} or later, but its image "
            f"would have {target.python_version}. Run toolpen with a Python that fits, or name a "
            "`base` that has one."
        )
    return lock


def host_dependencies(config: PackConfig) -> Path:
    """Return a folder with the lock's wheels for this machine, to be put on the import path."""
    with trusting():  # The caller is about to run the pack's code on this machine.
        lock = lock_for(config, Target())
        return _install_lock(lock, Target(), config) if lock else cache_section("wheels", "none")


def wheels_layer(lock: Lock | None, target: Target, config: PackConfig | None) -> Record:
    """Return the layer of a lock's wheels. With no lock, it has this installation's libraries."""

    def make() -> Record:
        if lock is None:
            return dependencies_layer(installed_with_requirements(SDK_LIBRARIES).values(), target)
        folder = _install_lock(lock, target, config)
        return dependencies_layer(metadata.distributions(path=[str(folder)]), target)

    return remember("dependencies", (_key(lock) if lock else sys.prefix, target.key), make)


def install_unlocked(requirements: str, target: Target, *options: str) -> Path:
    """Return a folder with these requirements installed, from the user's index."""

    def fill(folder: Path) -> None:
        _install(folder, requirements, target, options)

    return remember_folder("wheels", (requirements, options, target.key), fill)


def _key(lock: Lock) -> tuple[object, ...]:
    return lock.requirements, lock.inputs.source_builds, sorted(lock.sources.items())


def _install_lock(lock: Lock, target: Target, config: PackConfig | None) -> Path:
    """Return a folder with exactly the lock's wheels. Nothing else is asked of an index."""
    project = config.root if config else None

    def fill(folder: Path) -> None:
        for requirements, options in _batches(lock, config):
            _install(folder, requirements, target, ["--no-deps", *options], project)

    return remember_folder("wheels", (_key(lock), target.key), fill)


def _batches(lock: Lock, config: PackConfig | None) -> Iterator[tuple[str, list[str]]]:
    """Yield the requirements for each run of uv, with the options that say where they are."""
    sources = locked_sources(config, lock) if config else {}
    downloads: dict[tuple[str, ...], str] = {}
    libraries = []
    for pin in lock.pins:
        index = sources[pin.name].index_options if pin.name in sources else []
        if config and pin.version and pin.name in lock.inputs.source_builds:
            libraries.append(
                _from_file(pin.name, sdist_wheel(pin, config.root, index), pin.requirement.marker)
            )
        else:
            downloads[tuple(index)] = downloads.get(tuple(index), "") + f"{pin}\n"
    for options, requirements in downloads.items():
        yield requirements, ["--require-hashes", *options]
    for name, source in sources.items():
        if config and source.is_library:
            pinned = lock.sources[name]
            wheel = library_wheel(name, source, pinned.revision, config.root)
            libraries.append(_from_file(name, wheel, pinned.marker))
    if libraries:
        # uv's own cache would go by a wheel's path and time, and not by its content.
        yield "\n".join(libraries), ["--no-index", "--no-cache"]


def _from_file(name: str, wheel: Path, marker: object) -> str:
    requirement = f"{name} @ {wheel.as_uri()}"
    return f"{requirement} ; {marker}" if marker else requirement


def _install(
    folder: Path,
    requirements: str,
    target: Target,
    options: Sequence[str],
    project: Path | None = None,
) -> None:
    arguments = ["--target", str(folder), "--link-mode", "copy", "--no-sources", *options]
    if target.wheel_platform:
        arguments += ["--python-platform", target.wheel_platform]
        arguments += ["--python-version", target.python_version]
    with draft() as listing, waiting("Installing the dependencies"):
        listing.write_text(requirements, encoding="utf-8")
        run_uv("install", [*arguments, "-r", str(listing)], project)
