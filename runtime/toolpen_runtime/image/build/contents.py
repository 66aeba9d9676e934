"""Choosing the files of a pack's layer: its modules and declared data, and never a secret."""

from __future__ import annotations

import os
import posixpath
import re
from collections.abc import Callable, Iterator
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath

from toolpen_runtime.image.store import layout
from toolpen_runtime.image.store.cache import watch
from toolpen_sdk.errors import PackError
from toolpen_sdk.packs.pack_config import PackConfig
from toolpen_sdk.packs.pack_modules import is_inner_path

MAX_FILES = 50_000
MAX_BYTES = 2 << 30
MAX_WARNINGS = 10

# What is never packed, by the name of the file or of any folder above it.
_BARRED = {
    "is hidden": ".*",
    "holds environment settings": "*.env *.env.*",
    "is a key": "id_rsa* id_dsa* id_ecdsa* id_ed25519* *.key *.p12 *.pfx *.jks *.ppk",
    "is a test": "test tests test_*.py *_test.py conftest.py",
    "is a product of a build": "__pycache__ *.pyc *.oci.tar *.egg-info node_modules",
}
# The header alone would also match a tool that looks for keys, so a key's start must follow it.
# Between them may stand PEM's own fields, and what joins a string's lines in Python, JSON or YAML.
_PRIVATE_KEY = re.compile(
    rb"PRIVATE KEY( BLOCK)?-----"
    rb"""(?>(\\[rn]|[\w-]{1,20}: [^\n]{1,80}\n|b["']|[\s"',+\\]){1,200})[A-Za-z0-9+/]{40}"""
)
# How an image's archive begins. `--output` may have put one where a pattern finds it.
_ARCHIVE_START = b"oci-layout\0"
_SEARCHED_BYTES = 1 << 20
_OUR_PATHS = (*layout.IMPORT_PATH, layout.LOCK, layout.SBOM)


def pack_files(config: PackConfig, warn: Callable[[str], None] = lambda _: None) -> dict[str, Path]:
    """Return each file to pack, by its path in the image."""
    files = {}
    for file in config.python_files():
        if reason := reason_to_leave_out(file, config.root, is_module=True):
            raise PackError(f"the module {file} {reason}, so it cannot go into an image.")
        files[_destination(file, config)] = file
    for pattern in config.data:
        files |= {_destination(file, config): file for file in _data_files(pattern, config, warn)}
    check_size(
        files,
        f"the pack in {config.root}",
        "Narrow `data`, and mount large files through a `files` grant.",
    )
    return files


def check_size(files: dict[str, Path], what: str, advice: str) -> None:
    if len(files) > MAX_FILES or sum(file.stat().st_size for file in files.values()) > MAX_BYTES:
        raise PackError(
            f"{what} exceeds the limit of {MAX_FILES:,} files or {MAX_BYTES >> 30} GiB. {advice}"
        )


def reason_to_leave_out(file: Path, root: Path, *, is_module: bool = False) -> str | None:
    """Return why a file may not be packed. Raise for a link that leads out of the root."""
    if not is_module and (reason := _barred(file, root)):
        return reason
    real = Path(os.path.realpath(file))
    if not real.is_relative_to(root):
        raise PackError(
            f"{file} is a link that leads out of {root}, to {real}. "
            "Copy the file in, or remove the link."
        )
    if real != file and (reason := _barred(real, root)):
        return f"is a link to {real.relative_to(root).as_posix()}, which {reason}"
    if not real.is_file():
        return "is not a regular file"
    with open(real, "rb") as stream:
        start = stream.read(_SEARCHED_BYTES)
    if start.startswith(_ARCHIVE_START):
        return "is an image's archive"
    # Without its zeros, UTF-16 reads as ASCII.
    return "holds a private key" if _PRIVATE_KEY.search(start.replace(b"\0", b"")) else None


def files_under(path: Path) -> Iterator[Path]:
    """Yield a file itself, or all that a folder holds. A link to a folder is not entered."""
    if path.is_symlink() or not path.is_dir():
        yield path
    elif not path.name.startswith("."):
        if path.name != "__pycache__":
            watch(path)
        for child in sorted(path.iterdir()):
            yield from files_under(child)


def _barred(file: Path, root: Path) -> str | None:
    parts = file.relative_to(root).parts
    for reason, patterns in _BARRED.items():
        if any(fnmatchcase(part.lower(), each) for part in parts for each in patterns.split()):
            return reason
    if any((folder / "pyvenv.cfg").exists() for folder in file.parents[: len(parts) - 1]):
        return "belongs to a virtual environment"
    return None


def _data_files(pattern: str, config: PackConfig, warn: Callable[[str], None]) -> list[Path]:
    place = f"{pattern!r} in `data` of {config.root / 'pyproject.toml'}"
    if not is_inner_path(pattern):
        raise PackError(
            f"{place} must be a path inside the pack's folder, such as 'src/rates/*.csv'."
        )
    if any("**" in part and part != "**" for part in PurePosixPath(pattern).parts):
        raise PackError(f"{place} is malformed: `**` must stand alone between slashes.")
    matches = list(config.root.glob(pattern)) or list(config.source_root.glob(pattern))
    if not matches:
        raise PackError(
            f"{place} matches no file. "
            "Write it from the folder of pyproject.toml, with `/` between names."
        )
    reasons = {
        file: reason_to_leave_out(file, config.root)
        for match in matches
        for file in files_under(match)
    }
    left_out = [
        f"{file.relative_to(config.root).as_posix()} {reason}"
        for file, reason in reasons.items()
        if reason
    ]
    if len(left_out) == len(reasons):
        example = min(left_out, default="no file")
        raise PackError(f"{place} matches nothing that may go into an image: {example}.")
    for line in sorted(line for line in left_out if "__pycache__" not in line)[:MAX_WARNINGS]:
        warn(f"Left out: {line}")
    return [file for file, reason in reasons.items() if not reason]


def _destination(file: Path, config: PackConfig) -> str:
    """Place a file so that it lies where it does in the source, as seen from the modules."""
    if file.is_relative_to(config.source_root):
        return f"{layout.PACK}/{file.relative_to(config.source_root).as_posix()}"
    name = file.relative_to(config.root)
    if f"{posixpath.dirname(layout.PACK)}/{name.parts[0]}" in _OUR_PATHS:
        raise PackError(
            f"{file} cannot be packed, as the image has its own `{name.parts[0]}`. "
            "Move it under src."
        )
    return f"{posixpath.dirname(layout.PACK)}/{name.as_posix()}"
