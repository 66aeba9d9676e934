"""The code cell's image. It is on the path of every start, so a cached one is found with few imports."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable

from toolpen_runtime.image.store.cache import Record, remember
from toolpen_runtime.image.store.model import Image


def code_image(
    additional_imports: Iterable[str] = (), base: str | None = None, *, native: bool = False
) -> Image:
    """Give an image with Python, the cell, and this host's copy of each additional module.

    With `native` it has no Python, and is good only for `Image.native_path`.
    """
    names = {name.removesuffix(".*") for name in additional_imports} - {"*"}
    modules = sorted(
        name for name in names if name.partition(".")[0] not in sys.stdlib_module_names
    )
    import_path = [os.path.abspath(folder) for folder in sys.path] if modules else None
    key = (sys.version, sys.base_prefix, __file__, modules, import_path, base, native)
    return Image.from_cache(remember("code", key, lambda: _build(modules, base, native))["digest"])


def _build(modules: list[str], reference: str | None, native: bool) -> Record:
    from toolpen_runtime.image.base.bases import choose_base, no_base, with_libraries
    from toolpen_runtime.image.build.assembly import assemble
    from toolpen_runtime.image.build.installation import toolpen_layer
    from toolpen_runtime.image.store.platforms import host_platform

    base = no_base() if native else choose_base(reference, host_platform())
    if not modules:
        return assemble(base, {"toolpen": toolpen_layer(base.target, with_sdk=False)}).record()

    from toolpen_runtime.image.build.authorized import authorized_layer

    dependencies = authorized_layer(modules, base.target)
    parts = {
        "dependencies": dependencies,
        "toolpen": toolpen_layer(base.target, with_sdk=dependencies["needs_sdk"]),
    }
    return assemble(with_libraries(base, dependencies["needs"]), parts).record()
