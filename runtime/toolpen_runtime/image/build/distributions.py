"""Copying installed distributions into a layer, less what tells of the installer or machine."""

from __future__ import annotations

import csv
import io
import os
from collections.abc import Iterable, Iterator, Mapping
from importlib import metadata
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from toolpen_runtime.image.base.elf import read_binary
from toolpen_runtime.image.base.libraries import outside_needs
from toolpen_runtime.image.build.assembly import code_layer
from toolpen_runtime.image.build.environment import SCRIPTS, relocated_script
from toolpen_runtime.image.store import layout
from toolpen_runtime.image.store.cache import Record, watch
from toolpen_runtime.image.store.layers import Entry, Folder, Link
from toolpen_runtime.image.store.platforms import Target
from toolpen_sdk.progress import waiting
from toolpen_sdk.text import counted

_SCRIPT_FOLDERS = ("bin", "Scripts")
_INSTALLERS_FILES = (
    "INSTALLER",
    "REQUESTED",
    "RECORD",
    "direct_url.json",
    "uv_cache.json",
    "uv_build.json",
)


def name_of(distribution: metadata.Distribution) -> str:
    return canonicalize_name(next(iter(distribution.metadata.get_all("Name", ())), ""))


def installed_with_requirements(names: Iterable[str]) -> dict[str, metadata.Distribution]:
    """Return these distributions of the host by name, and all that they, but toolpen, require."""
    found: dict[str, metadata.Distribution] = {}
    waiting, seen = [(canonicalize_name(name), "") for name in names], set()
    for name, extra in waiting:
        if (name, extra) in seen:
            continue
        seen.add((name, extra))
        try:
            distribution = found[name] = metadata.distribution(name)
        except metadata.PackageNotFoundError:
            continue  # The host does without it, so the cell can.
        if name == "toolpen":
            continue
        for text in distribution.requires or ():
            try:
                requirement = Requirement(text)
            except InvalidRequirement:
                continue
            if not requirement.marker or requirement.marker.evaluate({"extra": extra}):
                waiting += [
                    (canonicalize_name(requirement.name), wanted)
                    for wanted in ("", *requirement.extras)
                ]
    return found


def recorded_files(distribution: metadata.Distribution) -> Iterator[list[str]]:
    """Return the rows of a distribution's RECORD, or the like for a system package with none."""
    record = distribution.read_text("RECORD")
    if record is not None:
        yield from filter(None, csv.reader(record.splitlines()))
        return
    site = Path(str(distribution.locate_file("")))
    stem = name_of(distribution).replace("-", "_")
    tops = [
        path
        for path in site.glob("*-info")
        if path.name.lower().startswith((f"{stem}-", f"{stem}."))
    ]
    for name in filter(str.isidentifier, (distribution.read_text("top_level.txt") or stem).split()):
        tops += [site / name, *site.glob(f"{name}.py"), *site.glob(f"{name}.*so")]
    for path in sorted(path for top in tops for path in (top, *top.rglob("*"))):
        yield [path.relative_to(site).as_posix(), "", ""]


def dependencies_layer(
    distributions: Iterable[metadata.Distribution],
    target: Target,
    modules: Mapping[str, Path] | None = None,
    folder: str = layout.DEPS,
) -> Record:
    """Write a layer of distributions and loose modules, and return what it holds and needs."""
    files = {f"{folder}/{name}": file for name, file in (modules or {}).items()}
    entries: dict[str, Entry] = {folder: Folder()}
    scripts: dict[str, Entry] = {}
    described = []
    with waiting("Copying the dependencies into the image") as update:
        for distribution in sorted(distributions, key=name_of):
            site = Path(str(distribution.locate_file("")))
            recorded = sorted(recorded_files(distribution))
            rows = [row for row in recorded if _belongs(row[0], site)]
            names = [row[0] for row in rows]
            files |= {f"{folder}/{name}": site / name for name in _with_neighbours(names, site)}
            for info in (name for name in names if name.endswith(".dist-info/METADATA")):
                watch(site / info)
                if info.count("/") == 1:
                    record = info.removesuffix("METADATA") + "RECORD"
                    entries[f"{folder}/{record}"] = _record([*rows, [record, "", ""]])
            scripts |= _scripts([row[0] for row in recorded], site, folder)
            described.append(_describe(distribution))
        update(f"Copying {counted(len(files), 'file')} of dependencies into the image")
        entries |= {f"{SCRIPTS}/{name}": script for name, script in scripts.items()}
        layer = code_layer({**files, **entries}, target)
        needs = outside_needs(files) if target.is_this_python else []
    return {**layer, "distributions": described, "needs": needs, "scripts": sorted(scripts)}


def _with_neighbours(names: list[str], site: Path) -> Iterator[str]:
    """Add the other modules of these files' packages. A fork may have been installed over them."""
    yield from names
    for package, _, rest in (name.partition("/") for name in names):
        if rest == "__init__.py":
            watch(site / package)
            modules = filter(Path.is_file, (site / package).rglob("*.py"))
            yield from (module.relative_to(site).as_posix() for module in modules)


def _scripts(names: list[str], site: Path, folder: str) -> dict[str, Entry]:
    """Return what a distribution puts on the PATH, by name."""
    scripts: dict[str, Entry] = {}
    for parent, _, name in (path.rpartition("/") for path in names):
        file = site / parent / name
        if parent in _SCRIPT_FOLDERS and file.is_file():
            if read_binary(file):
                scripts[name] = Link(f"{folder}/{parent}/{name}")
            elif not name.endswith(".exe"):
                scripts[name] = relocated_script(file.read_bytes())
    return scripts


def _belongs(name: str, site: Path) -> bool:
    parent, _, last = name.rpartition("/")
    if {"..", "__pycache__"} & set(parent.split("/")) or os.path.isabs(name):
        return False
    if parent in _SCRIPT_FOLDERS:  # A script's first line names the host's Python.
        return read_binary(site / name) is not None
    if parent.endswith(".dist-info") and "/" not in parent and last in _INSTALLERS_FILES:
        return False
    return (site / name).is_file()


def _record(rows: list[list[str]]) -> bytes:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    return text.getvalue().encode()


def _describe(distribution: metadata.Distribution) -> dict[str, str]:
    fields = distribution.metadata
    licences = [
        text for name in ("License-Expression", "License") for text in fields.get_all(name, ())
    ]
    licences += [
        text.rpartition(":: ")[2]
        for text in fields.get_all("Classifier", ())
        if text.startswith("License")
    ]
    # Some put a whole licence's text where its name belongs.
    licence = next((text for text in licences if 0 < len(text) < 200 and "\n" not in text), "")
    return {"name": name_of(distribution), "version": distribution.version, "licence": licence}
