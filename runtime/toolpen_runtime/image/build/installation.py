"""The toolpen layer, copied from the running installation. No index is ever asked for toolpen."""

from __future__ import annotations

import os
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path

import toolpen_runtime
from toolpen_runtime.image.base.model import Base
from toolpen_runtime.image.build.assembly import code_layer
from toolpen_runtime.image.build.environment import environment_files
from toolpen_runtime.image.store import layout
from toolpen_runtime.image.store.cache import Record, remember, watch
from toolpen_runtime.image.store.layers import Entry, Folder

_CELL = (
    "toolpen_runtime/__init__.py",
    "toolpen_runtime/cell",
    "toolpen_sdk/__init__.py",
    "toolpen_sdk/tables.py",
)
# A pack may import any public name, as a script does that has its tools beside its agent.
_SDK = ("toolpen/__init__.py", "toolpen_sdk", "toolpen_runtime")


def toolpen_layer(base: Base, *, with_sdk: bool) -> Record:
    """Return the layer with the cell's program and, for a pack, all of `import toolpen`."""

    def make() -> Record:
        entries: dict[str, Entry] = dict.fromkeys(layout.IMPORT_PATH, Folder())
        entries |= environment_files(base)
        for part in _SDK if with_sdk else _CELL:
            entries.update(installed_files(part))
        return code_layer(entries, base.target)

    key = (base.target.key, base.python, toolpen_runtime.__file__, with_sdk)
    return remember("toolpen", key, make)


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
