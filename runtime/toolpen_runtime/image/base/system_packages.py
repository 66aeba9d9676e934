"""The system packages that an image's libraries come from, by which they can be matched to advisories."""

from __future__ import annotations

import hashlib
import os
import re
import shutil
import subprocess
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any
from urllib.parse import quote

Component = dict[str, Any]

OS_RELEASE = ("/etc/os-release", "/usr/lib/os-release")
DPKG_STATUS = "/var/lib/dpkg/status"
APK_STATUS = "/lib/apk/db/installed"

_DPKG_FORMAT = (
    "Package: ${Package}\nStatus: install ok installed\nArchitecture: ${Architecture}\n"
    "Source: ${source:Package} (${source:Version})\nVersion: ${Version}\n\n"
)
_RPM_FORMAT = "Name: %{NAME}\nVersion: %{EVR}\nArch: %{ARCH}\n\n"
# For each kind of package, the fields of its database that hold the name, the version and the architecture.
_FIELDS = {
    "deb": ("Package", "Version", "Architecture"),
    "apk": ("P", "V", "A"),
    "rpm": ("Name", "Version", "Arch"),
}


def host_components(
    libraries: Mapping[str, Path], others: Iterable[Path]
) -> tuple[list[Component], dict[str, bytes]]:
    """Describe libraries copied from this machine. Also give the files from which scanners learn the same."""
    release = next(
        (Path(path).read_text(errors="replace") for path in OS_RELEASE if os.path.isfile(path)), ""
    )
    # Where /lib is a link to /usr/lib, the package manager may know a file under either.
    real = {os.path.realpath(file) for file in (*libraries.values(), *others)}
    paths = sorted(real | {path.removeprefix("/usr") for path in real})
    debs, rpms = (
        _dpkg_owners(paths),
        _ask("rpm", "--query", "--file", f"--queryformat={_RPM_FORMAT}", *sorted(real)),
    )
    components = [*packages_in(debs, "deb", release), *packages_in(rpms, "rpm", release)]
    for name, file in sorted(libraries.items()):
        if "libpython" not in name:
            hashes = [{"alg": "SHA-256", "content": hashlib.sha256(file.read_bytes()).hexdigest()}]
            components.append({"type": "library", "name": os.path.basename(name), "hashes": hashes})
    stanzas = [stanza for stanza in debs.split("\n\n") if stanza]
    return components, {
        f"{DPKG_STATUS}.d/{stanza.split()[1]}": f"{stanza}\n".encode() for stanza in stanzas
    }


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
    distro = quote(
        "-".join(system[key] for key in ("ID", "VERSION_ID") if key in system) or "linux", safe=""
    )
    for stanza in sorted(set(database.split("\n\n"))):
        fields = dict(re.findall(r"(?m)^([\w-]+): ?(.*)", stanza))
        name, version, architecture = (fields.get(key, "") for key in _FIELDS[kind])
        if name and version and fields.get("Status", " installed").endswith(" installed"):
            package = f"{quote(name, safe='')}@{quote(version, safe=':')}?arch={quote(architecture, safe='')}"
            purl = f"pkg:{kind}/{vendor}/{package}&distro={distro}"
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
    """Give what a package manager prints. It fails for a file that it does not own, yet still answers for the rest."""
    if not (path := shutil.which(program, path="/usr/bin:/bin")):
        return ""
    return subprocess.run(
        [path, *arguments], capture_output=True, errors="replace", env={"LC_ALL": "C"}
    ).stdout
