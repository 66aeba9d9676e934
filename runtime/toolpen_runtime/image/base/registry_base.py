"""A base from a registry. Its Python, C library and programs are found by reading its layers."""

from __future__ import annotations

import posixpath
import re
from dataclasses import replace

from toolpen_runtime.image.base.model import Base
from toolpen_runtime.image.base.system_packages import (
    APK_STATUS,
    DPKG_STATUS,
    OS_RELEASE,
    packages_in,
    python_component,
)
from toolpen_runtime.image.registry.transfer import current_digest, pull
from toolpen_runtime.image.store.cache import Record, remember
from toolpen_runtime.image.store.documents import field, texts
from toolpen_runtime.image.store.model import Image
from toolpen_runtime.image.store.names import Reference
from toolpen_runtime.image.store.platforms import MACHINES, Target
from toolpen_runtime.image.store.tars import layer_members
from toolpen_sdk.errors import PackError
from toolpen_sdk.progress import waiting

_PYTHON = re.compile(r"python(3\.(\d+))")
_GLIBC = re.compile(r"libc(\.so\.6|-2\.\d+\.so)")
# The releases of glibc for which uv can choose wheels.
_MANYLINUX = (17, 28, *range(31, 41))
_USUAL_PATH = "/usr/local/bin:/usr/bin:/bin"
_MAX_LINKS = 40
_MAX_READ_BYTES = 64 << 20


def registry_base(text: str, platform: str) -> Base:
    """Pull a base. A tag stays at the digest that it had when this cache first saw it."""
    reference = Reference.parse(text)
    pin = remember("pin", str(reference), lambda: {"digest": current_digest(reference)})
    digest = pin["digest"]

    def check(image: Image) -> None:
        if image.platform != platform or platform.partition("/")[2] not in MACHINES:
            raise PackError(
                f"the base {text} is for {image.platform}, and cannot be used for {platform}."
            )

    image = pull(reference.at(digest), platform, check)
    check(image)
    found = remember("base", image.digest, lambda: _examine(image, text))
    name = reference.repository.rpartition("/")[2]
    purl = f"pkg:oci/{name}@{digest}?repository_url={reference.registry}/{reference.repository}"
    return Base(
        platform,
        Target(found["python_version"], found["wheel_platform"]),
        python=found["python"],
        layers=image.layers,
        unpacked_size=found["size"],
        environment=image.environment,
        programs=tuple(found["programs"]),
        components=(
            {"type": "container", "name": name, "version": digest, "purl": purl},
            *found["components"],
        ),
        reference=str(replace(reference, digest=digest)),
    )


def _examine(image: Image, name: str) -> Record:
    with waiting(f"Examining {name}"):
        files = _Listing(image)
    python, version = _find_python(image, files, name)
    release = next(filter(None, map(files.text, OS_RELEASE)), "")
    databases = sorted(path for path in files.contents if path.startswith(DPKG_STATUS))
    full_version = image.environment.get("PYTHON_VERSION", "")
    components = [
        python_component(full_version if full_version.startswith(f"{version}.") else version),
        *packages_in("\n\n".join(map(files.text, databases)), "deb", release),
        *packages_in(files.text(APK_STATUS), "apk", release),
    ]
    folders = set(map(files.resolve, _path_folders(image)))
    programs = [
        posixpath.basename(path)
        for path in files.paths
        if posixpath.dirname(path) in folders and files.resolve(path) in files.paths
    ]
    return {
        "python": python,
        "python_version": version,
        "wheel_platform": f"{MACHINES[image.platform.partition('/')[2]]}-{_c_library(files)}",
        "programs": sorted(programs),
        "components": components,
        "size": files.size,
    }


def _find_python(image: Image, files: _Listing, name: str) -> tuple[str, str]:
    """Return the path and the version of an image's Python."""
    candidates = texts(field(image.config, "config", dict, {}), "Entrypoint")[:1]
    for folder in _path_folders(image):
        candidates += [posixpath.join(folder, program) for program in ("python3", "python")]
    problem = "no python3.N as its entrypoint or on its PATH"
    for path in candidates:
        real = files.resolve(path)
        version = _PYTHON.fullmatch(posixpath.basename(real))
        if version and path.startswith("/") and real in files.paths:
            if int(version[2]) >= 11:
                return real, version[1]
            problem = f"Python {version[1]}"
            break
    raise PackError(f"the base {name} has {problem}. Name an image with CPython 3.11 or later.")


def _path_folders(image: Image) -> list[str]:
    folders = f"{image.environment.get('PATH', '')}:{_USUAL_PATH}".split(":")
    return [folder for folder in folders if folder.startswith("/")]


def _c_library(files: _Listing) -> str:
    """Return uv's name for the newest kind of wheel that the image's C library can run."""
    glibc = b"".join(
        content
        for path, content in files.contents.items()
        if _GLIBC.fullmatch(posixpath.basename(path))
    )
    if not glibc and any(posixpath.basename(path).startswith("ld-musl-") for path in files.paths):
        return "unknown-linux-musl"
    newest = max(map(int, re.findall(rb"GLIBC_2\.(\d+)", glibc)), default=0)
    supported = [minor for minor in _MANYLINUX if minor <= newest]
    return f"manylinux_2_{max(supported, default=_MANYLINUX[0])}"


class _Listing:
    """An image's paths and links, with the content of the few files that describe it."""

    def __init__(self, image: Image) -> None:
        self.paths: dict[str, str | None] = {}
        self.contents: dict[str, bytes] = {}
        self.size, room = 0, _MAX_READ_BYTES
        for layer in image.layers:
            lower = set(self.paths)
            for member, chunks in layer_members(layer):
                path = posixpath.normpath(f"/{member.name.lstrip('/')}")
                folder, name = posixpath.split(path)
                lower.discard(path)
                self.size += member.size + 512
                if name.startswith(".wh."):
                    hidden = folder if name == ".wh..wh..opq" else posixpath.join(folder, name[4:])
                    self._hide(lower, hidden)
                    continue
                self.paths[path] = member.linkname if member.issym() else None
                describes = (
                    path.endswith(("/os-release", APK_STATUS, DPKG_STATUS))
                    or folder == f"{DPKG_STATUS}.d"
                )
                if (describes or _GLIBC.fullmatch(name)) and member.isreg() and member.size <= room:
                    self.contents[path] = b"".join(chunks)
                    room -= member.size

    def resolve(self, path: str) -> str:
        """Follow links, as the kernel would inside the image."""
        resolved, waiting, followed = "/", path.split("/"), 0
        while waiting and followed < _MAX_LINKS:
            step = posixpath.normpath(posixpath.join(resolved, waiting.pop(0)))
            target = self.paths.get(step)
            if target:
                resolved = "/" if target.startswith("/") else resolved
                waiting, followed = [*target.split("/"), *waiting], followed + 1
            else:
                resolved = step
        return resolved

    def text(self, path: str) -> str:
        return self.contents.get(self.resolve(path), b"").decode(errors="replace")

    def _hide(self, lower: set[str], hidden: str) -> None:
        for path in [path for path in lower if path == hidden or path.startswith(f"{hidden}/")]:
            self.paths.pop(path, None)
            self.contents.pop(path, None)
