"""Building a pack's image."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

import toolpen_sdk
from toolpen_runtime.image.base import bases
from toolpen_runtime.image.base.model import Base
from toolpen_runtime.image.build.assembly import assemble, code_layer
from toolpen_runtime.image.build.contents import pack_files
from toolpen_runtime.image.build.environment import console_scripts
from toolpen_runtime.image.build.installation import toolpen_layer
from toolpen_runtime.image.build.metadata import pack_metadata, pack_scripts
from toolpen_runtime.image.build.native import folder_of
from toolpen_runtime.image.build.sbom import bill_of_materials
from toolpen_runtime.image.build.snapshot import Snapshot, snapshot
from toolpen_runtime.image.build.wheels import lock_for, wheels_layer
from toolpen_runtime.image.lock.lock_file import Lock
from toolpen_runtime.image.lock.locking import allows_python, pinned_bases
from toolpen_runtime.image.lock.trust import trusting
from toolpen_runtime.image.store import layout
from toolpen_runtime.image.store.cache import Record, remember, watch
from toolpen_runtime.image.store.layers import Entry
from toolpen_runtime.image.store.model import Image
from toolpen_runtime.image.store.platforms import Target, parse_platform
from toolpen_sdk.errors import PackError
from toolpen_sdk.manifest import GateRecord, Manifest, ToolEntry
from toolpen_sdk.packs.pack_config import PackConfig

# Reading the tools runs the pack's code in a cell, so the builder's caller supplies the means.
ToolReader = Callable[[Snapshot], tuple[ToolEntry, ...]]


def build_image(
    source: Snapshot,
    read_tools: ToolReader,
    *,
    gate: GateRecord | None,
    platform: str | None = None,
) -> Image:
    """Build the image into the cache. Without the gate's record it cannot be published."""
    with trusting(source.config.server is None):
        return _build(source, read_tools, _base(source.config, platform), gate)


def development_image(
    config: PackConfig,
    read_tools: ToolReader,
    *,
    native: bool = False,
    platform: str | None = None,
) -> Image:
    """Build with no gate, or return the last such image if nothing in it has changed."""
    files = pack_files(config)

    def make() -> Record:
        watch(config.root / "pyproject.toml")
        base = bases.no_base() if native else _base(config, platform)
        with trusting(native), snapshot(config) as source:
            return _build(source, read_tools, base, None).record()

    # The ctime tells of an edit even when a program has put the time of writing back.
    changes = [
        (path, file.stat().st_ctime_ns, file.stat().st_mtime_ns) for path, file in files.items()
    ]
    installation = (sys.version, sys.prefix, toolpen_sdk.__file__)
    key = (repr(config), changes, native, parse_platform(platform), installation)
    return Image.from_cache(remember("development", key, make)["digest"])


def environment_image(
    config: PackConfig,
    programs: Iterable[str] = (),
    extra_parts: Callable[[Target], dict[str, Record]] = lambda target: {},
    platform: str | None = None,
) -> Image:
    """Return an image with all that a pack needs, but none of its own files."""
    base = _base(config, platform)
    parts = {
        **extra_parts(base.target),
        "dependencies": wheels_layer(_lock(config, base.target), base.target, config),
        "toolpen": toolpen_layer(base, with_sdk=True),
    }
    return assemble(_with_system_files(base, config, parts, programs), parts)


def host_import_path(config: PackConfig) -> tuple[Path, Path]:
    """Return the folders of toolpen and of a pack's dependencies, for this machine's Python."""
    with trusting():  # The caller is about to run the pack's code on this machine.
        dependencies = wheels_layer(lock_for(config, Target()), Target(), config)
    library = toolpen_layer(bases.no_base(), with_sdk=True)
    return folder_of(library, layout.LIB), folder_of(dependencies, layout.DEPS)


def _build(source: Snapshot, read_tools: ToolReader, base: Base, gate: GateRecord | None) -> Image:
    config = source.config
    lock = _lock(config, base.target)
    parts = {
        "dependencies": wheels_layer(lock, base.target, config),
        "toolpen": toolpen_layer(base, with_sdk=True),
    }
    distributions = parts["dependencies"]["distributions"]
    tools = read_tools(source)
    programs = {name for entry in tools for name in entry.spec.grants.programs}
    base = _with_system_files(base, config, parts, programs)
    entries: dict[str, Entry] = {
        **source.files,
        **{f"{layout.PACK}/{name}": text for name, text in pack_metadata(config).items()},
        **console_scripts(pack_scripts(config)),
        layout.SBOM: bill_of_materials(config, base, distributions, lock, programs),
    }
    if lock:
        entries[layout.LOCK] = str(lock).encode()
    parts["pack"] = code_layer(entries, base.target)
    versions = {one["name"]: one["version"] for one in distributions}
    manifest = Manifest(config.name, config.version, config.description, tools, versions, gate)
    # Reading it back applies the limits now, and not on the day that someone loads the pack.
    return assemble(base, parts, Manifest.from_json(manifest.to_json()))


def _base(config: PackConfig, platform: str | None) -> Base:
    platform = parse_platform(platform)
    reference = config.base or bases.default_reference(platform)
    pinned = pinned_bases(config)
    if reference and reference in pinned:
        reference = f"{reference}@{pinned[reference]}"
    return bases.choose_base(reference, platform)


def _lock(config: PackConfig, target: Target) -> Lock | None:
    if not allows_python(config, target.python_version):
        raise PackError(
            f"the pack requires Python {config.requires_python}, but its image would have "
            f"{target.python_version}. Run toolpen with a Python that fits, or name a `base` that "
            "has one."
        )
    return lock_for(config, target)


def _with_system_files(
    base: Base, config: PackConfig, parts: Mapping[str, Record], programs: Iterable[str]
) -> Base:
    """Add the libraries that the wheels need, and the programs that no wheel provides."""
    needs = [need for part in parts.values() for need in part.get("needs", ())]
    scripts = {name for part in parts.values() for name in part.get("scripts", ())}
    provided = {"python", "python3", f"python{base.target.python_version}"}
    missing = set(programs) - provided - scripts - set(pack_scripts(config))
    return bases.with_programs(bases.with_libraries(base, needs), missing)
