"""The dependencies that a project takes from somewhere other than the usual index.

They are declared as uv reads them: in `[tool.uv.sources]`, as members of a workspace, or as
`name @ address`. Finding them runs nothing and asks no server.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal
from urllib.parse import parse_qs, unquote, urlsplit

from packaging.markers import InvalidMarker, Marker
from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from toolpen_runtime.image.store.cache import watch
from toolpen_sdk.errors import PackError
from toolpen_sdk.packs.pack_config import read_pyproject
from toolpen_sdk.records import Record

LINUX = {"sys_platform": "linux", "platform_system": "Linux", "os_name": "posix"}
_PUBLIC_WHEEL = re.compile(r"https?://[^@?]+\.whl(#.*)?")


@dataclass(frozen=True)
class Source:
    """`location` is an absolute path or an address. `ref` is a git revision, or an index's name.

    One that names nothing is `unknown`, with the reason as its `location`. That is an error only
    if the dependency is needed.
    """

    kind: Literal["folder", "wheel", "git", "url", "index", "unknown"]
    location: str
    ref: str = ""
    subdirectory: str = ""

    @property
    def is_library(self) -> bool:
        """Whether toolpen supplies the wheel itself, where uv would download it."""
        return self.kind in ("folder", "wheel", "git")

    @property
    def index_options(self) -> list[str]:
        """What makes uv look in this index, and in no other that it would by default."""
        index = f"{self.ref}={self.location}"
        return ["--index", index, "--default-index", index] if self.kind == "index" else []

    def origin(self, project: Path) -> str:
        """Return what the lock records of the source: no password, and no path of this machine."""
        if self.kind == "index":
            return f"index {self.ref}"
        if self.kind in ("folder", "wheel"):
            return Path(os.path.relpath(self.location, project)).as_posix()
        text = without_password(self.location)
        if self.ref:
            text += f"@{self.ref}"
        if self.subdirectory:
            text += f"#subdirectory={self.subdirectory}"
        return text


def without_password(text: str) -> str:
    return re.sub(r"(https?://)[^/@\s]+@", r"\1", text)


def find_sources(
    project: Path, dependencies: Iterable[str] = (), *, top: Path | None = None
) -> dict[str, Source]:
    """Return the sources of a project and of its folder dependencies, by distribution.

    The nearest declaration of a name wins. No workspace is looked for above `top`.
    """
    sources = dict(_addressed(dependencies, project))
    folders = [project]
    for folder in folders:
        for name, source in _declared(folder, top, is_library=folder != project):
            sources.setdefault(name, source)
        named = {Path(source.location) for source in sources.values() if source.kind == "folder"}
        folders += sorted(named - set(folders))
    sources.pop("toolpen", None)
    return sources


def read_project(folder: Path) -> Record:
    """Return a folder's pyproject.toml, which is empty if it has none."""
    path = folder / "pyproject.toml"
    watch(path)
    return read_pyproject(path) if path.is_file() else Record({}, str(path))


def _declared(folder: Path, top: Path | None, is_library: bool) -> Iterator[tuple[str, Source]]:
    root, members = _workspace(folder, top)
    if is_library:
        yield from _addressed(read_project(folder).child("project").texts("dependencies"), folder)
    # A member inherits the sources and the indexes of its workspace's root.
    settings = {place: _uv_table(place) for place in (folder, root)}
    indexes = [index for table in settings.values() for index in _indexes(table)]
    for place, table in settings.items():
        for key, choices in table.child("sources").data.items():
            name = str(canonicalize_name(key))
            entry = _for_linux(choices, f"the source of `{name}` in {table.place}")
            if entry is not None and name != "toolpen":
                yield name, _from_table(name, entry, place, members, indexes)
    for name, member in members.items():
        yield name, Source("folder", str(member))


def _uv_table(folder: Path) -> Record:
    return read_project(folder).child("tool").child("uv")


def _indexes(table: Record) -> list[Record]:
    return [Record(index, f"an index of {table.place}") for index in table.get("index", list, [])]


