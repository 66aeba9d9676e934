"""The wheels of a project's own libraries: its folder, workspace and git dependencies."""

from __future__ import annotations

import hashlib
import os
import re
import shutil
from collections.abc import Iterator, Sequence
from fnmatch import fnmatch
from pathlib import Path

from packaging.utils import canonicalize_name

from toolpen_runtime.image.lock import checkouts
from toolpen_runtime.image.lock.backends import build_wheel
from toolpen_runtime.image.lock.sources import Source
from toolpen_runtime.image.store.cache import draft, remember, remember_folder, watch
from toolpen_runtime.image.store.platforms import Target
from toolpen_sdk.errors import PackError
from toolpen_sdk.progress import waiting
from toolpen_sdk.storage import file_sha256

MAX_FILES = 50_000

_LEFT_OUT = (
    ".*",
    "__pycache__",
    "*.pyc",
    "*.egg-info",
    "node_modules",
    "toolpen.lock",
    "*.oci.tar",
)
_BUILD_FOLDERS = ("build", "dist")
_PROJECT_FILES = ("pyproject.toml", "setup.py", "setup.cfg")
# A copy has no history, so the plug-ins that take a version from git are told it.
_VERSION_VARIABLES = (
    "SETUPTOOLS_SCM_PRETEND_VERSION",
    "PDM_BUILD_SCM_VERSION",
    "POETRY_DYNAMIC_VERSIONING_BYPASS",
    "UV_DYNAMIC_VERSIONING_BYPASS",
)


def current_revision(name: str, source: Source) -> str:
    """Return what a library is pinned by: its commit, or else the digest of its files."""
    if source.kind == "git":
        return checkouts.current_commit(source)
    if source.kind == "wheel":
        return file_digest(_existing(name, source))
    folder = _existing(name, source)
    return _digest(folder, _files(folder))


def metadata_digest(name: str, source: Source) -> str:
    """Return a digest that changes whenever a local library's requirements may have."""
    if source.kind == "wheel":
        return current_revision(name, source)
    if source.kind != "folder":
        return ""
    folder = _existing(name, source)
    files = [folder / file for file in _PROJECT_FILES] + sorted(folder.glob("requirements*.txt"))
    return _digest(folder, [file for file in files if file.is_file()])


def library_wheel(name: str, source: Source, revision: str, project: Path) -> Path:
    """Return a library's wheel, which is built once for each revision."""
    if source.kind == "wheel":
        return _existing(name, source)
    is_git = source.kind == "git"
    folder = checkouts.project_folder(source, revision) if is_git else _existing(name, source)

    def fill(destination: Path) -> None:
        with draft() as parent, waiting(f"Building {name}"):
            scratch, variables = parent.resolve() / "scratch", {}
            copy = scratch / "source"
            if is_git:
                shutil.copytree(checkouts.checkout(source, revision), copy, symlinks=True)
                copy /= source.subdirectory
            else:
                _copy(folder, copy, revision)
                variables = dict.fromkeys(_VERSION_VARIABLES, _tagged_version(folder))
            wheel = build_wheel(name, copy, scratch, project, variables)
            built = canonicalize_name(wheel.name.partition("-")[0])
            if built != name:
                raise PackError(f"{source.origin(project)} is the project `{built}`, not `{name}`.")
            wheel.rename(destination / wheel.name)

    key = (name, revision, source.subdirectory, Target().key)
    return next(remember_folder("sources", key, fill).glob("*.whl"))


def file_digest(path: Path) -> str:
    """Return the SHA-256 of a file that may be large. It is read again only once it changes."""

    def make() -> dict[str, str]:
        watch(path)
        return {"digest": f"sha256:{file_sha256(path)}"}

    return str(remember("digest", (path, path.stat().st_ctime_ns), make)["digest"])


def _existing(name: str, source: Source) -> Path:
    path = Path(source.location)
    watch(path)
    if source.kind == "wheel" and not (path.is_file() and path.name.count("-") >= 4):
        raise PackError(f"`{name}` should be the wheel {path}, which is missing or misnamed.")
    if source.kind == "folder" and not any((path / file).is_file() for file in _PROJECT_FILES):
        raise PackError(
            f"`{name}` should be at {path}, which is neither a wheel nor a folder with a "
            "pyproject.toml or setup.py."
        )
    return path


def _files(root: Path) -> list[Path]:
    """Return a library's files, less hidden ones and the products of builds."""
    repository = next((top for top in root.parents if (top / ".git").exists()), root)
    files = []
    for file in _walk(root, repository):
        files.append(file)
        if len(files) > MAX_FILES:
            raise PackError(f"the library in {root} has over {MAX_FILES:,} files.")
    return files


def _walk(folder: Path, repository: Path) -> Iterator[Path]:
    watch(folder)
    names = sorted(os.listdir(folder))
    if "pyvenv.cfg" in names or "conda-meta" in names:
        return
    is_project = any(name in names for name in _PROJECT_FILES)
    for name in names:
        path = folder / name
        is_left_out = any(fnmatch(name, pattern) for pattern in _LEFT_OUT)
        # Backends read .gitignore to learn what does not belong in the wheel.
        if (is_left_out and name != ".gitignore") or (is_project and name in _BUILD_FOLDERS):
            continue
        if path.is_symlink() and not path.resolve().is_relative_to(repository):
            raise PackError(f"{path} is a link that leads out of {repository}. Copy the file in.")
        if path.is_file():
            yield path
        elif path.is_dir() and not folder.resolve().is_relative_to(path.resolve()):
            yield from _walk(path, repository)


def _digest(root: Path, files: Sequence[Path]) -> str:
    hashed = hashlib.sha256()
    for file in files:
        watch(file)
        hashed.update(os.fsencode(file.relative_to(root).as_posix()) + b"\0")
        hashed.update(bytes.fromhex(file_sha256(file)))
    return f"sha256:{hashed.hexdigest()}"


def _copy(folder: Path, copy: Path, revision: str) -> None:
    for file in _files(folder):
        destination = copy / file.relative_to(folder)
        destination.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(file, destination)
    if _digest(copy, _files(copy)) != revision:
        raise PackError(f"{folder} changed while it was being built. Try again.")


def _tagged_version(folder: Path) -> str:
    version = re.search(r"\d+(\.\d+)+", checkouts.newest_tag(folder) or "")
    return version[0] if version else "0.0.0"
