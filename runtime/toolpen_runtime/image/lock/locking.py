"""A pack's lock: reading it, bringing it up to date, and telling when it is stale."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import InvalidWheelFilename, canonicalize_name, parse_wheel_filename
from packaging.version import Version

from toolpen_runtime.image.lock import checkouts
from toolpen_runtime.image.lock.installer import wheel_folders
from toolpen_runtime.image.lock.libraries import current_revision, file_digest, metadata_digest
from toolpen_runtime.image.lock.lock_file import (
    MAX_BYTES,
    SDK_REQUIREMENTS,
    Inputs,
    Lock,
    NewerLockError,
    parse_lock,
)
from toolpen_runtime.image.lock.resolver import resolve
from toolpen_runtime.image.lock.sources import Source, find_sources
from toolpen_runtime.image.store.cache import remember, watch
from toolpen_sdk.errors import PackError
from toolpen_sdk.packs.pack_config import PackConfig
from toolpen_sdk.storage import write_atomically

_OLDEST_PYTHON = 11
_NEEDS_PYTHON = re.compile(r"(?:requires|satisfy)\s+Python\s*>=(3\.\d+)")


def lock_path(config: PackConfig) -> Path:
    return config.root / "toolpen.lock"


def has_dependencies(config: PackConfig) -> bool:
    return bool(_inputs(config).dependencies)


def lock_problem(config: PackConfig) -> str | None:
    """Say why the pack's lock cannot be used. A missing one is no problem: a build writes it."""
    try:
        _inputs(config)
        read_lock(config)
    except PackError as error:
        return str(error)
    return None


def read_lock(config: PackConfig) -> Lock | None:
    """Return the pack's lock, if it has one, with its folders' present content. Raise if stale."""
    lock = _stored(config)
    if lock is None:
        return None
    for reason in _reasons_stale(config, lock):
        raise PackError(f"{lock_path(config)} is stale: {reason}. Run `toolpen lock`.")
    return _with_present_content(config, lock)


def lock_or_resolution(config: PackConfig) -> Lock:
    """Return the pack's lock, or else one that is kept in the cache and not in its folder."""
    lock = read_lock(config)
    if lock:
        return lock

    def make() -> dict[str, str]:
        lock = _resolve(config)
        _rebuilt_wheels(config, lock)  # From now on the local wheels are watched.
        return {"text": str(lock)}

    record = remember("resolution", (config.root, _inputs(config), _sources(config)), make)
    return parse_lock(record["text"].encode(), "the cached resolution")


def update_lock(
    config: PackConfig, upgrade: bool = False, bases: Mapping[str, str] | None = None
) -> bool:
    """Write the lock, and return whether it changed. Only `upgrade` moves what need not move."""
    try:
        old = _stored(config)
    except PackError as error:
        if not upgrade or isinstance(error, NewerLockError):
            raise
        old = None
    if old is None or upgrade:
        new = _resolve(config, upgrade=upgrade)
    elif any(_reasons_stale(config, old)):
        new = _resolve(config, _still_valid(config, old))
    else:
        new = _with_present_content(config, old)
    if bases is None:
        bases = old.bases if old else {}
    text = str(replace(new, bases=bases))
    changed = old is None or text != str(old)
    if changed:
        write_atomically(lock_path(config), text)
    return changed


def pinned_bases(config: PackConfig) -> Mapping[str, str]:
    """Return the digests in the pack's lock, stale or not."""
    with suppress(PackError):
        lock = _stored(config)
        if lock:
            return lock.bases
    return {}


def locked_sources(config: PackConfig, lock: Lock) -> dict[str, Source]:
    """Return the source of each name that the lock takes from one."""
    sources = _sources(config)
    waiting = sorted(lock.sources.keys() & sources.keys())
    for name in waiting:
        if sources[name].kind == "git":
            inner = checkouts.sources_within(sources[name], lock.sources[name].revision)
            waiting += sorted(lock.sources.keys() & inner.keys() - sources.keys())
            sources = inner | sources
    for name in lock.sources.keys() - sources.keys():
        raise PackError(f"nothing says where `{name}` comes from. Run `toolpen lock --upgrade`.")
    return {name: sources[name] for name in lock.sources}


def allows_python(config: PackConfig, version: str) -> bool:
    """Return whether `requires-python` allows some release of a version such as `3.12`."""
    try:
        allowed = SpecifierSet(config.requires_python or "")
    except InvalidSpecifier:
        raise PackError(
            f"{_python_setting(config)} is malformed. Write it like '>=3.11'."
        ) from None
    return any(f"{version}.{micro}" in allowed for micro in range(30))


def _resolve(config: PackConfig, old: Lock | None = None, *, upgrade: bool = False) -> Lock:
    """Resolve for every allowed Python, or else from the oldest that the dependencies support."""
    inputs, sources = _inputs(config), _sources(config)
    while True:
        try:
            return resolve(config.root, inputs, sources, old, upgrade=upgrade)
        except PackError as error:
            named = map(Version, _NEEDS_PYTHON.findall(str(error)))
            later = [version for version in named if version > Version(inputs.python)]
            if not later:
                raise
            inputs = replace(inputs, python=str(min(later)))


