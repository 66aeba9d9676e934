"""Letting a pack that is not installed read its own version with `importlib.metadata`."""

from __future__ import annotations

import re
import sys
from importlib import metadata
from pathlib import Path
from typing import Any


def provide_metadata(name: str, version: str, root: Path) -> None:
    try:
        metadata.distribution(name)
    except (metadata.PackageNotFoundError, ValueError):
        sys.meta_path.append(_Finder(_Distribution(name, version, root)))


class _Distribution(metadata.Distribution):
    def __init__(self, name: str, version: str, root: Path) -> None:
        self._text = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
        self._root = root

    def read_text(self, filename: str) -> str | None:
        return self._text if filename == "METADATA" else None

    def locate_file(self, path: Any) -> Any:
        return self._root / path


class _Finder(metadata.DistributionFinder):
    def __init__(self, distribution: _Distribution) -> None:
        self._distribution = distribution

    def find_spec(self, *_: Any, **__: Any) -> None:
        return None

    def find_distributions(self, context: Any = None) -> list[metadata.Distribution]:
        wanted = _normalised(getattr(context, "name", None) or "")
        return [self._distribution] if wanted == _normalised(self._distribution.name) else []


def _normalised(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()
