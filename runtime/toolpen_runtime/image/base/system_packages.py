"""The system packages that an image's files come from, by which scanners find advisories."""

from __future__ import annotations

import os
import re
import shutil
import subprocess
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any
from urllib.parse import quote

from toolpen_sdk.storage import file_sha256

Component = dict[str, Any]

OS_RELEASE = ("/etc/os-release", "/usr/lib/os-release")
DPKG_STATUS = "/var/lib/dpkg/status"
APK_STATUS = "/lib/apk/db/installed"

_DPKG_FORMAT = (
    "Package: ${Package}\nStatus: install ok installed\nArchitecture: ${Architecture}\n"
    "Source: ${source:Package} (${source:Version})\nVersion: ${Version}\n\n"
)
_RPM_FORMAT = "Name: %{NAME}\nVersion: %{EVR}\nArch: %{ARCH}\n\n"
# For each kind of package, its database's fields for the name, the version and the architecture.
_FIELDS = {
    "deb": ("Package", "Version", "Architecture"),
    "apk": ("P", "V", "A"),
    "rpm": ("Name", "Version", "Arch"),
}


def host_components(
    libraries: Mapping[str, Path], others: Iterable[Path]
) -> tuple[list[Component], dict[str, bytes]]:
    """Describe files copied from this machine. Also return files that tell scanners the same."""
    release = next(
        (Path(path).read_text(errors="replace") for path in OS_RELEASE if os.path.isfile(path)), ""
    )
    # A few files of each folder are enough to find its packages, and a command line has a limit.
    samples = {(file.parent, file.name[:2]): file for file in others}
    real = {os.path.realpath(file) for file in (*libraries.values(), *samples.values())}
    # Where /lib is a link to /usr/lib, the package manager may know a file under either.
    debs = _dpkg_owners(sorted(real | {path.removeprefix("/usr") for path in real}))
    rpms = _ask("rpm", "--query", "--file", f"--queryformat={_RPM_FORMAT}", *sorted(real))
    components = [*packages_in(debs, "deb", release), *packages_in(rpms, "rpm", release)]
    for name, file in sorted(libraries.items()):
        if "libpython" not in name:
            components.append(file_component("library", os.path.basename(name), file))
    status_files = {
        f"{DPKG_STATUS}.d/{stanza.split()[1]}": f"{stanza}\n".encode()
        for stanza in filter(None, debs.split("\n\n"))
    }
    return components, status_files


def file_component(kind: str, name: str, file: Path) -> Component:
    hashes = [{"alg": "SHA-256", "content": file_sha256(file)}]
    return {"type": kind, "name": name, "hashes": hashes}


def python_component(version: str) -> Component:
    names = {
        "purl": f"pkg:generic/python@{quote(version)}",
        "cpe": f"cpe:2.3:a:python:python:{version}:*:*:*:*:*:*:*",
    }
    return {"type": "application", "name": "python", "version": version, **names}


def packages_in(database: str, kind: str, os_release: str) -> Iterator[Component]:
    """Read a package manager's list of what is installed."""
    system = dict(re.findall(r"(?m)^(\w+)=\"?([^\"\n]*)", os_release))
    vendor = quote(system.get("ID", "linux"), safe="")
    release = "-".join(system[key] for key in ("ID", "VERSION_ID") if key in system)
    distro = quote(release or "linux", safe="")
    for stanza in sorted(set(database.split("\n\n"))):
        fields = dict(re.findall(r"(?m)^([\w-]+): ?(.*)", stanza))
        name, version, architecture = (fields.get(key, "") for key in _FIELDS[kind])
        if name and version and fields.get("Status", " installed").endswith(" installed"):
            package = f"{quote(name, safe='')}@{quote(version, safe=':')}"
            qualifiers = f"arch={quote(architecture, safe='')}&distro={distro}"
            purl = f"pkg:{kind}/{vendor}/{package}?{qualifiers}"
            yield {"type": "library", "name": name, "version": version, "purl": purl}


def _dpkg_owners(paths: list[str]) -> str:
    lines = (
        line.partition(": /")[0] for line in _ask("dpkg-query", "--search", *paths).splitlines()
    )
    owners = sorted(
        {name for line in lines if "diversion" not in line for name in line.split(", ")}
    )
    return _ask("dpkg-query", "--show", f"--showformat={_DPKG_FORMAT}", *owners) if owners else ""


def _ask(program: str, *arguments: str) -> str:
    """Return what a package manager prints, even if it fails for files that it does not own."""
    path = shutil.which(program, path="/usr/bin:/bin")
    if path is None:
        return ""
    return subprocess.run(
        [path, *arguments], capture_output=True, errors="replace", env={"LC_ALL": "C"}
    ).stdout