def _stored(config: PackConfig) -> Lock | None:
    path = lock_path(config)
    watch(path)
    if not path.exists():
        return None
    if not path.is_file():
        raise PackError(f"{path} should be a file. Remove it, and run `toolpen lock`.")
    with open(path, "rb") as file:
        return parse_lock(file.read(MAX_BYTES + 1), str(path))


def _sources(config: PackConfig) -> dict[str, Source]:
    return find_sources(config.root, config.dependencies)


def _inputs(config: PackConfig) -> Inputs:
    place = config.root / "pyproject.toml"
    dependencies = set()
    for text in config.dependencies:
        try:
            requirement = Requirement(text)
        except InvalidRequirement as error:
            raise PackError(f"{place}: a dependency is malformed. {error}") from None
        requirement.name = canonicalize_name(requirement.name)
        if requirement.url and not re.match(r"https?://[^@]*$", requirement.url):
            requirement.url = None  # It is a source, and may hold a password or a local path.
        if requirement.name != "toolpen":
            dependencies.add(str(requirement))
    builds = sorted({canonicalize_name(name) for name in config.source_builds})
    for name in builds:
        if not re.fullmatch(r"[a-z0-9][a-z0-9-]*", name):
            raise PackError(
                f"{place}: `source-builds` takes the names of distributions, "
                f"and {name!r} is not one."
            )
    return Inputs(tuple(sorted(dependencies)), _oldest_python(config), tuple(builds))


def _oldest_python(config: PackConfig) -> str:
    """Return the oldest Python that the lock must serve. Its markers cover every later one."""
    for minor in range(_OLDEST_PYTHON, 30):
        if allows_python(config, f"3.{minor}"):
            return f"3.{minor}"
    raise PackError(f"{_python_setting(config)} allows no Python from 3.{_OLDEST_PYTHON} on.")


def _python_setting(config: PackConfig) -> str:
    return f"{config.root / 'pyproject.toml'}: requires-python = {config.requires_python!r}"


def _reasons_stale(config: PackConfig, lock: Lock) -> Iterator[str]:
    inputs = _inputs(config)
    for text in sorted(set(inputs.dependencies) - set(lock.inputs.dependencies)):
        yield f"pyproject.toml now asks for `{text}`"
    for text in sorted(set(lock.inputs.dependencies) - set(inputs.dependencies)):
        yield f"pyproject.toml no longer asks for `{text}`"
    is_too_old = Version(lock.inputs.python) < Version(inputs.python)
    if is_too_old or lock.inputs.source_builds != inputs.source_builds:
        yield "`requires-python` or `source-builds` has changed"
    for requirement in map(Requirement, (*inputs.dependencies, *SDK_REQUIREMENTS)):
        if not requirement.marker and not lock.satisfies(requirement):
            yield f"it has no version that satisfies `{requirement}`"
    for name in _changed_sources(config, lock):
        yield f"the source of `{name}`, or what it requires, has changed"
    for wheel in _rebuilt_wheels(config, lock).values():
        yield f"{wheel} is not the wheel that was locked"


def _changed_sources(config: PackConfig, lock: Lock) -> Iterator[str]:
    sources = _sources(config)
    for pin in lock.pins:
        is_addressed = pin.requirement.url is not None
        if pin.name in sources and pin.name not in lock.sources and not is_addressed:
            yield pin.name
    for name, pinned in lock.sources.items():
        if name not in sources:
            if not pinned.is_inherited:
                yield name
        elif pinned.origin != sources[name].origin(config.root) or (
            pinned.metadata != metadata_digest(name, sources[name])
        ):
            yield name


def _rebuilt_wheels(config: PackConfig, lock: Lock) -> dict[str, Path]:
    """Return, by name, the wheels in `find-links` folders that differ from the locked ones."""
    rebuilt = {}
    for folder in wheel_folders(config.root):
        watch(folder)
        for path in folder.glob("*.whl"):
            with suppress(InvalidWheelFilename):
                name, version, _, _ = parse_wheel_filename(path.name)
                pins = [pin for pin in lock.pins if (pin.name, pin.version) == (name, str(version))]
                if pins and file_digest(path) not in pins[0].hashes:
                    rebuilt[str(name)] = path
    return rebuilt


def _still_valid(config: PackConfig, lock: Lock) -> Lock:
    """Return a lock less its outdated hashes, which uv would copy over unchecked."""
    outdated = {*_rebuilt_wheels(config, lock), *_changed_sources(config, lock)}
    pins = [replace(pin, hashes=()) if pin.name in outdated else pin for pin in lock.pins]
    return replace(lock, pins=tuple(pins))


def _with_present_content(config: PackConfig, lock: Lock) -> Lock:
    """Return the lock with each folder pinned as it is now. An edit needs no new resolution."""
    pinned = dict(lock.sources)
    for name, source in _sources(config).items():
        if name in pinned and source.kind == "folder":
            pinned[name] = replace(pinned[name], revision=current_revision(name, source))
    return replace(lock, sources=pinned)
