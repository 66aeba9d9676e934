"""A private copy of the files that go into an image. Its layer and its manifest are made from it.

Imported where it lies, a pack could use what its image lacks, such as a neighbouring module or
undeclared data. Python would also prefer any bytecode left there, which may declare other tools
and grants than the source does.
"""

from __future__ import annotations

import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from toolpen_runtime.image.store.cache import draft
from toolpen_sdk.app_code import trim
from toolpen_sdk.packs.pack_config import PackConfig


@dataclass(frozen=True)
class Snapshot:
    """`files` has each copy by its path in the image."""

    root: Path
    source_root: Path
    files: Mapping[str, Path]


@contextmanager
def snapshot(config: PackConfig, files: Mapping[str, Path]) -> Iterator[Snapshot]:
    """Copy a pack's files, less the statements that `omit-app-code` leaves out."""
    trimmed = trim(config).encoded()
    with draft() as folder:
        root = folder.resolve() / config.root.name  # A project with no name has its folder's.
        copies = {
            file: root / file.relative_to(config.root)
            for file in (config.root / "pyproject.toml", *files.values())
        }
        for file, copy in copies.items():
            copy.parent.mkdir(parents=True, exist_ok=True)
            if file in trimmed:
                copy.write_bytes(trimmed[file])
            else:
                shutil.copyfile(file, copy)
        source_root = root / config.source_root.relative_to(config.root)
        yield Snapshot(root, source_root, {path: copies[file] for path, file in files.items()})
