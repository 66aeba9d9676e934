"""Having uv choose versions, without ever asking an index for a name that has another source."""

from __future__ import annotations

import json
import re
import zipfile
from collections.abc import Container, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from email import message_from_bytes
from importlib import metadata
from pathlib import Path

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
    Pin,
    PinnedSource,
    parse_pins,
)
from toolpen_runtime.image.lock.sdists import choose_sdist, sdist_wheel
from toolpen_runtime.image.lock.sources import LINUX, Source, check_usable
from toolpen_runtime.image.store.cache import draft
from toolpen_sdk.errors import PackError
from toolpen_sdk.progress import waiting

_MAX_METADATA_BYTES = 8 << 20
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
    resolution = _Resolution(project, inputs, dict(sources), old, upgrade)
    names = {str(canonicalize_name(Requirement(text).name)) for text in inputs.dependencies}
    lines: dict[str, list[str]] = {}
    # Nothing is fetched or built until it proves to be needed, which can bring more to light.
    while not lines or resolution.unprepared(names):
        for name in resolution.unprepared(names):
            resolution.prepare(name, lines)
        with waiting("Resolving the dependencies"):
            lines = resolution.compile()
        names = set(lines)
    return resolution.lock(lines, declared=sources)


@dataclass
class _Resolution:
    project: Path
    inputs: Inputs
    sources: dict[str, Source]
    old: Lock | None
    upgrade: bool
    prepared: set[str] = field(default_factory=set)
    wheels: dict[str, Path] = field(default_factory=dict)
    revisions: dict[str, str] = field(default_factory=dict)
    sdists: dict[str, Pin] = field(default_factory=dict)

    def unprepared(self, names: set[str]) -> list[str]:
        special = {*self.sources, *self.inputs.source_builds}
        return sorted((names & special) - self.prepared)

    def prepare(self, name: str, lines: Mapping[str, list[str]]) -> None:
        self.prepared.add(name)
        source = self.sources.get(name)
        if source:
            check_usable(name, source)
        if source and source.is_library:
            revision = self.revisions[name] = self._revision(name, source)
            self.wheels[name] = library_wheel(name, source, revision, self.project)
            if source.kind == "git":
                self.sources = checkouts.sources_within(source, revision) | self.sources
        elif name in self.inputs.source_builds and not (source and source.kind == "url"):
            options = source.index_options if source else []
            pin = self.sdists[name] = self._sdist(name, lines, options)
            self.wheels[name] = sdist_wheel(pin, self.project, options)

    def compile(self) -> dict[str, list[str]]:
        """Return uv's choice: each distribution's lines, with hashes and what requires it."""
        with draft() as folder:
            folder.mkdir()
            for name, text in self._input_files(folder).items():
                (folder / name).write_text(text, encoding="utf-8")
            arguments = [str(folder / "pyproject.toml"), "--output-file", str(folder / "pins.txt")]
            arguments += ["--universal", "--generate-hashes", "--no-header"]
            arguments += ["--annotate", "--annotation-style", "line"]
            arguments += ["--python-version", self.inputs.python]
            for option in ("constraints", "overrides"):
                # uv would split a plain path at its spaces.
                arguments += [f"--{option}", (folder / f"{option}.txt").as_uri()]
            if self.upgrade:
                arguments.append("--upgrade")
            run_uv("compile", arguments, self.project)
            text = (folder / "pins.txt").read_text(encoding="utf-8")
        lines: dict[str, list[str]] = {}
        for line in re.sub(r"\\\n|\n +(?=#)", " ", text).splitlines():
            # The user's settings can make uv write the index's address, which is no part of a lock.
            if line[:1].isalnum():
                name = canonicalize_name(re.split(r"[^\w.-]", line)[0])
                lines.setdefault(name, []).append(line)
        return lines

    def lock(self, lines: Mapping[str, list[str]], declared: Container[str]) -> Lock:
        pins: list[Pin] = []
        sources = {}
        for name, choices in lines.items():
            marker = _requirement(choices[0]).marker if name in self.wheels else None
            if name in self.sdists:
                requirement = Requirement(f"{name}=={self.sdists[name].version}")
                requirement.marker = marker
                pins.append(Pin(requirement, self.sdists[name].hashes))
            elif name not in self.wheels:
                text = "\n".join(line.partition(" # ")[0] for line in choices)
                pins += parse_pins(text, "uv's resolution")
            if name in self.sources:
                sources[name] = PinnedSource(
                    self.sources[name].origin(self.project),
                    self.revisions.get(name, ""),
                    metadata_digest(name, self.sources[name]),
                    str(marker or ""),
                    is_inherited=name not in declared,
                )
        return Lock(self.inputs, tuple(pins), sources=sources)

    def _input_files(self, folder: Path) -> dict[str, str]:
        # An override replaces every mention of a name, so uv has no reason to look it up. It would
        # also drop the extras that a library is asked for with, which a constraint leaves alone.
        overrides = [_NEVER_TOOLPEN]
        for name in self.unprepared({*self.sources, *self.inputs.source_builds}):
            fields = f"Metadata-Version: 2.1\nName: {name}\nVersion: 0\n".encode()
            overrides.append(_placeholder(name, "0", fields, folder))
        # A compiled wheel is for one Python and platform, and the lock is for all of them.
        constraints = [
            _placeholder(name, wheel.name.split("-")[1], _metadata(wheel), folder)
            for name, wheel in self.wheels.items()
        ]
        indexed = {}
        for name in sorted((self.prepared & self.sources.keys()) - self.wheels.keys()):
            if self.sources[name].kind == "url":
                constraints.append(f"{name} @ {self.sources[name].location}")
            else:
                indexed[name] = self.sources[name]
        # uv ties a name to an index only if the project itself lists that name.
        wanted = [*self.inputs.dependencies, *SDK_REQUIREMENTS, *indexed]
        return {
            "pyproject.toml": _project_file(wanted, indexed),
            "constraints.txt": "\n".join(constraints),
            "overrides.txt": "\n".join(overrides),
            # uv prefers the versions that its output file already has.
            "pins.txt": self.old.requirements if self.old else _installed_libraries(),
        }

    def _revision(self, name: str, source: Source) -> str:
        if source.kind == "git":
            if name not in self.inputs.source_builds:
                raise PackError(
                    f"`{name}` comes from git, and building it runs its code. If you trust it, add "
                    f'"{name}" to `source-builds` in [tool.toolpen.pack].'
                )
            pinned = self.old.sources.get(name) if self.old else None
            if pinned and pinned.origin == source.origin(self.project):
                return pinned.revision
        return current_revision(name, source)

    def _sdist(self, name: str, lines: Mapping[str, list[str]], options: list[str]) -> Pin:
        """Choose a version by what the pack, and the dependencies that need the name, ask for."""
        texts = list(self.inputs.dependencies)
        annotation = lines[name][0].partition(" # via ")[2] if name in lines else ""
        for parent in lines.keys() & set(re.split(r"[, ]+", annotation)):
            texts += self._requirements_of(_requirement(lines[parent][-1]))
        wanted = [one for one in map(Requirement, texts) if canonicalize_name(one.name) == name]
        specifiers = [one.specifier for one in wanted if _may_apply(one)]
        for pin in self.old.pins if self.old else ():
            is_candidate = pin.name == name and pin.hashes
            if is_candidate and all(str(pin.version) in one for one in specifiers):
                return pin
        return choose_sdist(name, [f"{name}{one}" for one in specifiers], self.project, options)

    def _requirements_of(self, parent: Requirement) -> list[str]:
        if parent.name in self.wheels:
            fields = message_from_bytes(_metadata(self.wheels[parent.name]))
            return [str(text) for text in fields.get_all("Requires-Dist", ())]
        parent.marker = None
        source = self.sources.get(parent.name)
        with draft() as folder:
            options = ["--no-deps", "--no-sources", *(source.index_options if source else ())]
            with suppress(PackError):  # It may have no wheel for this machine.
                run_uv("install", [*options, "--target", str(folder), str(parent)], self.project)
            installed = metadata.distributions(path=[str(folder)])
            return [text for one in installed for text in one.requires or ()]


