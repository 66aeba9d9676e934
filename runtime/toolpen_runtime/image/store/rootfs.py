"""Unpacking layers into the cache, so that no path and no link leads out of the folder.

Every link is rewritten to climb straight to a folder inside the root and descend from there. A
chain of such links cannot leave the root either, so the host may follow them.
"""

from __future__ import annotations

import json
import os
import posixpath
import shutil
import tarfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from toolpen_runtime.image.store import layout
from toolpen_runtime.image.store.cache import FULL_DISK, folder_path, remember_folder
from toolpen_runtime.image.store.folders import remove
from toolpen_runtime.image.store.model import Layer
from toolpen_runtime.image.store.tars import layer_members
from toolpen_sdk.errors import PackError
from toolpen_sdk.progress import waiting

_WHITEOUT, _OPAQUE = ".wh.", ".wh..wh..opq"
_MAX_DEPTH = 100

# A file's bytes, or the path of a file that has them.
_Content = Iterator[bytes] | str


def unpacked(layers: Sequence[Layer]) -> Path:
    """Return a folder with these layers applied in order. It must not be written to.

    The layers beneath the last are extracted once, and all images share their files by hard links.
    """

    def fill(folder: Path) -> None:
        with waiting("Unpacking the image"):
            tree = _Tree(folder)
            for layer in layers[:-1]:
                tree.apply(_shared_members(layer))
            for layer in layers[-1:]:
                tree.apply(layer_members(layer))
            tree.add_mount_points()

    root = remember_folder("roots", list(layers), fill)
    # The size of a shared file is counted in its layer's folder, so that must be pruned last.
    for layer in layers[:-1]:
        folder_path("layers", layer)
    return root


def _shared_members(layer: Layer) -> Iterator[tuple[tarfile.TarInfo, str]]:
    """Yield a layer's headers, each with the path of a file that has its content."""

    def fill(folder: Path) -> None:
        headers = []
        for number, (member, content) in enumerate(layer_members(layer)):
            headers.append((member.name, member.type.decode("latin-1"), member.linkname))
            if member.isreg():
                _write_file(f"{folder}/{number}", member, content)
        (folder / "headers.json").write_text(json.dumps(headers), encoding="ascii")

    folder = remember_folder("layers", layer, fill)
    headers = json.loads((folder / "headers.json").read_bytes())
    for number, (name, kind, target) in enumerate(headers):
        member = tarfile.TarInfo(name)
        member.type, member.linkname = kind.encode("latin-1"), target
        yield member, f"{folder}/{number}"


def _write_file(path: str, member: tarfile.TarInfo, content: Iterator[bytes]) -> None:
    with open(path, "xb") as file:
        file.writelines(content)
    os.chmod(path, 0o755 if member.mode & 0o111 else 0o644)


def _link_file(source: str, destination: str) -> None:
    try:
        os.link(source, destination)
    except OSError:  # The file system has no hard links, or the file has as many as it can.
        shutil.copy(source, destination)


def _make_folder(path: str) -> None:
    os.mkdir(path)
    os.chmod(path, 0o755)


