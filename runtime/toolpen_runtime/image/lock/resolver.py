"""Having uv choose versions, without ever asking an index for a name that has another source."""

from __future__ import annotations

import json
import zipfile
from collections.abc import Iterable, Mapping
from importlib import metadata
from pathlib import Path

from packaging.markers import Marker
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from toolpen_runtime.image.lock import checkouts
from toolpen_runtime.image.lock.installer import run_uv
from toolpen_runtime.image.lock.libraries import current_revision, library_wheel, metadata_digest
from toolpen_runtime.image.lock.lock_file import (
    SDK_LIBRARIES,
    SDK_REQUIREMENTS,
    Inputs,
    Lock,
    PinnedSource,
    parse_pins,
)
from toolpen_runtime.image.lock.sources import Source, check_usable
from toolpen_runtime.image.store.cache import draft
from toolpen_sdk.errors import PackError
from toolpen_sdk.progress import waiting

# A marker that can never hold makes uv drop the requirement, even when it is a dependency's.
_NEVER_TOOLPEN = "toolpen; python_version < '0'"


def resolve(
    project: Path,
    inputs: Inputs,
    sources: Mapping[str, Source],
    old: Lock | None = None,
    *,
    upgrade: bool = False,
) -> Lock:
    """Return a lock for the inputs, with the versions and commits of `old` where they still fit."""
    sources, declared = dict(sources), set(sources)
    needed: set[str] = set()
    wheels: dict[str, Path] = {}
    revisions: dict[str, str] = {}
    preferred = old.requirements if old else _installed_libraries()
    reached = {str(canonicalize_name(Requirement(text).name)) for text in inputs.dependencies}
    # A source is used only once it proves to be needed. That can bring further ones to light.
    while True:
        for name in sorted((reached & sources.keys()) - needed):
            needed.add(name)
            source = sources[name]
            check_usable(name, source)
            if source.is_library:
                revisions[name] = _revision(name, source, project, inputs, old)
                wheels[name] = library_wheel(name, source, revisions[name], project)
            if source.kind == "git":
                sources = checkouts.sources_within(source, revisions[name]) | sources
        with waiting("Resolving the dependencies"):
            lines = _compile(project, inputs, sources, needed, wheels, preferred, upgrade)
        reached = set(map(_name, lines))
        if reached & sources.keys() <= needed:
            break

    pinned = {}
    for line in lines:
        name = _name(line)
        if name in sources:
            marker = line.partition("--hash=")[0].partition(" ;")[2].strip()
            pinned[name] = PinnedSource(
                sources[name].origin(project),
                revisions.get(name, ""),
                metadata_digest(name, sources[name]),
                str(Marker(marker)) if marker and name in wheels else "",
                is_inherited=name not in declared,
            )
    downloads = "\n".join(line for line in lines if _name(line) not in wheels)
    return Lock(inputs, parse_pins(downloads, "uv's resolution"), sources=pinned)


def _revision(name: str, source: Source, project: Path, inputs: Inputs, old: Lock | None) -> str:
    if source.kind == "git":
        if name not in inputs.source_builds:
            raise PackError(
                f"`{name}` comes from git, and building it runs its code. If you trust it, add "
                f'"{name}" to `source-builds` in [tool.toolpen.pack].'
            )
        pinned = old.sources.get(name) if old else None
        if pinned and pinned.origin == source.origin(project):
            return pinned.revision
    return current_revision(name, source)


def _compile(
    project: Path,
    inputs: Inputs,
    sources: Mapping[str, Source],
    needed: set[str],
    wheels: Mapping[str, Path],
    preferred: str,
    upgrade: bool,
) -> list[str]:
    """Return uv's choice: one line for each distribution, with its hashes."""
    with draft() as folder:
        folder.mkdir()
        # An override replaces every mention of a name, so uv has no reason to look it up. It would
        # also drop the extras that a library is asked for with, which a constraint leaves alone.
        constraints, overrides, indexed = [], [_NEVER_TOOLPEN], {}
        for name, source in sources.items():
            if name in wheels:
                constraints.append(f"{name} @ {wheels[name].as_uri()}")
            elif name not in needed:
                overrides.append(f"{name} @ {_placeholder_wheel(name, folder).as_uri()}")
            elif source.kind == "url":
                constraints.append(f"{name} @ {source.location}")
            else:
                indexed[name] = source
        # uv ties a name to an index only if the project itself lists that name.
        wanted = [*inputs.dependencies, *SDK_REQUIREMENTS, *indexed]
        files = {
            "pyproject.toml": _project_file(wanted, indexed),
            "constraints.txt": "\n".join(constraints),
            "overrides.txt": "\n".join(overrides),
            "pins.txt": preferred,  # uv prefers the versions that its output file already has.
        }
        for name, text in files.items():
            (folder / name).write_text(text, encoding="utf-8")
        arguments = [str(folder / "pyproject.toml"), "--output-file", str(folder / "pins.txt")]
        arguments += ["--universal", "--generate-hashes", "--no-header", "--no-annotate"]
        arguments += ["--python-version", inputs.python]
        for option in ("constraints", "overrides"):
            # uv would split a plain path at its spaces.
            arguments += [f"--{option}", (folder / f"{option}.txt").as_uri()]
        if upgrade:
            arguments.append("--upgrade")
        builds = [name for name in inputs.source_builds if name not in wheels]
        run_uv("compile", arguments, project, builds)
        text = (folder / "pins.txt").read_text(encoding="utf-8")
    # The user's settings can make uv write the index's address, which is no part of the lock.
    lines = text.replace("\\\n", " ").splitlines()
    return [line for line in lines if line[:1].isalnum()]


def _project_file(wanted: Iterable[str], indexed: Mapping[str, Source]) -> str:
    """Return a project with these dependencies. Only that form can tie a name to an index."""
    lines = ["[project]", 'name = "toolpen-pack"', 'version = "0"']
    lines += [f"dependencies = {json.dumps(list(wanted))}"]
    lines += ["[tool.uv.workspace]", "[tool.uv.sources]"]
    lines += [f"{name}.index = {json.dumps(source.ref)}" for name, source in indexed.items()]
    for name, address in {source.ref: source.location for source in indexed.values()}.items():
        lines += ["[[tool.uv.index]]", f"name = {json.dumps(name)}", "explicit = true"]
        lines += [f"url = {json.dumps(address)}"]
    return "\n".join(lines)


def _placeholder_wheel(name: str, folder: Path) -> Path:
    """Write an empty wheel to stand for a source that may not be needed."""
    stem = f"{name.replace('-', '_')}-0"
    path = folder / f"{stem}-py3-none-any.whl"
    with zipfile.ZipFile(path, "w") as wheel:
        fields = f"Metadata-Version: 2.1\nName: {name}\nVersion: 0\n"
        wheel.writestr(f"{stem}.dist-info/METADATA", fields)
        wheel.writestr(f"{stem}.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        wheel.writestr(f"{stem}.dist-info/RECORD", "")
    return path


def _name(line: str) -> str:
    return canonicalize_name(line.split()[0].partition("==")[0].partition("[")[0])


def _installed_libraries() -> str:
    """Return the versions that the author's toolpen runs with, as a first choice."""
    return "".join(f"{name}=={metadata.version(name)}\n" for name in SDK_LIBRARIES)