def _requirement(line: str) -> Requirement:
    return Requirement(re.split(r" --hash=| # ", line)[0].strip())


def _may_apply(requirement: Requirement) -> bool:
    marker = requirement.marker
    return marker is None or "extra" in str(marker) or marker.evaluate(LINUX)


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


def _placeholder(name: str, version: str, fields: bytes, folder: Path) -> str:
    """Write a wheel that has only metadata, and return the requirement for it."""
    stem = f"{name.replace('-', '_')}-{version}"
    path = folder / f"{stem}-py3-none-any.whl"
    with zipfile.ZipFile(path, "w") as wheel:
        wheel.writestr(f"{stem}.dist-info/METADATA", fields)
        wheel.writestr(f"{stem}.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        wheel.writestr(f"{stem}.dist-info/RECORD", "")
    return f"{name} @ {path.as_uri()}"


def _metadata(wheel: Path) -> bytes:
    with suppress(zipfile.BadZipFile), zipfile.ZipFile(wheel) as archive:
        for name in archive.namelist():
            if re.fullmatch(r"[^/]+\.dist-info/METADATA", name):
                with archive.open(name) as file:
                    return file.read(_MAX_METADATA_BYTES)
    raise PackError(f"{wheel.name} is no wheel: it is not a zip file with metadata.")


def _installed_libraries() -> str:
    """Return the versions that the author's toolpen runs with, as a first choice."""
    return "".join(f"{name}=={metadata.version(name)}\n" for name in SDK_LIBRARIES)
