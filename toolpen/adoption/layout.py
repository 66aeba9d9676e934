"""The settings that say which files a pack has, and how they import each other."""

from __future__ import annotations

import glob
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from toolpen.adoption.recovery import Target
from toolpen.adoption.settings import Table
from toolpen_sdk.packs.pack_modules import dotted_name


@dataclass(frozen=True)
class Layout:
    root: Path
    files: Sequence[Path]
    import_folders: Sequence[Path] = ()
    data: Sequence[Path] = ()

    @property
    def source_root(self) -> Path:
        source = self.root / "src"
        places = [*self.files, *self.import_folders, *self.data]
        return source if all(place.is_relative_to(source) for place in places) else self.root

    def settings(self) -> Table:
        source = self.source_root
        table: Table = {"modules": [file.relative_to(source).as_posix() for file in self.files]}
        folders = [
            one.relative_to(source).as_posix() for one in self.import_folders if one != source
        ]
        if folders:
            table["import-paths"] = folders
        if self.data:
            table["data"] = [
                glob.escape(one.relative_to(self.root).as_posix()) for one in self.data
            ]
        return table

    def spell(self, target: Target) -> str:
        """Return a function as `module:name`."""
        module = dotted_name(target.file.relative_to(self.source_root).as_posix())
        return f"{module}:{target.name}"
