"""Copying a system program into an image, with its libraries, helper programs and data.

No package manager says which files a program uses, and many programs were not installed by one.
But a program has the folders that it reads compiled in, or finds them by its own name and prefix.
"""

from __future__ import annotations

import os
import re
import shutil
import stat
from collections.abc import Iterator, Mapping
from pathlib import Path

from toolpen_runtime.image.base.elf import read_binary, without_debug_data
from toolpen_runtime.image.base.host_python import system_layer
from toolpen_runtime.image.base.libraries import find_libraries, needs_of
from toolpen_runtime.image.base.model import Base
from toolpen_runtime.image.store import layout
from toolpen_runtime.image.store.cache import Record, watch
from toolpen_runtime.image.store.layers import Entry, Folder, Link
from toolpen_sdk.errors import PackError

MAX_BYTES = 4 << 30

_PATH_FOLDERS = ("/usr/local/bin", "/usr/bin", "/bin")
_SHELL = "/bin/sh"
_DATA_PATH = re.compile(rb"(?<![\w/.])/(?:[\w.+-]+/){1,8}(?:share|lib|lib64|libexec)/[\w./+-]+")
# The one folder of /etc that is copied. The others hold this machine's settings and secrets.
_FONT_SETTINGS = "/etc/fonts"
_FONTS = ("/usr/share/fonts/truetype/dejavu", "/usr/share/fonts/type1/urw-base35")
# Folders that programs name, but that are shared, for people to read, or in the base already.
_NOT_DATA = re.compile(
    r"/(share|lib|lib64|libexec)/("
    r"([\w-]+-linux-\w+|misc)$|"
    r"([\w-]+-linux-\w+/)?(debug|doc|firmware|fonts|gconv|icons|info|jvm|locale|man|modules|"
    r"pkgconfig|python[\d.]*|ssl|systemd|udev|zoneinfo)(/|$))"
)


def programs_layer(base: Base, programs: Mapping[str, str]) -> Record:
    """Write the layer of these programs, which are given by name and path."""
    bundle = _Bundle(base)
    for name, path in programs.items():
        bundle.add_program(Path(path), [f"{folder}/{name}" for folder in _PATH_FOLDERS])
    if "git" in programs:
        # git refuses a repository of another user's, as a mounted one often is.
        prefix = Path(programs["git"]).resolve().parent.parent
        for path in ("/etc/gitconfig", _in_image(prefix / "etc/gitconfig")):
            bundle.entries[path] = b"[safe]\n\tdirectory = *\n"
    return system_layer(bundle.entries, bundle.libraries, bundle.files, programs)


class _Bundle:
    def __init__(self, base: Base) -> None:
        self.entries: dict[str, Entry] = {}
        self.libraries: dict[str, Path] = {}
        self.files: list[Path] = []
        self._base = base
        self._seen: set[Path] = set()
        self._first_with_inode: dict[tuple[int, int], str] = {}
        self._size = 0

    def add_program(self, path: Path, aliases: list[str]) -> None:
        real = path.resolve()
        if real not in self._seen:
            self._add_file(real, real)
            content = real.read_bytes()
            if content.startswith(b"#!"):
                self._add_interpreter(real, content)
            elif read_binary(real) is None:
                raise PackError(f"{path} is neither a 64-bit Linux program nor a script.")
            elif f"{_SHELL}\0".encode() in content:
                self.add_program(Path(_SHELL), [_SHELL])
            self._add_data_named_in(content)
            for parent in ("libexec", "lib", "share"):
                for pattern in (path.name, f"{path.name}-*"):
                    for folder in sorted((real.parent.parent / parent).glob(f"{pattern}/")):
                        self._add_data(folder)
        for alias in aliases:
            self.entries.setdefault(_in_image(alias), Link(_in_image(real)))

    def _add_interpreter(self, script: Path, content: bytes) -> None:
        words = os.fsdecode(content[2:].partition(b"\n")[0]).split() or [_SHELL]
        programs = words[:1]
        if os.path.basename(words[0]) == "env":
            programs += [word for word in words[1:] if word[0] != "-" and "=" not in word][:1]
        for program in programs:
            name, path = os.path.basename(program), shutil.which(program)
            if name.startswith("python"):
                raise PackError(
                    f"{script} is a Python script. Add the distribution that provides it to the "
                    "pack's dependencies."
                )
            if path is None:
                raise PackError(f"{script} is a script for `{program}`, which is not installed.")
            self.add_program(Path(path), [program if "/" in program else f"/usr/bin/{name}"])

    def _add_file(self, path: Path, real: Path) -> None:
        self._seen.add(path)
        watch(path)
        status = real.stat()
        # git has over a hundred names for one file.
        first = self._first_with_inode.setdefault((status.st_dev, status.st_ino), _in_image(path))
        if first != _in_image(path):
            self.entries[_in_image(path)] = Link(first)
            return
        self._size += status.st_size
        if self._size > MAX_BYTES:
            raise PackError(
                f"with {path}, the declared programs exceed {MAX_BYTES >> 30} GiB. "
                "Name an image that has them as `base`."
            )
        self.entries[first] = without_debug_data(real)
        self.files.append(real)
        self._add_libraries(real)

    def _add_libraries(self, binary: Path) -> None:
        needs = needs_of(binary)
        if not needs:
            return
        for name, file in find_libraries(needs, self._base.libraries).items():
            if self.libraries.get(name) == file:
                continue
            self.libraries[name] = file
            # The loader searches the base's folder wherever the library lay on this machine.
            place = f"{self._base.library_folder}/{os.path.basename(name)}"
            self.entries[place] = file
            content = file.read_bytes()
            self._add_data_named_in(content)
            if name.startswith("libfontconfig."):
                for folder in (_FONT_SETTINGS, *_FONTS):
                    self._add_tree(Path(folder))

    def _add_data_named_in(self, content: bytes) -> None:
        for text in sorted(set(_DATA_PATH.findall(content))):
            self._add_data(Path(os.path.normpath(os.fsdecode(text))))

    def _add_data(self, path: Path) -> None:
        if not _NOT_DATA.search(str(path)):
            self._add_tree(path)

    def _add_tree(self, path: Path) -> None:
        for file in _public_files(path):
            real = file.resolve()
            is_setting = real.is_relative_to("/etc") and not real.is_relative_to(_FONT_SETTINGS)
            if file in self._seen or is_setting:
                continue
            if real.is_dir():
                self.entries.setdefault(_in_image(file), Folder())
            else:
                self._add_file(file, real)


def _public_files(path: Path, depth: int = 0) -> Iterator[Path]:
    """Yield the folders and files at a path that every user of this machine may read."""
    try:
        mode = path.stat().st_mode
    except OSError:
        return
    if not mode & stat.S_IROTH or depth > 20 or path.name.startswith("."):
        return
    if stat.S_ISREG(mode):
        yield path
    elif stat.S_ISDIR(mode):
        watch(path)
        yield path
        for child in sorted(path.iterdir()):
            if not (child.is_dir() and path.resolve().is_relative_to(child.resolve())):
                yield from _public_files(child, depth + 1)


def _in_image(path: Path | str) -> str:
    """Return a file's path in the image. It is the same as here, unless a mount would hide it."""
    is_hidden = any(Path(path).is_relative_to(folder) for folder in layout.MOUNT_FOLDERS)
    return f"/opt/programs{path}" if is_hidden else str(path)
