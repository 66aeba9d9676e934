"""A private copy of the files that go into an image. Its layer and its manifest are made from it.

Imported where it lies, a pack could use what its image lacks, such as a neighbouring module or
undeclared data. Python would also prefer any bytecode left there, which may declare other tools
and grants than the source does.
"""

from __future__ import annotations

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

from toolpen_runtime.image.build.contents import pack_files
from toolpen_runtime.image.store.cache import draft
from toolpen_sdk.app_code import Trimmed, trim
from toolpen_sdk.packs.pack_config import PackConfig


class Snapshot:
    """Each part is made when first used, so a file that cannot be packed does not stop linting."""

    def __init__(self, config: PackConfig, folder: Path) -> None:
        self.config = config
        self.root = folder / config.root.name  # A project with no name has its folder's.

    @cached_property
    def trimmed(self) -> Trimmed:
        return trim(self.config)

    @cached_property
    def files(self) -> dict[str, Path]:
        """Each copy, by its path in the image."""
        originals, trimmed = pack_files(self.config), self.trimmed.encoded()
        copies = {
            file: self.root / file.relative_to(self.config.root)
            for file in (self.config.root / "pyproject.toml", *originals.values())
        }
        for file, copy in copies.items():
            copy.parent.mkdir(parents=True, exist_ok=True)
            if file in trimmed:
                copy.write_bytes(trimmed[file])
            else:
                shutil.copyfile(file, copy)
        return {path: copies[file] for path, file in originals.items()}

    @property
    def project_files(self) -> dict[str, Path]:
        """Each copy, and that of pyproject.toml, by its path in the project."""
        copies = sorted([self.root / "pyproject.toml", *self.files.values()])
        return {copy.relative_to(self.root).as_posix(): copy for copy in copies}


@contextmanager
def snapshot(config: PackConfig) -> Iterator[Snapshot]:
    """Yield a copy of a pack's files, less the statements that `omit-app-code` leaves out."""
    with draft() as folder:
        yield Snapshot(config, folder.resolve())
