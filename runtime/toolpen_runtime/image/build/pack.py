"""Building a pack's image."""

from __future__ import annotations

import sys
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
from toolpen_runtime.image.store import layout
from toolpen_runtime.image.store.cache import Record, remember, watch
from toolpen_runtime.image.store.model import Image
from toolpen_runtime.image.store.platforms import Target, host_platform, parse_platform
from toolpen_sdk.errors import PackError
from toolpen_sdk.manifest import GateRecord, Manifest
from toolpen_sdk.pack_config import PackConfig


def build_image(
    config: PackConfig,
    *,
    gate: GateRecord | None,
    platform: str | None = None,
    progress: Progress | None = None,
) -> Image:
    """Build the image into the cache. Without the gate's record it cannot be published."""
    progress = progress or quietly
    files = pack_files(config)
    return _build(config, files, _base(config, parse_platform(platform), progress), gate, progress)


def development_image(
    config: PackConfig, *, native: bool = False, progress: Progress = quietly
) -> Image:
    """Build with no gate, or give the last such image if none of the pack's files has changed."""
    files = pack_files(config)

    def make() -> Record:
        watch(config.root / "pyproject.toml")
        base = no_base() if native else _base(config, host_platform(), progress)
        return _build(config, files, base, None, progress).record()

    # The time of the last change tells of an edit even when a program has put the time of writing back.
    changes = [
        (path, file.stat().st_ctime_ns, file.stat().st_mtime_ns) for path, file in files.items()
    ]
    key = (repr(config), changes, native, sys.version, sys.prefix, toolpen_sdk.__file__)
    return Image.from_cache(remember("development", key, make)["digest"])


def _base(config: PackConfig, platform: str, progress: Progress) -> Base:
    from toolpen_runtime.image.lock.locking import pinned_bases

    reference = config.base or default_reference(platform)
    if reference and (digest := pinned_bases(config).get(reference)):
        reference = f"{reference}@{digest}"
    return choose_base(reference, platform, progress)


def _build(
    config: PackConfig,
    files: dict[str, Path],
    base: Base,
    gate: GateRecord | None,
    progress: Progress,
) -> Image:
    from toolpen_runtime.image.build.assembly import assemble, code_layer
    from toolpen_runtime.image.build.installation import toolpen_layer
    from toolpen_runtime.image.build.native import folder_of
    from toolpen_runtime.image.build.sbom import bill_of_materials
    from toolpen_runtime.image.build.schemas import read_tools
    from toolpen_runtime.image.build.snapshot import snapshot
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
        # The layer comes first, since importing the pack may write to its files.
        code = code_layer({**source.files, **documents}, base.target)
        tools = read_tools(
            config,
            source,
            folder_of(toolpen_layer(Target(), with_sdk=True), layout.LIB),
            folder_of(wheels_layer(lock, Target(), config.root, progress), layout.DEPS),
        )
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
