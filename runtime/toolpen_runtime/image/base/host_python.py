"""The default base on Linux: the running CPython and what it needs, copied from this machine."""

from __future__ import annotations

import os
import platform
import posixpath
import ssl
import sys
import sysconfig
import zoneinfo
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import astuple
from pathlib import Path

from toolpen_runtime.image.base.bytecode import with_bytecode
from toolpen_runtime.image.base.elf import stripped, without_debug_data
from toolpen_runtime.image.base.libraries import Need, find_libraries, interpreter, needs_of
from toolpen_runtime.image.base.model import Base
from toolpen_runtime.image.base.system_packages import (
    file_component,
    host_components,
    python_component,
)
from toolpen_runtime.image.store import layout
from toolpen_runtime.image.store.cache import Record, watch
from toolpen_runtime.image.store.layers import Entry, Folder, Link, write_layer

_PREFIX = "/usr/local"
# Tests, Tk, installers, a line editor, and what the distribution or the user has added.
_LEFT_OUT = frozenset(
    {"__pycache__", "site-packages", "dist-packages", "sitecustomize", "usercustomize"}
    | {"test", "tests", "__phello__", "_ctypes_test", "_xxtestfuzz", "xxsubtype"}
    | {"xxlimited", "xxlimited_35", "tkinter", "_tkinter", "idlelib", "turtle", "turtledemo"}
    | {"ensurepip", "venv", "EXTERNALLY-MANAGED", "lib2to3", "pydoc_data", "readline", "nis"}
)
_LEFT_OUT_PREFIXES = ("config-", "_test")
# The C library loads these by name: to end a thread, and before glibc 2.34 to look up a host.
_LOADED_LATER = ("libgcc_s.so.1", "libnss_files.so.2", "libnss_dns.so.2")
# Parts of the C library that nearly every wheel names, though Python may not.
_USUAL_IN_WHEELS = ("libdl.so.2", "libpthread.so.0", "librt.so.1", "libutil.so.1")
_CERTIFICATE_BUNDLES = (
    layout.CERTIFICATES,
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/ssl/ca-bundle.pem",
)
_SYSTEM_FILES = {
    "/etc/passwd": (
        f"root:x:0:0::/:/nonexistent\nnonroot:x:{layout.USER}:{layout.USER}::/tmp:/nonexistent\n"
    ),
    "/etc/group": f"root:x:0:\nnonroot:x:{layout.USER}:\n",
    "/etc/nsswitch.conf": "passwd: files\ngroup: files\nhosts: files dns\n",
}
# Scanners read the first to tell whose libraries these are. `socket` and `mimetypes` read the rest.
_COPIED_FILES = ("/etc/os-release", "/etc/services", "/etc/protocols", "/etc/mime.types")
_TIME_ZONES = "/usr/share/zoneinfo"


def python_layer() -> Record:
    """Write the layer, and return what later steps need to know of it."""
    program, binary = interpreter()
    watch(program)
    python = f"{_PREFIX}/bin/python{sysconfig.get_python_version()}"
    standard = dict(_standard_library())
    extensions = {path: file for path, file in standard.items() if path.endswith(".so")}

    needs = [need for file in (program, *extensions.values()) for need in needs_of(file)]
    needs += [(name, []) for name in (*_LOADED_LATER, *_USUAL_IN_WHEELS)]
    libraries = find_libraries(needs)
    # The loader always searches the C library's own folder, so an image needs no ld.so.cache.
    folder = next(
        (str(file.parent) for name, file in libraries.items() if name.startswith("libc.")), "/lib"
    )

    entries: dict[str, Entry] = {
        **standard,
        **_system_files(),
        **_certificates(),
        **dict(_time_zones()),
    }
    entries |= {path: stripped(file) for path, file in {python: program, **extensions}.items()}
    entries[f"{_PREFIX}/bin/python3"] = Link(posixpath.basename(python))
    for name, file in libraries.items():
        # Some standalone builds name libpython by its path from the program.
        path = posixpath.normpath(posixpath.join(folder, name.replace("$ORIGIN", f"{_PREFIX}/bin")))
        entries[path] = stripped(file) if "libpython" in name else without_debug_data(file)
    if binary.loader:
        twin = f"{folder}/{posixpath.basename(binary.loader)}"
        has_twin = twin in entries and twin != binary.loader
        entries[binary.loader] = Link(twin) if has_twin else Path(binary.loader)

    packaged = [program, Path(_TIME_ZONES, "UTC"), _certificate_bundle()]
    record = system_layer(with_bytecode(entries), libraries, packaged)
    record["components"].insert(0, python_component(platform.python_version()))
    return {**record, "python": python, "folder": folder}