def _workspace(folder: Path, top: Path | None) -> tuple[Path, dict[str, Path]]:
    """Return the root of the workspace that a project belongs to, and its members by name."""
    for root in (folder, *folder.parents):
        if top and not root.is_relative_to(top):
            break
        table = _uv_table(root)
        if "workspace" not in table.data:
            continue
        workspace = table.child("workspace")
        included = _matches(root, workspace.texts("members"))
        folders = {root} | included - _matches(root, workspace.texts("exclude"))
        if folder not in folders:
            break
        members = {}
        for member in sorted(folders):
            name = read_project(member).child("project").get("name", str, "")
            if name:
                members[str(canonicalize_name(name))] = member
        return root, members
    return folder, {}


def _matches(root: Path, patterns: Iterable[str]) -> set[Path]:
    import glob

    names = (name for pattern in patterns for name in glob.glob(pattern, root_dir=root))
    return {(root / name).resolve() for name in names if (root / name).is_dir()}


def _for_linux(choices: object, place: str) -> Record | None:
    """Return the first of a name's sources that applies in an image."""
    for choice in choices if isinstance(choices, list) else [choices]:
        entry = Record(choice, place)
        marker = entry.get("marker", str, "")
        try:
            applies = not marker or Marker(marker).evaluate(LINUX)
        except InvalidMarker:
            raise entry.error("`marker` is malformed") from None
        if applies and not {"extra", "group"} & entry.data.keys():
            return entry
    return None


def _from_table(
    name: str, entry: Record, folder: Path, members: dict[str, Path], indexes: list[Record]
) -> Source:
    if "workspace" in entry.data:
        if name not in members:
            return Source("unknown", str(entry.error("no member of the workspace has that name")))
        return Source("folder", str(members[name]))
    if "path" in entry.data:
        return _local(folder / entry.get("path", str))
    if "git" in entry.data:
        refs = [entry.get(key, str) for key in ("rev", "tag", "branch") if key in entry.data]
        address = entry.get("git", str).removeprefix("git+")
        return Source("git", address, "".join(refs[:1]), entry.get("subdirectory", str, ""))
    if "index" in entry.data:
        wanted = entry.get("index", str)
        for index in indexes:
            if index.get("name", str, "") == wanted:
                return Source("index", index.get("url", str), wanted)
        return Source("unknown", str(entry.error(f"no [[tool.uv.index]] is named {wanted!r}")))
    return Source("url", entry.get("url", str))


def _addressed(dependencies: Iterable[str], folder: Path) -> Iterator[tuple[str, Source]]:
    for text in dependencies:
        try:
            requirement = Requirement(text)
        except InvalidRequirement:
            continue  # Whoever installs the requirement reports it.
        if requirement.url:
            yield canonicalize_name(requirement.name), _from_address(requirement.url, folder)


def _from_address(address: str, folder: Path) -> Source:
    for variable in ("/${PROJECT_ROOT}", "{root:uri}"):
        address = address.replace(f"file://{variable}", variable).replace(variable, folder.as_uri())
    parts = urlsplit(address)
    subdirectory = parse_qs(parts.fragment).get("subdirectory", [""])[0]
    if parts.scheme.startswith("git+"):
        path, _, ref = parts.path.partition("@")
        return Source("git", f"{parts.scheme[4:]}://{parts.netloc}{path}", ref, subdirectory)
    if parts.scheme in ("", "file"):
        path = unquote(parts.path)
        return _local(folder / re.sub(r"^/(?=[A-Za-z]:)", "", path) / subdirectory)
    return Source("url", address)


def _local(path: Path) -> Source:
    return Source("wheel" if path.suffix == ".whl" else "folder", str(path.resolve()))


def check_usable(name: str, source: Source) -> None:
    if source.kind == "unknown":
        raise PackError(source.location)
    if source.kind == "url" and not _PUBLIC_WHEEL.fullmatch(source.location):
        raise PackError(
            f"`{name}` is not at a public address of a wheel, so it cannot be locked by hash. "
            "Take it from an index, a folder or a git repository."
        )
