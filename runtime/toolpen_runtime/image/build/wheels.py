"""Installing a lock's wheels into the cache, and making a pack's dependencies layer of them."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from importlib import metadata
from pathlib import Path

from toolpen_runtime.image.base.bases import Progress, quietly
from toolpen_runtime.image.build.distributions import (
    dependencies_layer,
    installed_with_requirements,
)
from toolpen_runtime.image.build.installation import SDK_LIBRARIES
from toolpen_runtime.image.lock.installer import run_uv
from toolpen_runtime.image.lock.lock_file import Lock
from toolpen_runtime.image.lock.locking import has_dependencies, lock_or_resolution, read_lock
from toolpen_runtime.image.store.cache import (
    Record,
    cache_section,
    draft,
    remember,
    remember_folder,
)
from toolpen_runtime.image.store.platforms import Target
from toolpen_sdk.pack_config import PackConfig


def lock_for(config: PackConfig, target: Target) -> Lock | None:
    """Give the lock to build from, or None where the running installation has all that the pack needs."""
    return (
        lock_or_resolution(config)
        if has_dependencies(config) or not target.is_this_python
        else read_lock(config)
    )


def host_dependencies(config: PackConfig) -> Path:
    """Give a folder with the lock's wheels for this machine, to be put on the import path."""
    lock = lock_for(config, Target())
    return _locked_wheels(lock, Target(), config.root) if lock else cache_section("wheels", "none")


def wheels_layer(
    lock: Lock | None, target: Target, project: Path | None, progress: Progress = quietly
) -> Record:
    """Give the layer of a lock's wheels. With no lock, it has the libraries that the running SDK uses."""

    def make() -> Record:
        if lock is None:
            return dependencies_layer(installed_with_requirements(SDK_LIBRARIES).values(), target)
        progress("Installing the locked wheels")
        folder = _locked_wheels(lock, target, project)
        return dependencies_layer(metadata.distributions(path=[str(folder)]), target)

    source = (lock.requirements, lock.inputs.source_builds) if lock else sys.prefix
    return remember("dependencies", (source, target.key), make)


def install(
    requirements: str,
    target: Target,
    project: Path | None,
    source_builds: Sequence[str] = (),
    *,
    hashed: bool = True,
) -> Path:
    """Give a folder with exactly these requirements installed. Nothing is resolved, so nothing else is asked for."""

    def fill(folder: Path) -> None:
        options = ["--no-deps", "--link-mode", "copy", *["--require-hashes"] * hashed]
        if target.wheel_platform:
            options += [
                "--python-platform",
                target.wheel_platform,
                "--python-version",
                target.python_version,
            ]
        with draft() as listing:
            listing.write_text(requirements, encoding="utf-8")
            run_uv("install", ["--target", folder, "-r", listing, *options], project, source_builds)

    return remember_folder("wheels", (requirements, source_builds, target.key), fill)


def _locked_wheels(lock: Lock, target: Target, project: Path | None) -> Path:
    return install(lock.requirements, target, project, lock.inputs.source_builds)