class _Tree:
    """A folder that layers are being applied to."""

    def __init__(self, root: Path) -> None:
        self._root = os.path.realpath(root)
        self._folders: dict[tuple[str, ...], str] = {}
        self._added: set[str] = set()

    def apply(self, members: Iterable[tuple[tarfile.TarInfo, _Content]]) -> None:
        self._folders.clear()
        self._added.clear()
        for member, content in members:
            parts = _parts(member.name)
            if parts:
                with _unpacking(member.name):
                    self._add(self._folder(parts[:-1]), parts[-1], member, content)

    def add_mount_points(self) -> None:
        """Add the paths that a sandbox mounts over, which it could not make in a read-only root."""
        for name in (*layout.MOUNT_FOLDERS, *layout.MOUNT_FILES):
            with _unpacking(name):
                parts, is_folder = _parts(name), name in layout.MOUNT_FOLDERS
                path = Path(self._folder(parts[:-1]), parts[-1])
                is_right_kind = path.is_dir() if is_folder else path.is_file()
                if is_right_kind and not path.is_symlink():
                    continue
                self._remove(str(path))
                if is_folder:
                    _make_folder(str(path))
                else:
                    path.touch()
                    path.chmod(0o644)

    def _add(self, folder: str, name: str, member: tarfile.TarInfo, content: _Content) -> None:
        if name.startswith(_WHITEOUT):
            names = os.listdir(folder) if name == _OPAQUE else _parts(name.removeprefix(_WHITEOUT))
            for hidden in names:
                self._hide(os.path.join(folder, hidden))
            return
        path = os.path.join(folder, name)
        self._added.add(path)
        if member.isdir() and os.path.isdir(path) and not os.path.islink(path):
            return
        # A file is never written in place, since lower layers share it.
        self._remove(path)
        if member.isdir():
            _make_folder(path)
        elif member.issym():
            os.symlink(self._link_target(folder, member), path)
        elif member.islnk():
            self._add_hard_link(path, member)
        elif not member.isreg():
            pass  # Devices and pipes are left out, as are owners and the setuid bits.
        elif isinstance(content, str):
            _link_file(content, path)
        else:
            _write_file(path, member, content)

    def _add_hard_link(self, path: str, member: tarfile.TarInfo) -> None:
        original = self._inside(os.path.join(self._root, *_parts(member.linkname)))
        if not os.path.isfile(original):
            raise PackError(
                f"{member.name[:200]!r} is a hard link to {member.linkname[:200]!r}, "
                "which is no file"
            )
        _link_file(original, path)

    def _link_target(self, folder: str, member: tarfile.TarInfo) -> str:
        here = Path(folder).relative_to(self._root).as_posix()
        target = posixpath.normpath(posixpath.join(here, member.linkname))
        if target.partition("/")[0] == "..":
            raise PackError(
                f"the link {member.name[:200]!r} leads out of the image, "
                f"to {member.linkname[:200]!r}"
            )
        return os.path.relpath(os.path.join(self._root, *_parts(target)), folder)

    def _folder(self, parts: tuple[str, ...]) -> str:
        """Return the real path of a folder of the image, made if it is missing."""
        if not parts:
            return self._root
        if parts not in self._folders:
            path = self._inside(os.path.join(self._folder(parts[:-1]), parts[-1]))
            if not os.path.lexists(path):
                _make_folder(path)
            self._folders[parts] = path
            self._added.add(path)
        return self._folders[parts]

    def _inside(self, path: str) -> str:
        real = Path(os.path.realpath(path))
        is_inside = real.is_relative_to(self._root)
        if not is_inside or len(real.relative_to(self._root).parts) > _MAX_DEPTH:
            name = os.path.relpath(path, self._root)[:200]
            raise PackError(f"{name!r} leads out of the image, or too deep into it")
        return str(real)

    def _hide(self, path: str) -> None:
        """Remove what lower layers have at a path, and keep what this layer has put there."""
        if path not in self._added:
            self._remove(path)
        elif os.path.isdir(path) and not os.path.islink(path):
            for name in os.listdir(path):
                self._hide(os.path.join(path, name))

    def _remove(self, path: str) -> None:
        if os.path.lexists(path):
            remove(path)
            self._folders.clear()


@contextmanager
def _unpacking(name: str) -> Iterator[None]:
    """Blame the image for an impossible path, such as one beneath a file or through a loop."""
    try:
        yield
    except OSError as error:
        if error.errno in FULL_DISK:
            raise
        raise PackError(f"cannot unpack {name[:200]!r}: {error.strerror}") from None
    except RecursionError:
        raise PackError(f"cannot unpack {name[:200]!r}: it leads through too many links") from None


def _parts(name: str) -> tuple[str, ...]:
    parts = tuple(part for part in name.split("/") if part not in ("", "."))
    reserved = "\0\\:" if os.name == "nt" else "\0"
    if ".." in parts or any(character in name for character in reserved):
        raise PackError(f"the path {name[:200]!r} leads out of the image")
    if len(parts) > _MAX_DEPTH:
        raise PackError(f"the path {name[:200]!r} is more than {_MAX_DEPTH} folders deep")
    return parts