def libraries_layer(base: Base, needs: list[Need]) -> Record:
    """Write a layer of the system libraries that only wheels need, such as libstdc++."""
    found = find_libraries(needs, base.libraries)
    libraries = {name: file for name, file in found.items() if "/" not in name}
    entries = {
        f"{base.library_folder}/{name}": without_debug_data(file)
        for name, file in libraries.items()
    }
    return system_layer(entries, libraries, []) if libraries else {}


def system_layer(
    entries: Mapping[str, Entry],
    libraries: Mapping[str, Path],
    other_files: Iterable[Path],
    programs: Mapping[str, str] = {},
) -> Record:
    """Write a layer of this machine's files, and describe the packages that they come from."""
    components, package_files = host_components(libraries, other_files)
    for name, path in programs.items():
        components.append(file_component("application", name, Path(path)))
    layer, size = write_layer({**entries, **package_files})
    return {
        "layer": astuple(layer),
        "size": size,
        "libraries": sorted(libraries),
        "components": components,
    }


def _standard_library() -> Iterator[tuple[str, Path]]:
    source = Path(sysconfig.get_path("stdlib"))
    home = _home()
    for folder, folders, names in os.walk(source):
        folders[:] = filter(_is_wanted, folders)
        for file in (Path(folder, name) for name in names if _is_wanted(name)):
            if file.is_file():
                yield f"{home}/{file.relative_to(source)}", file
    watch(source / "os.py")


def _is_wanted(name: str) -> bool:
    return name.partition(".")[0] not in _LEFT_OUT and not name.startswith(_LEFT_OUT_PREFIXES)


def _system_files() -> dict[str, Entry]:
    entries: dict[str, Entry] = {path: text.encode() for path, text in _SYSTEM_FILES.items()}
    entries |= dict.fromkeys(layout.MOUNT_FILES, b"")
    entries |= dict.fromkeys(layout.MOUNT_FOLDERS, Folder())
    entries["/tmp"] = Folder(0o1777)
    # Python warns at every start without this folder, which it lacks if all is built in.
    entries[f"{_home()}/lib-dynload"] = Folder()
    for path in _COPIED_FILES:
        watch(path)
        if os.path.isfile(path):
            entries[path] = Path(path)
    return entries


def _home() -> str:
    return f"{_PREFIX}/{sys.platlibdir}/{Path(sysconfig.get_path('stdlib')).name}"


def _certificate_bundle() -> Path:
    default = ssl.get_default_verify_paths().openssl_cafile
    for path in filter(os.path.isfile, (*_CERTIFICATE_BUNDLES, default)):
        return Path(path)
    import certifi

    return Path(certifi.where())


def _certificates() -> dict[str, Entry]:
    bundle, default = _certificate_bundle(), ssl.get_default_verify_paths().openssl_cafile
    watch(bundle)
    links = {default: Link(layout.CERTIFICATES)} if default.startswith(("/etc/", "/usr/")) else {}
    return {**links, layout.CERTIFICATES: bundle}


def _time_zones() -> Iterator[tuple[str, Entry]]:
    source = next((Path(folder) for folder in zoneinfo.TZPATH if os.path.isdir(folder)), None)
    if source is None:
        return
    watch(source)
    first_with: dict[bytes, str] = {}
    for file in sorted(source.rglob("*")):
        name = file.relative_to(source)
        # `localtime` is the builder's own zone, and the two folders repeat all the others.
        if name.parts[0] not in ("localtime", "posix", "right") and file.is_file():
            path, content = f"{_TIME_ZONES}/{name}", file.read_bytes()
            first = first_with.setdefault(content, path)
            yield path, content if first == path else Link(first)
    # Conda's and Nix's builds look in a folder of their own.
    if _TIME_ZONES not in zoneinfo.TZPATH:
        yield os.path.normpath(source), Link(_TIME_ZONES)
