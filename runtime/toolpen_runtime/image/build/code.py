"""The code cell's image. Every start needs it, so a cached one is found with few imports."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable

from toolpen_runtime.image.store.cache import Record, remember
from toolpen_runtime.image.store.model import Image
from toolpen_runtime.image.store.platforms import parse_platform


def code_image(
    additional_imports: Iterable[str] = (), base: str | None = None, platform: str | None = None
) -> Image:
    """Return an image with Python, the cell, and this host's copy of each additional module."""
    names = {name.removesuffix(".*") for name in additional_imports} - {"*"}
    modules = sorted(
        name for name in names if name.partition(".")[0] not in sys.stdlib_module_names
    )
    platform = parse_platform(platform)
    import_path = [os.path.abspath(folder) for folder in sys.path] if modules else None
    key = (sys.version, sys.base_prefix, __file__, modules, import_path, base, platform)
    record = remember("code", key, lambda: _build(modules, base, platform))
    return Image.from_cache(record["digest"])


def _build(modules: list[str], reference: str | None, platform: str) -> Record:
    from toolpen_runtime.image.base.bases import choose_base, with_libraries
    from toolpen_runtime.image.build.assembly import assemble
    from toolpen_runtime.image.build.installation import toolpen_layer

    base = choose_base(reference, platform)
    if not modules:
        return assemble(base, {"toolpen": toolpen_layer(base, with_sdk=False)}).record()

    from toolpen_runtime.image.build.authorized import authorized_layer

    dependencies = authorized_layer(modules, base.target)
    parts = {
        "dependencies": dependencies,
        "toolpen": toolpen_layer(base, with_sdk=dependencies["needs_sdk"]),
    }
    return assemble(with_libraries(base, dependencies["needs"]), parts).record()
