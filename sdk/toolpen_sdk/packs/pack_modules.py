"""Finding which of a project's Python files make up its pack."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from pathlib import Path, PurePosixPath, PureWindowsPath

from toolpen_sdk.records import Record

_NOT_THE_PACK = frozenset(
    {"test", "tests", "testing", "conftest", "docs", "examples", "scripts", "benchmarks"}
    | {"build", "dist", "setup", "noxfile", "node_modules", "__pycache__"}
)


def find_modules(root: Path, project: str, pack: Record) -> tuple[Path, tuple[str, ...]]:
    """Return the source root and the `modules` entries in it.

    These are the listed ones, else the package named after the project, else all top-level ones.
    """
    roots = (root / "src", root)
    if "modules" in pack.data:
        return _listed_modules(roots, pack)
    namesake = re.sub(r"[-.\s]+", "_", project).lower()
    for folder in roots:
        if namesake.isidentifier() and (folder / namesake).is_dir() and _exists(folder, namesake):
            return folder, (namesake,)
    for folder in roots:
        found = _top_level_modules(folder)
        if found:
            return folder, found
    return root, ()


def module_files(source_root: Path, entry: str) -> Iterator[Path]:
    """Yield the files that one entry of `modules` stands for. A folder's tests are skipped."""
    if entry.endswith(".py"):
        if (source_root / entry).is_file():
            yield source_root / entry
        return
    single = source_root / f"{entry}.py"
    if single.is_file() and not is_test_name(single.name):
        yield single
    for folder, subfolders, files in os.walk(source_root / entry):
        if "pyvenv.cfg" in files or "conda-meta" in subfolders:
            subfolders.clear()
            continue
        subfolders[:] = [
            name for name in subfolders if name.isidentifier() and name not in ("test", "tests")
        ]
        for name in files:
            if name.endswith(".py") and name[:-3].isidentifier() and not is_test_name(name):
                yield Path(folder, name)


def dotted_name(relative_path: str) -> str:
    """Return the name under which a file or folder is imported. Hyphens and spaces stay."""
    parts = PurePosixPath(relative_path.removesuffix(".py")).parts
    return ".".join(part.replace(".", "%2E") for part in parts).removesuffix(".__init__")


def is_test_name(name: str) -> bool:
    return name == "conftest.py" or name.startswith("test_") or name.endswith("_test.py")


def is_inner_path(path: str) -> bool:
    """Return whether a path from the settings stays inside the folder that it starts from."""
    parsed = PureWindowsPath(path)
    return bool(parsed.parts) and not parsed.anchor and ".." not in parsed.parts


def _listed_modules(roots: tuple[Path, Path], pack: Record) -> tuple[Path, tuple[str, ...]]:
    listed = tuple(sorted(set(pack.texts("modules"))))
    if not listed:
        return roots[-1], ()
    for folder in roots:
        if all(_exists(folder, entry) for entry in listed):
            return folder, listed
    missing = [entry for entry in listed if not any(_exists(folder, entry) for folder in roots)]
    cause = f" {missing[0]!r} is in neither" if missing else ""
    raise pack.error(
        "`modules` must name top-level packages, modules or the paths of Python files, "
        f"all in {roots[-1]} or all in its `src`.{cause}"
    )


def _top_level_modules(folder: Path) -> tuple[str, ...]:
    if not folder.is_dir():
        return ()
    names = {path.name.removesuffix(".py") for path in folder.iterdir()} - _NOT_THE_PACK
    return tuple(sorted(name for name in names if name.isidentifier() and _exists(folder, name)))


def _exists(folder: Path, entry: str) -> bool:
    return is_inner_path(entry) and any(module_files(folder, entry))
