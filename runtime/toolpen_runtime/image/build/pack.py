"""Building a pack's image."""

from __future__ import annotations

import re
import sys
from collections.abc import Callable, Iterable
from pathlib import Path

import toolpen_sdk
from toolpen_runtime.image.base.bases import (
    Base,
    Progress,
    choose_base,
    default_reference,
    no_base,
    quietly,
    with_libraries,
)
from toolpen_runtime.image.build.contents import pack_files
from toolpen_runtime.image.build.snapshot import Snapshot, snapshot
from toolpen_runtime.image.store import layout
from toolpen_runtime.image.store.cache import Record, remember, watch
from toolpen_runtime.image.store.model import Image
from toolpen_runtime.image.store.platforms import Target, host_platform, parse_platform
from toolpen_sdk.errors import PackError
from toolpen_sdk.manifest import GateRecord, Manifest, ToolEntry
from toolpen_sdk.pack_config import PackConfig

# Reading the tools runs the pack's code in a cell, so the builder's caller supplies the means.
ToolReader = Callable[[Snapshot], tuple[ToolEntry, ...]]


def build_image(
    config: PackConfig,
    read_tools: ToolReader,
    *,
    gate: GateRecord | None,
    platform: str | None = None,
    progress: Progress | None = None,
) -> Image:
    """Build the image into the cache. Without the gate's record it cannot be published."""
    progress = progress or quietly
    files = pack_files(config)
    base = _base(config, parse_platform(platform), progress)
    return _build(config, read_tools, files, base, gate, progress)


def development_image(
    config: PackConfig,
    read_tools: ToolReader,
    *,
    native: bool = False,
    progress: Progress = quietly,
) -> Image:
    """Build with no gate, or give the last such image if none of the pack's files has changed."""
    files = pack_files(config)

    def make() -> Record:
        watch(config.root / "pyproject.toml")
        base = no_base() if native else _base(config, host_platform(), progress)
        return _build(config, read_tools, files, base, None, progress).record()

    # The time of the last change tells of an edit even when a program has put the time of writing back.
    changes = [
        (path, file.stat().st_ctime_ns, file.stat().st_mtime_ns) for path, file in files.items()
    ]
    key = (repr(config), changes, native, sys.version, sys.prefix, toolpen_sdk.__file__)
    return Image.from_cache(remember("development", key, make)["digest"])


def environment_image(
    config: PackConfig,
    programs: Iterable[str] = (),
    extra_parts: Callable[[Target], dict[str, Record]] = lambda target: {},
) -> Image:
    """Return an image for this machine with all that a pack needs, but none of its own files."""
    from toolpen_runtime.image.build.assembly import assemble
    from toolpen_runtime.image.build.installation import toolpen_layer
    from toolpen_runtime.image.build.wheels import lock_for, wheels_layer

    base = _base(config, host_platform(), quietly)
    _check_python(config, base.target)
    parts = {
        **extra_parts(base.target),
        "dependencies": wheels_layer(lock_for(config, base.target), base.target, config.root),
        "toolpen": toolpen_layer(base.target, with_sdk=True),
    }
    needs = [need for part in parts.values() for need in part.get("needs", ())]
    return assemble(with_libraries(base, needs), parts)


def host_import_path(config: PackConfig) -> tuple[Path, Path]:
    """Return the folders of toolpen and of a pack's dependencies, for this machine's Python."""
    from toolpen_runtime.image.build.installation import toolpen_layer
    from toolpen_runtime.image.build.native import folder_of
    from toolpen_runtime.image.build.wheels import lock_for, wheels_layer

    dependencies = wheels_layer(lock_for(config, Target()), Target(), config.root)
    library = toolpen_layer(Target(), with_sdk=True)
    return folder_of(library, layout.LIB), folder_of(dependencies, layout.DEPS)


def pack_metadata(config: PackConfig) -> dict[str, bytes]:
    """Return the files by which `importlib.metadata` knows a pack, as seen from the import path."""
    stem = re.sub(r"[^\w.]+", "_", config.name) + "-" + re.sub(r"[^\w.]+", "_", config.version)
    metadata = f"Metadata-Version: 2.1\nName: {config.name}\nVersion: {config.version}\n"
    return {f"{stem}.dist-info/METADATA": metadata.encode()}


def _base(config: PackConfig, platform: str, progress: Progress) -> Base:
    from toolpen_runtime.image.lock.locking import pinned_bases

    reference = config.base or default_reference(platform)
    if reference and (digest := pinned_bases(config).get(reference)):
        reference = f"{reference}@{digest}"
    return choose_base(reference, platform, progress)


def _build(
    config: PackConfig,
    read_tools: ToolReader,
    files: dict[str, Path],
    base: Base,
    gate: GateRecord | None,
    progress: Progress,
) -> Image:
    from toolpen_runtime.image.build.assembly import assemble, code_layer
    from toolpen_runtime.image.build.installation import toolpen_layer
    from toolpen_runtime.image.build.sbom import bill_of_materials
    from toolpen_runtime.image.build.wheels import lock_for, wheels_layer

    lock = lock_for(config, base.target)
    _check_python(config, base.target)
    dependencies = wheels_layer(lock, base.target, config.root, progress)
    base = with_libraries(base, dependencies["needs"])

    documents = {layout.SBOM: bill_of_materials(config, base, dependencies["distributions"])}
    if lock:
        documents[layout.LOCK] = str(lock).encode()

    progress("Reading the tools")
    with snapshot(config, files) as source:
        tools = read_tools(source)
        code = code_layer({**source.files, **documents}, base.target)
    versions = {one["name"]: one["version"] for one in dependencies["distributions"]}
    # Reading it back applies a loader's limits now, and not on the day that someone loads the pack.
    manifest = Manifest.from_json(
        Manifest(config.name, config.version, config.description, tools, versions, gate).to_json()
    )
    parts = {
        "dependencies": dependencies,
        "toolpen": toolpen_layer(base.target, with_sdk=True),
        "pack": code,
    }
    return assemble(base, parts, manifest)


def _check_python(config: PackConfig, target: Target) -> None:
    from packaging.specifiers import SpecifierSet

    allowed = SpecifierSet(config.requires_python or "")
    if not any(f"{target.python_version}.{micro}" in allowed for micro in range(30)):
        raise PackError(
            f"the pack requires Python {config.requires_python}, but its image would have {target.python_version}. "
            "Run toolpen with a Python that fits, or name a `base` that has one."
        )
