"""Choosing the files of a project that its tests get."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase
from pathlib import Path

from toolpen_runtime.image.build.authorized import imported_modules
from toolpen_runtime.image.build.contents import check_size
from toolpen_sdk.packs.pack_config import PackConfig

# Hidden files, such as .env and .git, are where a project's keys lie.
_LEFT_OUT = (".*", "*.env", "*.env.*", "__pycache__", "*.oci.tar", "*.egg-info", "node_modules")
_KEPT = (".pytest.ini", ".pytest.toml", ".coveragerc")
_TEST_FOLDERS = ("test", "tests")
MAX_STRAY_FILE_BYTES = 10 << 20
"""A larger file is copied only from a folder of tests, or as the pack's own `data`."""


def project_files(config: PackConfig) -> dict[str, Path]:
    """Return the files that the pack's tests may need, by their paths in the project."""
    if config.tests == ():
        return {}
    files = {}
    for file in _walk(config.root, config.root):
        relative = file.relative_to(config.root)
        is_test_data = any(part in _TEST_FOLDERS for part in relative.parts)
        if is_test_data or file.stat().st_size <= MAX_STRAY_FILE_BYTES:
            files[relative.as_posix()] = file
    advice = "Move what the tests do not need out of it."
    check_size(files, f"the project in {config.root}", advice)
    return files


def _walk(folder: Path, root: Path) -> Iterator[Path]:
    for path in sorted(folder.iterdir()):
        real = Path(os.path.realpath(path))
        if not real.is_relative_to(root) or any(map(_is_left_out, real.relative_to(root).parts)):
            continue
        if path.is_file() and not _is_left_out(path.name):
            yield path
        elif path.is_dir() and real == path and not _is_environment(path):
            yield from _walk(path, root)


def _is_left_out(name: str) -> bool:
    return name not in _KEPT and any(fnmatchcase(name.lower(), one) for one in _LEFT_OUT)


def _is_environment(folder: Path) -> bool:
    return (folder / "pyvenv.cfg").exists() or (folder / "conda-meta").exists()


def imported_by_tests(config: PackConfig, files: Iterable[Path]) -> set[str]:
    """Return the top-level modules that the tests import, less the standard library's."""
    tests = [file for file in files if _is_test_code(file.relative_to(config.root))]
    return {name.partition(".")[0] for file in tests for name in imported_modules(file)}


def _is_test_code(path: Path) -> bool:
    is_named_so = path.stem == "conftest" or "test" in path.stem.split("_")
    return is_named_so or any(part in _TEST_FOLDERS for part in path.parts)
