"""Choosing a pack's dependencies once, for every platform, and telling when that choice is out of date."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from importlib import metadata
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import canonicalize_name

from toolpen_runtime.image.build.installation import SDK_LIBRARIES
from toolpen_runtime.image.lock.installer import run_uv
from toolpen_runtime.image.lock.lock_file import (
    MAX_BYTES,
    Inputs,
    Lock,
    NewerLockError,
    parse_lock,
    parse_pins,
)
from toolpen_runtime.image.store.cache import draft, remember, watch
from toolpen_sdk.errors import PackError
from toolpen_sdk.pack_config import PackConfig
from toolpen_sdk.storage import write_atomically

_OLDEST_PYTHON = 11
# A marker that can never hold makes uv drop the requirement unasked, even when it is a dependency's.
_NEVER_TOOLPEN = "toolpen; python_version < '0'\n"


def lock_path(config: PackConfig) -> Path:
    return config.root / "toolpen.lock"


def has_dependencies(config: PackConfig) -> bool:
    return bool(_inputs(config).dependencies)


def lock_problem(config: PackConfig) -> str | None:
    """Say why the pack's lock cannot be used. A missing one is no problem: the builder writes it."""
    try:
        _inputs(config)
        read_lock(config)
    except PackError as error:
        return str(error)
    return None


def read_lock(config: PackConfig) -> Lock | None:
    """Give the pack's lock, if it has one. Raise if it is stale."""
    lock = _stored(config)
    if lock and (reason := next(_reasons_stale(lock, _inputs(config)), None)):
        raise PackError(f"{lock_path(config)} is stale: {reason}. Run `toolpen lock`.")
    return lock


def lock_or_resolution(config: PackConfig) -> Lock:
    """Give the pack's lock, or else one that is kept in the cache, so that the folder is not written to."""
    if lock := read_lock(config):
        return lock
    key = (config.root, _inputs(config), [str(library) for library in _sdk_requirements()])
    record = remember("resolution", key, lambda: {"text": str(_resolve(config, None))})
    return parse_lock(record["text"].encode(), "the cached resolution")


def update_lock(
    config: PackConfig, upgrade: bool = False, bases: Mapping[str, str] | None = None
) -> bool:
    """Write the lock, moving only the versions that must move unless `upgrade` is set. Tell whether it changed."""
    try:
        old = _stored(config)
    except NewerLockError:
        raise
    except PackError:
        if not upgrade:
            raise
        old = None
    if upgrade:
        new = _resolve(config, None, upgrade=True)
    else:
        new = (
            old if old and not any(_reasons_stale(old, _inputs(config))) else _resolve(config, old)
        )
    new = replace(new, bases=(old.bases if old else {}) if bases is None else bases)
    if changed := old is None or str(new) != str(old):
        write_atomically(lock_path(config), str(new))
    return changed


def pinned_bases(config: PackConfig) -> Mapping[str, str]:
    """Give the digests in the pack's lock, stale or not."""
    with suppress(PackError):
        if lock := _stored(config):
            return lock.bases
    return {}


def _stored(config: PackConfig) -> Lock | None:
    watch(path := lock_path(config))
    if not path.exists():
        return None
    if not path.is_file():
        raise PackError(f"{path} should be a file. Remove it, and run `toolpen lock`.")
    with open(path, "rb") as file:
        return parse_lock(file.read(MAX_BYTES + 1), str(path))


def _inputs(config: PackConfig) -> Inputs:
    place = config.root / "pyproject.toml"
    dependencies = set()
    for text in config.dependencies:
        try:
            requirement = Requirement(text)
        except InvalidRequirement as error:
            raise PackError(f"{place}: a dependency is malformed. {error}") from None
        requirement.name = canonicalize_name(requirement.name)
        if requirement.name == "toolpen":
            continue
        if requirement.url and not re.fullmatch(r"https?://[^@?]+\.whl(#.*)?", requirement.url):
            raise PackError(
                f"{place}: `{requirement.name}` is not at a public address of a wheel, so it cannot be locked by hash. "
                "Ask for it by name, with its wheel on an index or in a folder named by `find-links` in [tool.uv]."
            )
        dependencies.add(str(requirement))
    builds = sorted({canonicalize_name(name) for name in config.source_builds})
    if wrong := [name for name in builds if not re.fullmatch(r"[a-z0-9][a-z0-9-]*", name)]:
        raise PackError(
            f"{place}: `source-builds` takes the names of distributions, and {wrong[0]!r} is not one."
        )
    return Inputs(tuple(sorted(dependencies)), _oldest_python(config), tuple(builds))


