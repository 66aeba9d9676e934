"""Finding the host's shared libraries that some binaries need, as the dynamic loader would."""

from __future__ import annotations

import glob
import os
import sys
import sysconfig
from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path

from toolpen_runtime.image.base.elf import Binary, read_binary
from toolpen_runtime.image.store.cache import watch
from toolpen_sdk.errors import PackError

# A library's name, and the folders to try before the system's.
Need = tuple[str, list[str]]


def interpreter() -> tuple[Path, Binary]:
    """Return the running Python's real program, which a virtual environment only points to."""
    path = Path(sys.executable).resolve()
    if path.is_relative_to(sys.prefix) and sys.prefix != sys.base_prefix:
        # The environment has a copy, which would not find its libraries by its own path.
        path = Path(sys.base_prefix, "bin", f"python{sysconfig.get_python_version()}").resolve()
    binary = read_binary(path)
    if sys.implementation.name != "cpython" or binary is None:
        raise PackError(
            f"cannot make an image from {sys.executable}, which is no 64-bit CPython for Linux. "
            "Name a registry image as `base`."
        )
    return path, binary


def needs_of(path: Path) -> list[Need]:
    binary = read_binary(path)
    if binary is None:
        return []

    def expand(text: str) -> str:
        return text.replace("${ORIGIN}", "$ORIGIN").replace("$ORIGIN", str(path.parent))

    folders = [expand(folder) for folder in binary.search_path]
    return [
        (name, [os.path.dirname(expand(name))] if "/" in name else folders)
        for name in binary.needed
    ]


def outside_needs(files: Mapping[str, Path]) -> list[Need]:
    """Return what the binaries among some wheels' files need and the wheels do not bring along."""
    brought = {path.rpartition("/")[2] for path in files}
    candidates = (
        file for path, file in sorted(files.items()) if not path.endswith((".py", ".pyi", ".h"))
    )
    return [
        need
        for file in candidates
        for need in needs_of(file)
        if os.path.basename(need[0]) not in brought
    ]


def find_libraries(needs: Iterable[Need], present: Collection[str] = ()) -> dict[str, Path]:
    """Return each needed library by name, and those that it needs in turn.

    One that the host lacks is left out: wheels often link optional parts to a GPU's library.
    """
    program, python = interpreter()
    own_folders = [folder for _, folders in needs_of(program)[:1] for folder in folders]
    usual = [*own_folders, *_system_folders(python)]
    found: dict[str, Path] = {}
    waiting = list(needs)
    for name, folders in waiting:
        if name in found or name in present:
            continue
        for folder in (*folders, *usual):
            path = Path(folder, os.path.basename(name))
            binary = read_binary(path) if path.is_absolute() else None
            if binary and binary.machine == python.machine:
                watch(path)
                found[name] = path
                waiting += needs_of(path)
                break
    return found


def _system_folders(python: Binary) -> list[str]:
    return [
        *os.environ.get("LD_LIBRARY_PATH", "").split(":"),
        *_configured_folders("/etc/ld.so.conf"),
        *([str(Path(python.loader).resolve().parent)] if python.loader else []),
        *("/lib64", "/usr/lib64", "/lib", "/usr/lib", "/usr/local/lib"),
    ]


def _configured_folders(path: str) -> Iterator[str]:
    if not os.path.isfile(path):
        return
    for line in Path(path).read_text(errors="replace").splitlines():
        words = line.partition("#")[0].split()
        if words[:1] == ["include"]:
            for pattern in words[1:]:
                for included in sorted(glob.glob(os.path.join(os.path.dirname(path), pattern))):
                    yield from _configured_folders(included)
        else:
            yield from words
