"""The toolpen layer, copied from the running installation. No index is ever asked for toolpen."""

from __future__ import annotations

import os
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path

import toolpen_runtime
from toolpen_runtime.image.build.assembly import code_layer
from toolpen_runtime.image.store import layout
from toolpen_runtime.image.store.cache import Record, remember, watch
from toolpen_runtime.image.store.layers import Entry, Folder
from toolpen_runtime.image.store.platforms import Target

# What the SDK imports in a tool cell.
SDK_LIBRARIES = ("docstring-parser", "pydantic", "typeguard", "typing-extensions")

_CELL = ("toolpen_runtime/__init__.py", "toolpen_runtime/cell")
# A pack's module may import any public name, as a script does that has its tools and its agent side by side.
_SDK = ("toolpen/__init__.py", "toolpen_sdk", "toolpen_runtime")


def toolpen_layer(target: Target, *, with_sdk: bool) -> Record:
    """Give the layer with the cell's program and, for a pack, all that `import toolpen` offers."""

    def make() -> Record:
        entries: dict[str, Entry] = dict.fromkeys(layout.IMPORT_PATH, Folder())
        for part in _SDK if with_sdk else _CELL:
            entries.update(installed_files(part))
        return code_layer(entries, target)

    return remember("toolpen", (target.key, toolpen_runtime.__file__, with_sdk), make)


def installed_files(part: str) -> Iterator[tuple[str, Path]]:
    spec = find_spec(part.partition("/")[0])
    assert spec and spec.origin, "toolpen's packages are installed together"
    root = Path(spec.origin).parents[1]
    watch(root / part)
    files = [root / part] if part.endswith(".py") else []
    for folder, folders, names in os.walk(root / part):
        watch(folder)
        folders[:] = (name for name in folders if name != "__pycache__")
        files += (
            Path(folder, name)
            for name in names
            if name.endswith((".py", ".toml")) and name[0] != "."
        )
    for file in files:
        watch(file)
        yield f"{layout.LIB}/{file.relative_to(root).as_posix()}", file