def _oldest_python(config: PackConfig) -> str:
    """Give the oldest Python that the lock must serve. Its markers cover every later one."""
    place = f"{config.root / 'pyproject.toml'}: requires-python = {config.requires_python!r}"
    try:
        allowed = SpecifierSet(config.requires_python or "")
    except InvalidSpecifier:
        raise PackError(f"{place} is malformed. Write it like '>=3.11'.") from None
    for minor in range(_OLDEST_PYTHON, 30):
        if any(f"3.{minor}.{micro}" in allowed for micro in range(30)):
            return f"3.{minor}"
    raise PackError(f"{place} allows no Python from 3.{_OLDEST_PYTHON} on, and a cell needs one.")


def _sdk_requirements() -> list[Requirement]:
    """Give the SDK's libraries, with the versions that this release of toolpen asks for."""
    wanted = {name: Requirement(name) for name in SDK_LIBRARIES}
    with suppress(metadata.PackageNotFoundError):
        for requirement in map(Requirement, metadata.requires("toolpen") or ()):
            if (name := canonicalize_name(requirement.name)) in wanted and not requirement.marker:
                wanted[name] = requirement
    return list(wanted.values())


def _reasons_stale(lock: Lock, inputs: Inputs) -> Iterator[str]:
    for text in sorted(set(inputs.dependencies) - set(lock.inputs.dependencies)):
        yield f"pyproject.toml now asks for `{text}`"
    for text in sorted(set(lock.inputs.dependencies) - set(inputs.dependencies)):
        yield f"pyproject.toml no longer asks for `{text}`"
    if lock.inputs != inputs:
        yield "`requires-python` or `source-builds` has changed"
    for requirement in (*map(Requirement, inputs.dependencies), *_sdk_requirements()):
        versions = [
            pin.version for pin in lock.pins if pin.name == canonicalize_name(requirement.name)
        ]
        fitting = (
            version is None or requirement.specifier.contains(version, True) for version in versions
        )
        if not requirement.marker and not any(fitting):
            yield f"it has no version that satisfies `{requirement}`"


def _resolve(config: PackConfig, old: Lock | None, upgrade: bool = False) -> Lock:
    inputs = _inputs(config)
    with draft() as folder:
        folder.mkdir()
        wanted, overrides, output = (
            folder / "dependencies.in",
            folder / "overrides.txt",
            folder / "pins.txt",
        )
        wanted.write_text(
            "\n".join([*inputs.dependencies, *map(str, _sdk_requirements())]), encoding="utf-8"
        )
        overrides.write_text(_NEVER_TOOLPEN)
        # uv prefers the versions in its output file. At first those are the ones that the author's toolpen runs with.
        output.write_text(old.requirements if old else _installed_libraries(), encoding="utf-8")
        options = [
            "--universal",
            "--generate-hashes",
            "--no-header",
            "--no-annotate",
            "--no-sources",
        ]
        options += ["--python-version", inputs.python, *["--upgrade"] * upgrade]
        options += ["--overrides", overrides.as_uri()]  # uv would split a plain path at its spaces.
        run_uv("compile", [wanted, "-o", output, *options], config.root, inputs.source_builds)
        # The user's settings can make uv write the index's address, which is no part of the lock.
        lines = [
            line
            for line in output.read_text(encoding="utf-8").splitlines()
            if not line.startswith("-")
        ]
    return Lock(inputs, parse_pins("\n".join(lines), "uv's resolution"))


def _installed_libraries() -> str:
    return "".join(f"{name}=={metadata.version(name)}\n" for name in SDK_LIBRARIES)
